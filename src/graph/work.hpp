#pragma once

#include "graph/graph.hpp"

namespace muster::graph {

/// About how many arithmetic operations a node takes when done plainly. Views take none.
double flops_of(const Node& node);

}  // namespace muster::graph
