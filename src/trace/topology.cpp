#include "trace/topology.hpp"

#include <algorithm>

namespace muster::trace {
namespace {

/// Those on or before a cycle are left out.
std::vector<int> topological_order(const std::vector<std::vector<int>>& predecessors) {
    std::vector<int> unplaced_successors(predecessors.size());
    for (const auto& list : predecessors) {
        for (const int predecessor : list) ++unplaced_successors[predecessor];
    }
    std::vector<int> order;
    for (int node = 0; node < std::ssize(predecessors); ++node) {
        if (unplaced_successors[node] == 0) order.push_back(node);
    }
    for (size_t next = 0; next < order.size(); ++next) {
        for (const int predecessor : predecessors[order[next]]) {
            if (--unplaced_successors[predecessor] == 0) order.push_back(predecessor);
        }
    }
    std::ranges::reverse(order);
    return order;
}

}  // namespace

Topology::Topology(const GraphRecord& graph) : predecessors(graph.nodes.size()), reuses_memory_of(graph.nodes.size()) {
    by_id_.reserve(graph.nodes.size());
    for (const GraphNode& node : graph.nodes) by_id_.emplace_back(node.id, static_cast<int>(by_id_.size()));
    std::ranges::sort(by_id_);

    bool is_sound = true;
    const auto positions = [&](const std::vector<std::uint64_t>& ids) {
        std::vector<int> found(ids.size());
        std::ranges::transform(ids, found.begin(), [&](std::uint64_t id) { return position_of(id); });
        is_sound &= std::ranges::count(found, -1) == 0;
        return found;
    };
    for (int i = 0; i < std::ssize(graph.nodes); ++i) {
        const GraphNode& node = graph.nodes[i];
        is_sound &= graph_of(node.id) == graph.id && position_of(node.id) == i;
        predecessors[i] = positions(node.predecessors);
        reuses_memory_of[i] = positions(node.reuses_memory_of);
    }
    if (is_sound) order = topological_order(predecessors);
}

int Topology::position_of(std::uint64_t id) const {
    const auto found = std::ranges::lower_bound(by_id_, std::pair(id, 0));
    return found != by_id_.end() && found->first == id ? found->second : -1;
}

bool is_well_formed(const GraphRecord& graph) { return Topology(graph).order.size() == graph.nodes.size(); }

}  // namespace muster::trace
