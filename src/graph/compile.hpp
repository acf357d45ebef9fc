#pragma once

#include "graph/graph.hpp"
#include "graph/program.hpp"

namespace muster::graph {

struct Compilation {
    runtime::Device& device;
    op::PlanOptions options;

    /// Only their dtypes, shapes and strides matter.
    Inputs inputs;

    /// Whether an output that only rearranges an input may be a view of it.
    bool allows_views = false;

    /// The label of each origin that nodes name.
    FunctionRef<std::string(int origin)> label;

    std::string_view name;
};

/// Chooses layouts and kernels for a graph as it stands, prepares its weights, and places its intermediates.
Program compile(const Graph& graph, const Compilation& compilation);

/// A program without outputs that copies its first input into its second.
Program compile_copy(const Compilation& compilation);

}  // namespace muster::graph
