#pragma once

#include <span>
#include <vector>

#include "muster/model.hpp"
#include "onnx/flat_graph.hpp"
#include "onnx/weights.hpp"

namespace muster::onnx {

/// What each of these variables holds, by the bounds that its operators keep it in. Their nodes must be supported.
std::vector<ScoreKind> score_kinds(const FlatGraph& graph, std::span<const int> variables, WeightFinder& weights);

}  // namespace muster::onnx
