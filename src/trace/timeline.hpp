#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "trace/recording.hpp"

namespace muster::trace {

/// A recording with each device span joined to its launch, its node and its neighbours. It points into the recording.
struct Timeline {
    explicit Timeline(const Recording& recording);

    /// A row in which no two slices overlap. A stream has further lanes for work that does.
    struct Track {
        std::string device;
        std::int64_t stream = 0;
        int lane = 0;
    };

    /// One node of one launch.
    struct Slice {
        const DeviceSpan* span = nullptr;  ///< its first
        std::int64_t begin = 0;
        std::int64_t end = 0;
        std::uint64_t node_id = 0;               ///< 0 outside a graph
        const GraphNode* node = nullptr;         ///< null unless the topology is known
        const Label* label = nullptr;            ///< null for another library's work
        std::vector<std::int64_t> kernel_times;  ///< for each of the label's kernels
        int track = 0;
    };

    /// Between slices of one launch, by their positions.
    struct Edge {
        size_t from = 0;
        size_t to = 0;
        bool is_memory_reuse = false;
    };

    struct LaunchArrow {
        const HostSpan* from = nullptr;
        size_t to = 0;
    };

    std::vector<Track> tracks;
    std::vector<Slice> slices;
    std::vector<Edge> edges;
    std::vector<LaunchArrow> launch_arrows;

    /// Spans that are left out, because only their launch could say what they are and it was not kept.
    size_t orphans = 0;
};

}  // namespace muster::trace
