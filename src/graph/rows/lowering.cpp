#include "graph/rows/lowering.hpp"

#include "base/error.hpp"

namespace muster::graph::rows {

using op::Value;

Lowering::Lowering(const Source& source, const std::vector<op::Type>& inputs, const std::vector<bool>& is_batched) {
    Variables variables(static_cast<size_t>(source.variable_count));
    for (size_t i = 0; i < inputs.size(); ++i) {
        variables[source.inputs[i]].stored =
            append({.type = inputs[i], .input_index = static_cast<int>(i), .has_row_data = is_batched[i]});
    }
    for (const Source::Step& step : source.steps) {
        ++step_;
        lower_step(*this, step, variables);
    }
    for (const int variable : source.outputs) {
        require(static_cast<bool>(variables[variable].stored), "no step gives output number {}", outputs_.size() + 1);
        outputs_.push_back(variables[variable].rounded().id());
    }
}

Value Lowering::append(Node node) {
    node.step = step_;
    nodes_.push_back(std::move(node));
    return {*this, static_cast<int>(nodes_.size()) - 1};
}

Value Lowering::add(op::Primitive primitive, std::span<const Value> inputs, const op::Type& result) {
    Node node{.type = result, .primitive = std::move(primitive), .inputs = {inputs.begin(), inputs.end()}};
    std::vector<Constant> arguments;
    for (const Value input : inputs) {
        if (input && nodes_[input.id()].has_row_data) node.has_row_data = true;
        if (!input || input.is_constant()) arguments.push_back(input ? nodes_[input.id()].constant : Constant{});
    }
    if (arguments.size() == inputs.size()) node.constant = constants_.apply(node.primitive, arguments, result);
    return append(std::move(node));
}

Value Lowering::literal(const op::Type& type, std::span<const std::byte> bytes) {
    return append({.type = type, .constant = constants_.literal(type, bytes)});
}

Value Lowering::weight(const std::shared_ptr<const op::Weight>& weight) {
    return append({.type = weight->type, .constant = constants_.weight(weight), .weight = weight.get()});
}

std::vector<std::byte> Lowering::read(int id) {
    if (nodes_[id].type.shape.numel() == 0) return {};
    if (!is_constant(id)) throw ReadsData{step_};
    return constants_.read(nodes_[id].constant);
}

}  // namespace muster::graph::rows
