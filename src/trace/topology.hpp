#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "muster/graph_record.hpp"

namespace muster::trace {

/// A record's edges as positions in its list of nodes.
struct Topology {
    /// Leaves `order` short of the nodes if the record is malformed.
    explicit Topology(const GraphRecord& graph);

    /// Where a node is in the record, or -1.
    int position_of(std::uint64_t id) const;

    std::vector<std::vector<int>> predecessors;
    std::vector<std::vector<int>> reuses_memory_of;
    std::vector<int> order;  ///< each node after its predecessors

private:
    std::vector<std::pair<std::uint64_t, int>> by_id_;
};

/// Whether its nodes' ids are distinct and carry its own, and its edges join its nodes without a cycle.
bool is_well_formed(const GraphRecord& graph);

}  // namespace muster::trace
