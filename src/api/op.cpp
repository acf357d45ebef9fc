#include "muster/op.hpp"

#include <algorithm>

#include "api/call.hpp"
#include "api/op_binding.hpp"
#include "base/error.hpp"
#include "exec/capture.hpp"
#include "exec/eager.hpp"

void muster::set_op_precision(Precision precision) {
    require(precision <= Precision::fast, "{} is not a precision", static_cast<int>(precision));
    exec::set_eager_precision(precision);
}

namespace muster::ops {
namespace {

using Kind = Parameter::Kind;

Binding bind_arguments(const op::named::Definition& definition, std::span<const Argument> arguments) {
    try {
        return {definition, arguments};
    } catch (const Error& error) {
        rethrow_with(fmt::format("[{}]", definition.op.name), error);
    }
}

bool takes_an_input(const Parameter& parameter) {
    return parameter.kind == Kind::tensor || parameter.kind == Kind::operand || parameter.kind == Kind::updated;
}

void place_attributes(const Op& op, const std::vector<Attribute>& attributes, std::vector<Argument>& arguments) {
    const std::span<const Parameter> parameters = op.parameters();
    for (const auto& [name, value] : attributes) {
        const auto found = std::ranges::find(parameters, name, &Parameter::name);
        require(found != parameters.end(), "[{}] has no attribute '{}'", op.name(), name);
        Argument& argument = arguments[found - parameters.begin()];
        require(argument.empty(), "[{}] '{}' is given twice", op.name(), name);
        argument = value;
    }
}

void place_inputs(const Op& op, const std::vector<Tensor>& inputs, std::vector<Argument>& arguments) {
    const std::span<const Parameter> parameters = op.parameters();
    if (parameters[0].kind == Kind::tensors && arguments[0].empty()) {
        arguments[0] = inputs;
        return;
    }
    size_t fewest = 0;
    size_t most = 0;
    for (size_t i = 0; i < parameters.size(); ++i) {
        if (!takes_an_input(parameters[i]) || !arguments[i].empty()) continue;
        if (most < inputs.size()) arguments[i] = inputs[most];
        ++most;
        if (parameters[i].default_value.empty()) fewest = most;
    }
    if (inputs.size() >= fewest && inputs.size() <= most) return;
    fail(ErrorCode::invalid_argument, "[{}] takes {}{} input{}, not {}", op.name(),
         fewest < most ? fmt::format("{} to ", fewest) : "", most, most == 1 ? "" : "s", inputs.size());
}

/// Moving an input that is to take the result would leave the caller's tensor as it was.
void check_in_place(const Op& op, const Device& device, const std::vector<Argument>& arguments) {
    const std::span<const Parameter> parameters = op.parameters();
    const auto flag = std::ranges::find(parameters, Kind::inplace, &Parameter::kind);
    if (flag == parameters.end()) return;
    const Argument::Content& given = arguments[flag - parameters.begin()].content();
    const auto* number = std::get_if<int64_t>(&given);
    const auto* truth = std::get_if<bool>(&given);
    const bool is_in_place = (number != nullptr && *number != 0) || (truth != nullptr && *truth);
    const auto* input = std::get_if<Tensor>(&arguments[0].content());
    if (!is_in_place || input == nullptr) return;
    require(input->device() == device, "[{}] cannot run in place on {}: its input is on {}", op.name(), device.key(),
            input->device().key());
}

/// What the op writes to stays where it is, because the caller would never see a copy.
void move_arguments(const Op& op, const Device& device, std::vector<Argument>& arguments) {
    for (size_t i = 0; i < arguments.size(); ++i) {
        const Kind kind = op.parameters()[i].kind;
        if (kind == Kind::out || kind == Kind::updated) continue;
        if (const auto* single = std::get_if<Tensor>(&arguments[i].content())) {
            arguments[i] = single->to(device);
        } else if (const auto* several = std::get_if<std::vector<Tensor>>(&arguments[i].content())) {
            std::vector<Tensor> moved;
            for (const Tensor& tensor : *several) moved.push_back(tensor.to(device));
            arguments[i] = std::move(moved);
        }
    }
}

}  // namespace

Op::Op(std::string_view name) : definition_(&op::named::find_definition(name)) {}

std::string_view Op::name() const { return definition_->op.name; }
std::span<const Parameter> Op::parameters() const { return definition_->parameters; }
bool Op::returns_list() const { return definition_->returns_list; }

std::vector<Tensor> Op::operator()(std::span<const Argument> arguments) const try {
    const Binding binding = bind_arguments(*definition_, arguments);
    if (definition_->takes_seed && exec::Capture::current() != nullptr)
        exec::Capture::current()->add_seed(Access::view(binding.inputs.back()));
    if (binding.destination.defined()) {
        call_into(binding.destination, definition_->op, binding.inputs, binding.attributes);
        return {binding.destination};
    }
    std::vector<Tensor> results = call(definition_->op, binding.inputs, binding.attributes);
    if (!definition_->returns_list) {
        for (size_t i = 1; i < results.size(); ++i) copy_into(binding.updated[i - 1], results[i]);
        results.resize(1);
    }
    return results;
} catch (const std::bad_alloc&) {
    fail_out_of_memory(name());
}

Tensor detail::one(std::string_view name, std::initializer_list<Argument> arguments) {
    return std::move(Op(name)(arguments).front());
}

std::vector<Tensor> detail::list(std::string_view name, std::initializer_list<Argument> arguments) {
    return Op(name)(arguments);
}

std::vector<std::string_view> names() {
    std::vector<std::string_view> all;
    for (const op::named::Definition& definition : op::named::definitions()) all.push_back(definition.op.name);
    std::ranges::sort(all);
    return all;
}

std::vector<Tensor> run(std::string_view name, const std::vector<Tensor>& inputs,
                        const std::vector<Attribute>& attributes, const std::optional<Device>& device) try {
    const Op op(name);
    std::vector<Argument> arguments(op.parameters().size());
    place_attributes(op, attributes, arguments);
    place_inputs(op, inputs, arguments);
    if (device) {
        check_in_place(op, *device, arguments);
        move_arguments(op, *device, arguments);
    }
    return op(arguments);
} catch (const std::bad_alloc&) {
    fail_out_of_memory(name);
}

}  // namespace muster::ops
