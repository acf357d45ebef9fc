#include <algorithm>

#include "base/error.hpp"
#include "onnx/flat_graph.hpp"

namespace muster::onnx {
namespace {

/// Goes from nodes to those that they depend on. It keeps its own stack, since chains can be long.
class DepthFirst {
public:
    explicit DepthFirst(const FlatGraph& graph)
        : graph_(graph), producers_(graph.variable_count, absent), states_(graph.nodes.size(), State::unseen) {
        for (int node = 0; node < std::ssize(graph.nodes); ++node) {
            for (const int output : graph.nodes[node].outputs) {
                if (output != absent) producers_[output] = node;
            }
        }
    }

    int producer(int variable) const { return variable == absent ? absent : producers_[variable]; }
    bool has_visited(int node) const { return states_[node] == State::done; }
    const std::vector<const FlatNode*>& order() const { return order_; }

    void visit(int root) {
        for (enter(root); !path_.empty();) {
            Position& position = path_.back();
            if (position.next < position.inputs.size()) {
                enter(producer(position.inputs[position.next++]));
                continue;
            }
            states_[position.node] = State::done;
            order_.push_back(&graph_.nodes[position.node]);
            path_.pop_back();
        }
    }

private:
    enum class State : std::uint8_t { unseen, on_path, done };

    struct Position {
        int node;
        std::vector<int> inputs;  // with what its bodies capture
        size_t next = 0;
    };

    void enter(int node) {
        if (node == absent || has_visited(node)) return;
        const FlatNode& flat = graph_.nodes[node];
        if (states_[node] == State::on_path)
            fail(ErrorCode::invalid_file, "is damaged: {} depends on its own output", flat.label);
        states_[node] = State::on_path;
        path_.push_back({node, flat.inputs});
        for (const FlatGraph& body : flat.bodies) {
            for (const FlatGraph::Capture& capture : body.captures) path_.back().inputs.push_back(capture.outer);
        }
    }

    const FlatGraph& graph_;
    std::vector<int> producers_;
    std::vector<State> states_;
    std::vector<Position> path_;
    std::vector<const FlatNode*> order_;
};

std::vector<const FlatNode*> ancestors_in_order(const FlatGraph& graph, std::span<const int> outputs) {
    DepthFirst from_outputs(graph);
    for (const int output : outputs) from_outputs.visit(from_outputs.producer(output));

    DepthFirst in_file_order(graph);
    for (int node = 0; node < std::ssize(graph.nodes); ++node) {
        if (from_outputs.has_visited(node)) in_file_order.visit(node);
    }
    return in_file_order.order();
}

}  // namespace

Selection::Selection(const FlatGraph& graph, std::vector<int> wanted, std::set<std::string>& lacking)
    : outputs(std::move(wanted)), is_used(graph.variable_count) {
    const auto use = [&](int variable) {
        if (variable != absent) is_used[variable] = true;
    };
    const auto is_wanted = [&](int variable) { return variable != absent && is_used[variable]; };
    std::ranges::for_each(outputs, use);

    const std::vector<const FlatNode*> order = ancestors_in_order(graph, outputs);
    for (auto each = order.rbegin(); each != order.rend(); ++each) {
        const FlatNode& flat = **each;
        if (std::ranges::none_of(flat.outputs, is_wanted)) continue;
        lacking.insert(flat.lacking.begin(), flat.lacking.end());
        std::ranges::for_each(flat.inputs, use);
        Node& node = nodes.emplace_back(Node{&flat});
        for (const FlatGraph& body : flat.bodies) {
            // A branch need not compute what the node drops.
            std::vector<int> results = body.outputs;
            const bool is_branch = flat.row == find_operator("", "If") && results.size() == flat.outputs.size();
            for (size_t i = 0; is_branch && i < results.size(); ++i) {
                if (!is_wanted(flat.outputs[i])) results[i] = absent;
            }
            const Selection& part = node.bodies.emplace_back(body, std::move(results), lacking);
            for (const FlatGraph::Capture& capture : body.captures) {
                if (part.is_used[capture.inner]) use(capture.outer);
            }
        }
    }
    std::ranges::reverse(nodes);
}

}  // namespace muster::onnx
