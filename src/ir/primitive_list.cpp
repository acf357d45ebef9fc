#include "ir/primitive_list.hpp"

#include "base/error.hpp"

namespace muster::ir {

using op::Value;

PrimitiveList::PrimitiveList(const Function& function, const std::vector<op::Type>& inputs,
                             const std::vector<bool>& is_batched, const Evaluator& evaluator)
    : constants_(evaluator, {}) {
    Variables given;
    for (size_t i = 0; i < inputs.size(); ++i)
        given.push_back(
            {append({.type = inputs[i], .input_index = static_cast<int>(i), .has_row_data = is_batched[i]})});
    try {
        for (const Variable& output :
             lower_function(*this, function, given, [&](const Function::Node& node) { origin_ = &node; })) {
            require(static_cast<bool>(output.stored), "no node gives output number {}", outputs_.size() + 1);
            outputs_.push_back(output.rounded().id());
        }
    } catch (const NeedsData&) {
        throw ReadsData{origin_};
    }
}

Value PrimitiveList::append(Node node) {
    if (origin_ != nullptr) node.origin = origin_->label;
    nodes_.push_back(std::move(node));
    return {*this, static_cast<int>(nodes_.size()) - 1};
}

Value PrimitiveList::add(op::Primitive primitive, std::span<const Value> inputs, const op::Type& result) {
    Node node{.type = result, .primitive = std::move(primitive), .inputs = {inputs.begin(), inputs.end()}};
    std::vector<Constant> arguments;
    for (const Value input : inputs) {
        if (input && nodes_[input.id()].has_row_data) node.has_row_data = true;
        if (!input || input.is_constant()) arguments.push_back(input ? nodes_[input.id()].constant : Constant{});
    }
    if (arguments.size() == inputs.size()) node.constant = constants_.apply(node.primitive, arguments, result);
    return append(std::move(node));
}

Value PrimitiveList::literal(const op::Type& type, std::span<const std::byte> bytes) {
    return append({.type = type, .constant = constants_.literal(type, bytes)});
}

Value PrimitiveList::weight(const std::shared_ptr<const op::Weight>& weight) {
    return append({.type = weight->type, .constant = constants_.weight(weight), .weight = weight.get()});
}

std::vector<std::byte> PrimitiveList::read(int id) {
    if (nodes_[id].type.shape.numel() == 0) return {};
    if (!is_constant(id)) throw NeedsData{{*this, id}};
    return constants_.read(nodes_[id].constant);
}

}  // namespace muster::ir
