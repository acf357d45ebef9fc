#pragma once

#include <vector>

#include "graph/program.hpp"
#include "graph/source.hpp"

namespace muster::graph {

class Graph;

/// A variable that passes from one segment to the next: a constant, or else one of the tensors handed on. Weights do
/// not pass, since each segment can lower those that it needs.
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

    /// About what it keeps in memory, apart from weights.
    size_t bytes() const { return program.bytes() + next.variables.size() * sizeof(LiveVariable); }
};

/// Plans the segments of a source, each in a time that does not depend on the others. What it is given must outlive it.
/// Not for concurrent use.
class SegmentPlanner {
public:
    SegmentPlanner(const Source& source, ConstantPool& constants, runtime::Device& device,
                   const op::PlanOptions& options);

    /// From a frontier on, for its tensors. Those that it lists as needed count as constants. The program is not
    /// instantiated.
    Segment plan(const Frontier& start, Inputs tensors);

private:
    struct Uses {
        size_t end = 0;             // the step after the last that reads it; beyond all steps for an output
        int leaf = Source::absent;  // the step that gives it, if that has no inputs
        std::uint64_t segment = 0;  // the last in which that step was lowered
    };

    void enter(Graph& graph, const Frontier& start, Inputs tensors);
    void lower_leaves(Graph& graph, std::span<const int> variables, std::uint64_t segment);
    Frontier leave(Graph& graph, const Frontier& start, size_t next_step, const op::Values& needed) const;

    const Source& source_;
    ConstantPool& constants_;
    runtime::Device& device_;
    op::PlanOptions options_;
    std::vector<Uses> uses_;  // by variable
    Variables variables_;     // a segment assigns those that it reads, and the others are stale
};

}  // namespace muster::graph
