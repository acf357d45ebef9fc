#include "ir/graph.hpp"

#include <algorithm>

#include "base/elements.hpp"
#include "base/error.hpp"

namespace muster::ir {

using op::Value;
using op::Values;

namespace {

/// The shorter list joins the longer, so that a chain of fusions does not copy its names again at every link.
void move_origins(std::vector<int>& from, std::vector<int>& to) {
    if (from.size() > to.size()) from.swap(to);
    to.insert(to.end(), from.begin(), from.end());
    from = std::vector<int>();
}

}  // namespace

Value Graph::append(Node node) {
    nodes_.push_back(std::move(node));
    return {*this, static_cast<int>(nodes_.size()) - 1};
}

Value Graph::add(op::Primitive primitive, std::span<const Value> inputs, const op::Type& result) {
    if (std::ranges::all_of(inputs, [&](Value input) { return !input || is_constant(input.id()); })) {
        std::vector<Constant> arguments;
        arguments.reserve(inputs.size());
        for (const Value input : inputs) arguments.push_back(input ? (*this)[input].constant : Constant{});
        const Value folded = add_constant(constants_.apply(primitive, std::move(arguments), result));
        if (result.dtype == DType::f32)
            nodes_.back().stands_for =
                is_half_float(inputs[0].dtype()) ? inputs[0].dtype() : (*this)[inputs[0]].stands_for;
        if (inputs.size() == 1 && inputs[0].dtype() != result.dtype) nodes_.back().cast_from = inputs[0].dtype();
        return folded;
    }
    Node node{.type = result, .primitive = std::move(primitive), .inputs = {inputs.begin(), inputs.end()}};
    if (origin_ >= 0) node.origins = {origin_};
    return append(std::move(node));
}

Value Graph::literal(const op::Type& type, std::span<const std::byte> bytes) {
    return add_constant(constants_.literal(type, bytes));
}

Value Graph::weight(const std::shared_ptr<const op::Weight>& weight) { return add_constant(constants_.weight(weight)); }

Value Graph::add_input(int index, const op::Type& type) { return append({.type = type, .input_index = index}); }

Value Graph::add_constant(const Constant& constant) {
    return append({.type = {constant.dtype, constant.layout.shape}, .constant = constant});
}

Value Graph::pin(Value value) {
    add_root(effects_, value);
    return append({.type = value.type(), .pinned_index = static_cast<int>(effects_.size()) - 1});
}

void Graph::add_write(Value input, Value source) {
    add_root(effects_, op::emit(op::UpdateSlice{.is_assignment = true}, {input, source, {}}));
}

void Graph::add_callback(std::shared_ptr<const Callback> callback) {
    add_root(effects_, append({.callback = std::move(callback), .origins = {origin_}}));
}

void Graph::set_origin(std::string_view label) {
    origin_ = static_cast<int>(labels_.size());
    labels_.push_back(label);
}

Values Graph::roots() const {
    Values all = effects_;
    all.insert(all.end(), outputs_.begin(), outputs_.end());
    return all;
}

std::vector<std::byte> Graph::read(int id) {
    if (nodes_[id].type.shape.numel() == 0) return {};
    if (!is_constant(id)) throw NeedsData{{*this, id}};
    return constants_.read(nodes_[id].constant);
}

Values Graph::ancestry(const Values& roots) const {
    struct Visit {
        Value value;
        size_t next_input;
    };
    Values order;
    std::vector<bool> seen(nodes_.size());
    std::vector<Visit> path;
    const auto enter = [&](Value value) {
        if (!value || seen[value.id()]) return;
        seen[value.id()] = true;
        path.push_back({value, 0});
    };
    for (const Value root : roots) {
        for (enter(root); !path.empty();) {
            Visit& visit = path.back();
            const Values& inputs = (*this)[visit.value].inputs;
            if (visit.next_input < inputs.size()) {
                enter(inputs[visit.next_input++]);
            } else {
                order.push_back(visit.value);
                path.pop_back();
            }
        }
    }
    return order;
}

void Graph::add_uses(Value value, int count) {
    Node& node = nodes_[value.id()];
    const bool was_live = node.uses > 0;
    node.uses += count;
    if (was_live) return;
    for (const Value input : node.inputs) {
        if (input) add_uses(input, 1);
    }
}

void Graph::drop_uses(Value value, int count, std::vector<int>& origins) {
    nodes_[value.id()].uses -= count - 1;
    for (Values pending{value}; !pending.empty();) {
        Node& node = nodes_[pending.back().id()];
        pending.pop_back();
        if (--node.uses > 0) continue;
        move_origins(node.origins, origins);
        std::ranges::copy_if(node.inputs, std::back_inserter(pending), [](Value input) { return bool(input); });
    }
}

void Graph::add_root(Values& roots, Value value) {
    roots.push_back(value);
    order_.clear();
}

void Graph::count_uses() {
    order_ = ancestry(roots());
    for (Node& node : nodes_) node.uses = 0;
    for (const Value root : roots()) ++nodes_[root.id()].uses;
    for (const Value value : order_) {
        for (const Value input : (*this)[value].inputs) {
            if (input) ++nodes_[input.id()].uses;
        }
    }
}

void Graph::rewrite(FunctionRef<Value(Graph&, Value)> rule) {
    origin_ = -1;
    if (order_.empty()) count_uses();
    bool has_changed = false;
    Owners owners(*this);
    Values replacements(nodes_.size());
    const auto update = [&](Value& value) {
        if (value && replacements[value.id()]) value = replacements[value.id()];
    };
    for (const Value value : order_) {
        Node& node = nodes_[value.id()];
        if (!node.is_computed()) continue;
        std::ranges::for_each(node.inputs, update);
        const Value replacement = rule(*this, value);
        if (!replacement) continue;
        if (replacement.type() != node.type) fail(ErrorCode::internal, "a pass changed the type of a value");

        has_changed = true;
        replacements[value.id()] = replacement;
        add_uses(replacement, node.uses);
        std::vector<int> origins;
        drop_uses(value, node.uses, origins);
        // A view makes no command that could carry the names, and a concatenation one for each input.
        Node& heir = nodes_[owners.of(replacement).id()];
        if (node.stands_for) heir.stands_for = nodes_[replacement.id()].stands_for = node.stands_for;
        if (heir.origins.empty() || heir.primitive.as<op::Concat>() == nullptr) move_origins(origins, heir.origins);
    }
    if (!has_changed) return;
    order_.clear();
    std::ranges::for_each(effects_, update);
    std::ranges::for_each(outputs_, update);
    for (Node& node : nodes_) {
        std::ranges::sort(node.origins);
        node.origins.erase(std::unique(node.origins.begin(), node.origins.end()), node.origins.end());
    }
}

Value Owners::of(Value value) {
    known_.resize(graph_.size());
    const auto is_view = [&](Value each) { return graph_[each].is_computed() && graph_[each].primitive.is_view(); };
    Value owner = value;
    while (is_view(owner)) owner = known_[owner.id()] ? known_[owner.id()] : graph_[owner].inputs[0];
    for (; value != owner && !known_[value.id()]; value = graph_[value].inputs[0]) known_[value.id()] = owner;
    return owner;
}

}  // namespace muster::ir
