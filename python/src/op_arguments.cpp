#include "op_arguments.hpp"

#include <algorithm>

#include "arrays.hpp"
#include "convert.hpp"
#include "muster/error.hpp"
#include "muster/graph.hpp"
#include "unlocked.hpp"

namespace muster::python {
namespace {

using Kind = ops::Parameter::Kind;

bool is_list(nb::handle value) {
    if (PyList_Check(value.ptr()) || PyTuple_Check(value.ptr())) return true;
    return PySequence_Check(value.ptr()) != 0 && !nb::isinstance<nb::str>(value) &&
           !nb::getattr(value, "ndim", nb::none()).equal(nb::int_(0));
}

ops::Argument as_number(nb::handle value, std::string_view what) {
    if (PyBool_Check(value.ptr())) return value.is(Py_True);
    if (PyIndex_Check(value.ptr()) != 0) return as_integer(value, what);
    return as_real(value, what);
}

bool as_flag(nb::handle value, std::string_view what) {
    if (PyNumber_Check(value.ptr()) == 0) wrong_type(what, "a bool", value);
    return static_cast<bool>(nb::bool_(value));
}

template <class Convert>
auto as_list(nb::handle values, Convert convert) {
    std::vector<decltype(convert(values))> list;
    for (const nb::handle value : values) list.push_back(convert(value));
    return list;
}

ops::Argument as_integers(nb::handle value, std::string_view what) {
    if (!is_list(value)) return as_integer(value, what);
    const bool takes_none = what == "output_size";
    return as_list(
        value, [&](nb::handle item) { return takes_none && item.is_none() ? ops::same_size : as_integer(item, what); });
}

/// Releasing the lock would cost a tiny call more than its work does, above all when other threads are waiting for it.
bool is_tiny(const ops::Op& op, std::span<const ops::Argument> arguments) {
    if (is_capturing()) return false;  // looking at sizes would tie the graph to them
    const std::span<const ops::Parameter> parameters = op.parameters();
    std::int64_t elements = 0;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
        // Sizes and lists can make a large result out of small tensors.
        const Kind kind = parameters[i].kind;
        if (!arguments[i].empty() && (kind == Kind::tensors || kind == Kind::integers || kind == Kind::reals))
            return false;
        if (const auto* tensor = std::get_if<Tensor>(&arguments[i].content())) {
            if (!is_on_host(*tensor)) return false;  // it may have to compile, or wait
            elements += tensor->numel();
        }
    }
    return elements <= 256;
}

}  // namespace

const ops::Parameter* find_parameter(const ops::Op& op, std::string_view name) {
    const auto found = std::ranges::find(op.parameters(), name, &ops::Parameter::name);
    return found == op.parameters().end() ? nullptr : &*found;
}

ops::Argument as_argument(const ops::Parameter& parameter, nb::handle value) {
    const std::string_view what = parameter.name;
    if (value.is_none()) return {};
    switch (parameter.kind) {
        case Kind::operand:
            if (PyFloat_Check(value.ptr()) || PyLong_Check(value.ptr())) return as_number(value, what);
            [[fallthrough]];
        case Kind::tensor: return as_tensor(value);
        case Kind::tensors:
            if (!PyList_Check(value.ptr()) && !PyTuple_Check(value.ptr())) wrong_type(what, "a list of tensors", value);
            return as_list(value, as_tensor);
        case Kind::updated:
        case Kind::out: return as_writable(value, what);
        case Kind::number: return as_number(value, what);
        case Kind::inplace:
        case Kind::flag: return as_flag(value, what);
        case Kind::integer: return as_integer(value, what);
        case Kind::real: return as_real(value, what);
        case Kind::text: return as_text(value, what);
        case Kind::integers_or_text:
            if (nb::isinstance<nb::str>(value)) return as_text(value, what);
            [[fallthrough]];
        case Kind::integers: return as_integers(value, what);
        case Kind::reals:
            if (!is_list(value)) return as_real(value, what);
            return as_list(value, [&](nb::handle item) { return as_real(item, what); });
        case Kind::dtype: break;
    }
    return as_dtype(value);
}

Tensor as_writable(nb::handle value, std::string_view what) {
    if (nb::isinstance<Tensor>(value)) return nb::cast<const Tensor&>(value);
    if (!nb::hasattr(value, "__dlpack__") && !nb::hasattr(value, "__cuda_array_interface__"))
        wrong_type(what, "a tensor or an array", value);
    // Memory that cannot be shared is copied, and two live copies cannot be at one address.
    Tensor tensor = from_dlpack(value);
    if (tensor.numel() == 0 || from_dlpack(value).data() == tensor.data()) return tensor;
    throw Error(ErrorCode::invalid_argument,
                std::string(what) + " may be written to, but is read-only or misaligned; muster.tensor makes a copy");
}

nb::object call_op(const ops::Op& op, std::span<const ops::Argument> arguments) {
    return to_python(op, is_tiny(op, arguments) ? op(arguments) : unlocked([&] { return op(arguments); }));
}

nb::object to_python(const ops::Op& op, std::vector<Tensor> results) {
    if (!op.returns_list()) return nb::cast(std::move(results.front()));
    nb::list tensors;
    for (Tensor& result : results) tensors.append(std::move(result));
    return nb::tuple(tensors);
}

}  // namespace muster::python
