#pragma once

#include "ir/graph.hpp"
#include "plan/program.hpp"

namespace muster::plan {

/// What a program may do with its inputs, beyond reading them.
enum class InputUse : std::uint8_t {
    read,
    view,     ///< an output that only rearranges an input may be a view of it
    consume,  ///< that too, and one may be updated in place
};

struct Compilation {
    runtime::Device& device;
    op::PlanOptions options;
    Inputs inputs;  ///< only their dtypes, shapes, strides and alignment matter
    InputUse input_use = InputUse::read;
    std::string_view name;
};

/// Chooses layouts and kernels for a graph as it stands, prepares its weights, and places its intermediates.
Program compile(const ir::Graph& graph, const Compilation& compilation);

}  // namespace muster::plan
