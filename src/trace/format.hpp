#pragma once

// What the writer of trace files and their reader agree on.

#include <array>
#include <string_view>

namespace muster {

inline constexpr int trace_format_version = 1;

/// The categories of devices' spans, in the order of GraphNode::Kind. The first three are also PyTorch's.
inline constexpr std::array<std::string_view, 6> work_categories{"kernel",        "gpu_memcpy",   "gpu_memset",
                                                                 "host_function", "event_record", "graph_node"};

}  // namespace muster
