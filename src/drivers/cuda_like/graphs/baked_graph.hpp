#pragma once

#include "hal/native_graphs.hpp"

namespace muster::cuda_like {

class Queue;

/// As hal::NativeGraphs::bake, for a queue whose vendor has graphs.
std::unique_ptr<hal::NativeGraph> bake_graph(Queue& queue, std::span<const hal::Command> commands,
                                             std::span<const std::vector<int>> predecessors,
                                             std::span<const hal::Address> slots);

}  // namespace muster::cuda_like
