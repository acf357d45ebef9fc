#include "selftest/case_runner.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <deque>
#include <random>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "exec/eager.hpp"
#include "runtime/registry.hpp"
#include "sys/input_file.hpp"

namespace muster::selftest {
namespace {

std::vector<std::byte> bytes_of(const op::Array& array) {
    std::vector<std::byte> bytes(array.type.bytes());
    int64_t index = 0;
    for (const double value : array.values) store_element(array.type.dtype, bytes.data(), index++, value);
    return bytes;
}

op::Array array_of(const op::Type& type, std::span<const std::byte> bytes) {
    op::Array array(type);
    int64_t index = 0;
    for (double& value : array.values) value = load_element<double>(type.dtype, bytes.data(), index++);
    return array;
}

/// Evaluates each primitive as it is added.
class ReferenceBuilder final : public op::Builder {
public:
    op::Value add(op::Primitive primitive, std::span<const op::Value> inputs, const op::Type& /*result*/) override {
        std::vector<const op::Array*> arguments;
        for (const op::Value input : inputs) arguments.push_back(input ? &arrays[input.id()] : nullptr);
        return append(primitive.reference(arguments));
    }

    op::Value literal(const op::Type& type, std::span<const std::byte> bytes) override {
        return append(array_of(type, bytes));
    }
    op::Value weight(const std::shared_ptr<const op::Weight>& weight) override {
        return literal(weight->type, weight->file->read(weight->offset, weight->type.bytes()));
    }
    const op::Type& type_of(int id) const override { return arrays[id].type; }
    bool is_constant(int /*id*/) const override { return false; }
    std::vector<std::byte> read(int id) override { return bytes_of(arrays[id]); }

    op::Value append(op::Array array) {
        arrays.push_back(std::move(array));
        return {*this, static_cast<int>(arrays.size()) - 1};
    }

    std::deque<op::Array> arrays;
};

std::vector<op::Array> draw(const std::vector<CaseInput>& inputs) {
    std::mt19937 random(7);
    std::vector<op::Array> arrays;
    for (const CaseInput& input : inputs) {
        op::Array array({input.dtype, input.shape});
        for (size_t i = 0; i < array.values.size(); ++i) {
            const double drawn = std::uniform_real_distribution(input.low, input.high)(random);
            const double value = is_float(input.dtype) ? drawn : std::floor(drawn);
            array.values[i] = input.values.empty() ? value : input.values[i % input.values.size()];
        }
        arrays.push_back(array_of(array.type, bytes_of(array)));  // rounded to the dtype
    }
    return arrays;
}

op::Array reference_result(const OpCase& op_case, const std::vector<op::Array>& inputs) {
    ReferenceBuilder builder;
    op::Values values;
    for (const op::Array& input : inputs) values.push_back(builder.append(input));
    const op::Value result = op_case.build(values);
    return builder.arrays[result.id()];
}

/// A strided tensor has its axes in reverse order, every other element, and its first axis running backwards.
StridedTensor upload(runtime::Device& device, const op::Array& array, CaseRunner::Inputs layouts) {
    const Shape& shape = array.shape();
    auto tensor = StridedTensor::from_host(device, array.type.dtype, shape, bytes_of(array));
    if (layouts == CaseRunner::Inputs::contiguous || shape.empty()) return tensor;

    Shape doubled = shape;
    doubled[0] *= 2;
    Shape order = identity_axes(shape.rank());
    std::ranges::reverse(order);
    auto strided = StridedTensor::empty(device, tensor.dtype, doubled);
    strided.layout = Layout::in_order(doubled, order).sliced(0, doubled[0] - 1, shape[0], -2);
    exec::copy_into(strided, tensor);
    return strided;
}

double tolerance(DType dtype, bool is_pointwise) {
    switch (dtype) {
        case DType::f32: return is_pointwise ? 2e-6 : 1e-5;
        case DType::f64: return 1e-12;
        case DType::f16: return 0x1p-10;
        case DType::bf16: return 0x1p-7;
        default: return 0;
    }
}

}  // namespace

CaseRunner::CaseRunner(OpCase op_case)
    : case_(std::move(op_case)), inputs_(draw(case_.inputs)), expected_(reference_result(case_, inputs_)) {}

CaseRunner::Mismatch CaseRunner::compare(const StridedTensor& result) const {
    if (op::Type{result.dtype, result.shape()} != expected_.type) {
        return fmt::format("the result is {}{}", result.dtype, result.shape());
    }
    const op::Array actual = array_of(expected_.type, exec::read_bytes(result));
    const op::Array rounded = array_of(expected_.type, bytes_of(expected_));
    double largest = 0;
    for (const double value : rounded.values)
        largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;

    for (size_t i = 0; i < actual.values.size(); ++i) {
        const double got = actual.values[i];
        const double wanted = rounded.values[i];
        const double scale = case_.is_pointwise ? std::abs(wanted) + 0.25 : largest;
        const bool is_close =
            std::isfinite(wanted) && std::abs(got - wanted) <= tolerance(result.dtype, case_.is_pointwise) * scale;
        if (is_close || got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
        return fmt::format("element {} is {}, not {}", i, got, wanted);
    }
    return std::nullopt;
}

CaseRunner::Mismatch CaseRunner::eager_mismatch(runtime::Device& device, Inputs layouts) const {
    static thread_local const OpCase* current = nullptr;
    static constexpr op::NamedOp as_op{"case", [](op::Builder&, CaseInputs inputs, const op::Attributes&) {
                                           return op::Values{current->build(inputs)};
                                       }};
    current = &case_;
    // Plans are cached by op and attributes, so every check gets a number that no other has.
    static std::atomic<int64_t> checks = 0;
    const op::Attributes attributes{{"check", ++checks}};

    std::deque<StridedTensor> tensors;
    std::vector<const StridedTensor*> pointers;
    for (const op::Array& input : inputs_) pointers.push_back(&tensors.emplace_back(upload(device, input, layouts)));
    return compare(exec::call(as_op, pointers, attributes).at(0));
}

ir::Function CaseRunner::function() const {
    ir::Function function{.variable_count = static_cast<int>(inputs_.size()) + 1,
                          .outputs = {static_cast<int>(inputs_.size())}};
    ir::Function::Node last{"case", {}, function.outputs, ir::Op{[this](op::Builder&, CaseInputs inputs) {
                                return op::Values{case_.build(inputs)};
                            }}};
    for (int i = 0; i < std::ssize(inputs_); ++i) {
        last.inputs.push_back(i);
        if (!case_.inputs[i].is_weight) {
            function.inputs.push_back(i);
            continue;
        }
        const auto file = std::make_shared<const InputFile>(bytes_of(inputs_[i]));
        const auto stored = std::make_shared<const op::Weight>(op::Weight{inputs_[i].type, file});
        function.nodes.push_back({"weight", {}, {i}, ir::Op{[stored](op::Builder& builder, CaseInputs) {
                                      return op::Values{builder.weight(stored)};
                                  }}});
    }
    function.nodes.push_back(last);
    return function;
}

std::vector<StridedTensor> CaseRunner::model_inputs(runtime::Device& device) const {
    std::vector<StridedTensor> tensors;
    for (size_t i = 0; i < inputs_.size(); ++i) {
        if (!case_.inputs[i].is_weight) tensors.push_back(upload(device, inputs_[i], Inputs::contiguous));
    }
    return tensors;
}

CaseRunner::Mismatch CaseRunner::replayed_mismatch(runtime::Device& device, op::PlanOptions options) const {
    if (case_.form != op::GpuForm::best) {
        options.form = case_.form;
        options.precision = case_.precision;
    }
    exec::Executable executable(function(), device, options);
    const auto tensors = model_inputs(device);
    const auto first = compare(executable.run(tensors).at(0));
    return first ? first : compare(executable.run(tensors).at(0));
}

std::vector<hal::Command> CaseRunner::commands(const op::PlanOptions& options) const {
    exec::Executable executable(function(), runtime::host_device(), options);
    return executable.plan(model_inputs(runtime::host_device()))->segment.program.commands;
}

std::vector<std::string> CaseRunner::command_names(const op::PlanOptions& options) const {
    std::vector<std::string> names;
    for (const hal::Command& command : commands(options)) names.emplace_back(command.name);
    return names;
}

}  // namespace muster::selftest
