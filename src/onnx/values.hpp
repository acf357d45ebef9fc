#pragma once

// The values of a model's outermost graph, as users name them.

#include <span>
#include <string>
#include <vector>

#include "onnx/flat_graph.hpp"

namespace muster::onnx {

/// The values that these names stand for. Each is a value's name, or else a node's, or else a shell pattern for either.
/// Throws for one that matches nothing, and suggests names that are like it.
std::vector<std::string> find_values(const proto::Graph& graph, const FlatModel& flat,
                                     std::span<const std::string> names);

}  // namespace muster::onnx
