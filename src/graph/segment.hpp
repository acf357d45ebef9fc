#pragma once

#include <vector>

#include "graph/program.hpp"
#include "graph/source.hpp"

namespace muster::graph {

/// A variable that passes from one segment to the next: a constant, or else one of the tensors handed on.
struct LiveVariable {
    int variable = Source::absent;
    Constant constant;
    int tensor = -1;
    std::optional<DType> stands_for;  ///< as in Variable
};

/// Where a source's execution stands, apart from the tensors' contents.
struct Frontier {
    size_t next_step = 0;
    std::vector<LiveVariable> variables;

    /// The tensors whose contents the next step must know before it can be planned.
    std::vector<int> needed;
};

/// As many steps as can be planned without seeing data: all of them, for most models.
struct Segment {
    std::uint64_t id = 0;
    Program program;

    /// If so, the program's outputs are the source's. Otherwise they are the tensors that `next` speaks of.
    bool is_last = false;
    Frontier next;
};

/// Plans from a frontier on, for its tensors. Those that it lists as needed count as constants.
Segment plan_segment(const Source& source, const Frontier& start, Inputs tensors, ConstantPool& constants,
                     runtime::Device& device, const op::PlanOptions& options);

/// The same, for a program that is to be part of another: it is not instantiated.
Segment plan_part(const Source& source, const Frontier& start, Inputs tensors, ConstantPool& constants,
                  runtime::Device& device, const op::PlanOptions& options);

}  // namespace muster::graph
