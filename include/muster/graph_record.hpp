#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace muster {

struct GraphNode {
    enum class Kind : int { kernel = 0, copy = 1, fill = 2, host_function = 3, event_record = 4, other = 5 };

    std::uint64_t id = 0;  ///< with its graph's id in the upper 32 bits
    Kind kind = Kind::kernel;
    std::vector<std::uint64_t> predecessors;  ///< the ids of the nodes that it depends on; none for a root

    /// Further nodes that it must follow only because it overwrites memory that they have finished with.
    std::vector<std::uint64_t> reuses_memory_of;

    std::string name;            ///< may be empty
    std::uint64_t event = 0;     ///< the handle that an event-record node records
    std::uint64_t function = 0;  ///< the address of a host node's function
};

/// The topology of one instantiated graph: a model's plan, a captured function, or another library's CUDA graph.
struct GraphRecord {
    std::uint32_t id = 0;  ///< 0 means no graph. Muster's own are from 2^31 on, and other libraries' keep CUDA's.
    std::vector<GraphNode> nodes;
    bool is_foreign = false;
};

constexpr std::uint64_t node_id(std::uint32_t graph, std::uint32_t node) { return std::uint64_t{graph} << 32 | node; }
constexpr std::uint32_t graph_of(std::uint64_t node) { return static_cast<std::uint32_t>(node >> 32); }

}  // namespace muster
