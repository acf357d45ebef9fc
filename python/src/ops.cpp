// muster.ops and Tensor's operators, made from the library's own table of ops.

#include <array>

#include "arrays.hpp"
#include "bindings.hpp"
#include "convert.hpp"
#include "op_arguments.hpp"
#include "op_function.hpp"

namespace muster::python {
namespace {

using ops::Op;
using ops::Parameter;

nb::object run_by_name(nb::handle name, const nb::args& inputs, nb::handle device, const nb::kwargs& named) {
    const Op op(as_text(name, "name"));
    const auto* inplace = find_parameter(op, "inplace");
    const bool is_in_place = inplace != nullptr && named.contains("inplace") && nb::bool_(named["inplace"]);
    std::vector<Tensor> tensors;
    auto parameter = op.parameters().begin();
    for (const nb::handle input : inputs) {
        // The ops that write to an input list all their tensors first.
        const bool is_written = (is_in_place && tensors.empty()) ||
                                (parameter != op.parameters().end() && parameter++->kind == Parameter::Kind::updated);
        tensors.push_back(input.is_none() ? Tensor() : is_written ? as_writable(input, "an input") : as_tensor(input));
    }
    std::vector<ops::Attribute> attributes;
    for (const auto [key, value] : named) {
        const std::string text = as_text(key, "a keyword");
        const Parameter* known = find_parameter(op, text);
        attributes.push_back({text, known != nullptr ? as_argument(*known, value) : ops::Argument()});
    }
    const auto target = as_optional_device(device);
    return to_python(op, unlocked([&] { return ops::run(op.name(), tensors, attributes, target); }));
}

nb::list names() {
    nb::list all;
    for (const std::string_view name : ops::names()) all.append(to_python(name));
    return all;
}

void define_ops(nb::module_ module) {
    for (const std::string_view name : ops::names()) module.attr(to_python(name)) = make_function(Op(name));
    module.def("names", names, "The name of every op, sorted.");
    module.def("run", run_by_name, "name"_a, "inputs"_a, "device"_a = nb::none(), "attributes"_a,
               "Runs an op by name. The inputs fill its tensor parameters in order, and keywords fill any.");
}

bool is_operand(nb::handle value) {
    return nb::isinstance<Tensor>(value) || PyFloat_Check(value.ptr()) || PyLong_Check(value.ptr()) ||
           PyList_Check(value.ptr()) || nb::hasattr(value, "__array__") || nb::hasattr(value, "__dlpack__") ||
           nb::hasattr(value, "__cuda_array_interface__");
}

void define_operator(nb::class_<Tensor>& type, const std::string& method, const char* name, bool is_reflected = false) {
    const auto apply = [op = Op(name), is_reflected](const Tensor& self, nb::handle other) -> nb::object {
        if (!is_operand(other)) return nb::borrow(Py_NotImplemented);
        std::array<ops::Argument, 2> arguments{self, as_argument(op.parameters()[1], other)};
        if (is_reflected) std::swap(arguments[0], arguments[1]);
        return call_op(op, arguments);
    };
    type.def(("__" + method + "__").c_str(), apply, nb::is_operator());
}

}  // namespace

void bind_ops(nb::module_& module, nb::class_<Tensor> tensor) {
    module.def("define_ops", define_ops);

    using Names = std::initializer_list<std::pair<std::string, const char*>>;
    // clang-format off
    for (const auto& [method, name] : Names{{"add", "add"}, {"sub", "sub"}, {"mul", "mul"}, {"truediv", "div"},
                                            {"floordiv", "floor_divide"}, {"mod", "remainder"}, {"pow", "pow"},
                                            {"matmul", "matmul"}, {"and", "bitwise_and"}, {"or", "bitwise_or"},
                                            {"xor", "bitwise_xor"}}) {
        // clang-format on
        define_operator(tensor, method, name);
        define_operator(tensor, "r" + method, name, true);
    }
    for (const char* name : {"eq", "ne", "lt", "le", "gt", "ge"}) define_operator(tensor, name, name);
    for (const auto& [method, name] : Names{{"__neg__", "neg"}, {"__abs__", "abs"}, {"__invert__", "bitwise_not"}}) {
        tensor.def(method.c_str(),
                   [op = Op(name)](const Tensor& self) { return call_op(op, std::array{ops::Argument(self)}); });
    }
    // With this, an array on the left leaves the operator to the tensor.
    tensor.attr("__array_priority__") = 1000;
}

}  // namespace muster::python
