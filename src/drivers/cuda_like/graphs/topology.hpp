#pragma once

#include <cstdint>

#include "drivers/cuda_like/graphs/cupti.hpp"
#include "muster/graph_record.hpp"

namespace muster::cuda_like {

/// CUPTI's id of a template's node. Throws ErrorCode::device_error.
std::uint64_t id_of(const cupti::Api& cupti, NodeHandle node);

/// The record of another library's template, under its executable's id. Each node keeps the lower half of its own id.
/// Throws ErrorCode::device_error if it cannot be read.
GraphRecord read_topology(const GraphApi& api, const cupti::Api& cupti, GraphHandle graph, std::uint32_t executable);

}  // namespace muster::cuda_like
