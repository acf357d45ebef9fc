#include "ir/lowering.hpp"

#include <algorithm>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "ir/wide_halves.hpp"
#include "ops/elementwise.hpp"

namespace muster::ir {
namespace {

Variable value_of(int variable, const Variables& variables) {
    return variable == absent ? Variable{} : variables[variable];
}

void lower_op(op::Builder& builder, const Function::Node& node, const Op& operation, Variables& variables) try {
    const auto is_half = [&](int input) {
        return input != absent && variables[input].stored && is_half_float(variables[input].dtype());
    };
    std::optional<WideHalves> wide;
    if (operation.keeps_halves_wide && std::ranges::any_of(node.inputs, is_half)) wide.emplace(builder);

    op::Values inputs;
    inputs.reserve(node.inputs.size());
    for (const int input : node.inputs) {
        const Variable variable = value_of(input, variables);
        inputs.push_back(wide ? wide->wrap(variable) : variable.rounded());
    }
    const op::Values outputs = operation.lower(wide ? *wide : builder, inputs);
    for (size_t i = 0; wide && i < inputs.size(); ++i) {
        if (inputs[i]) variables[node.inputs[i]] = wide->unwrap(inputs[i]);
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
        if (node.outputs[i] == absent) continue;
        require(i < outputs.size() && outputs[i], "has no output number {}", i + 1);
        variables[node.outputs[i]] = wide ? wide->unwrap(outputs[i]) : Variable{outputs[i]};
    }
} catch (const Error& error) {
    rethrow_with("[" + node.label + "]", error);
}

void inline_branch(op::Builder& builder, const Function::Node& node, Variables& variables, Announce announce) {
    const bool condition = known_condition(node, variables);
    Variables inputs;
    for (const int input : branch_inputs(node, condition)) inputs.push_back(value_of(input, variables));
    const Function& branch = *std::get<If>(node.action).branches[condition ? 0 : 1];
    const Variables outputs = lower_function(builder, branch, inputs, announce);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
        if (node.outputs[i] != absent) variables[node.outputs[i]] = outputs[i];
    }
}

}  // namespace

op::Value Variable::rounded() const { return stands_for ? op::cast(stored, *stands_for) : stored; }

bool known_condition(const Function::Node& node, const Variables& variables) try {
    return value_of(node.inputs[0], variables).stored.read_integer() != 0;
} catch (const Error& error) {
    rethrow_with("[" + node.label + "]", error);
}

void lower_node(op::Builder& builder, const Function::Node& node, Variables& variables, Announce announce) {
    announce(node);
    if (const auto* operation = std::get_if<Op>(&node.action)) return lower_op(builder, node, *operation, variables);
    if (!std::holds_alternative<If>(node.action)) throw NeedsData{};
    inline_branch(builder, node, variables, announce);
}

Variables lower_function(op::Builder& builder, const Function& function, const Variables& inputs, Announce announce) {
    Variables variables(static_cast<size_t>(function.variable_count));
    for (size_t i = 0; i < inputs.size(); ++i) {
        if (function.inputs[i] != absent) variables[function.inputs[i]] = inputs[i];
    }
    for (const Function::Node& node : function.nodes) lower_node(builder, node, variables, announce);
    Variables outputs;
    for (const int output : function.outputs) outputs.push_back(value_of(output, variables));
    return outputs;
}

}  // namespace muster::ir
