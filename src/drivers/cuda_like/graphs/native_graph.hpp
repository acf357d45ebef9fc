#pragma once

#include "hal/native_graphs.hpp"

namespace muster::cuda_like {

class Queue;

/// As hal::NativeGraphs::instantiate, for a queue whose vendor has graphs.
std::unique_ptr<hal::NativeGraph> instantiate_graph(Queue& queue, std::span<const hal::Command> commands,
                                                    std::span<const std::vector<int>> predecessors,
                                                    std::span<const hal::Address> slots);

}  // namespace muster::cuda_like
