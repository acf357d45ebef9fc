#include "graph/segment.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/error.hpp"
#include "graph/compile.hpp"
#include "graph/eager.hpp"
#include "graph/passes/passes.hpp"

namespace muster::graph {
namespace {

using op::Value;
using op::Values;

/// The inputs of a step from which it computed `wanted`. Values from `first_own` on are the step's own.
Values needed_inputs(const Graph& graph, Value wanted, size_t first_own) {
    if (static_cast<size_t>(wanted.id()) < first_own) return {wanted};
    Values needed;
    for (const Value value : graph.ancestry({wanted})) {
        if (static_cast<size_t>(value.id()) < first_own) continue;
        for (const Value input : graph[value].inputs) {
            if (input && static_cast<size_t>(input.id()) < first_own) needed.push_back(input);
        }
    }
    return needed;
}

}  // namespace

SegmentPlanner::SegmentPlanner(const Source& source, ConstantPool& constants, runtime::Device& device,
                               const op::PlanOptions& options)
    : source_(source),
      constants_(constants),
      device_(device),
      options_(options),
      uses_(source.variable_count),
      variables_(source.variable_count) {
    for (size_t index = 0; index < source.steps.size(); ++index) {
        const Source::Step& step = source.steps[index];
        for (const int variable : step.inputs) {
            if (variable != Source::absent) uses_[variable].end = index + 1;
        }
        for (const int variable : step.outputs) {
            if (variable != Source::absent && step.inputs.empty()) uses_[variable].leaf = static_cast<int>(index);
        }
    }
    for (const int variable : source.outputs) uses_[variable].end = SIZE_MAX;
}

void SegmentPlanner::enter(Graph& graph, const Frontier& start, Inputs tensors) {
    for (const LiveVariable& live : start.variables) {
        if (live.constant) {
            variables_[live.variable] = {graph.add_constant(live.constant), live.stands_for};
            continue;
        }
        const StridedTensor& tensor = *tensors[live.tensor];
        const op::Type type{tensor.dtype, tensor.shape()};
        const bool is_needed = std::ranges::find(start.needed, live.tensor) != start.needed.end();
        variables_[live.variable] = {
            is_needed ? graph.literal(type, read_bytes(tensor)) : graph.add_input(live.tensor, type), live.stands_for};
    }
}

void SegmentPlanner::lower_leaves(Graph& graph, std::span<const int> variables, std::uint64_t segment) {
    for (const int variable : variables) {
        if (variable == Source::absent) continue;
        Uses& known = uses_[variable];
        if (known.leaf == Source::absent || std::exchange(known.segment, segment) == segment) continue;
        graph.set_origin(known.leaf);
        lower_step(graph, source_.steps[known.leaf], variables_);
    }
}

/// Makes an output of every variable that is still to be used.
Frontier SegmentPlanner::leave(Graph& graph, const Frontier& start, size_t next_step, const Values& needed) const {
    Frontier frontier{next_step};
    const auto hand_on = [&](int variable) {
        if (variable == Source::absent || uses_[variable].end <= next_step || uses_[variable].leaf != Source::absent)
            return;
        const auto [value, stands_for] = variables_[variable];
        if (value.is_constant()) return frontier.variables.push_back({variable, graph[value].constant, -1, stands_for});
        const auto tensor = static_cast<int>(graph.outputs().size());
        graph.add_output(value);
        frontier.variables.push_back({variable, {}, tensor, stands_for});
        if (std::ranges::find(needed, value) != needed.end()) frontier.needed.push_back(tensor);
    };
    for (const LiveVariable& live : start.variables) hand_on(live.variable);
    for (size_t step = start.next_step; step < next_step; ++step)
        std::ranges::for_each(source_.steps[step].outputs, hand_on);
    return frontier;
}

Segment SegmentPlanner::plan(const Frontier& start, Inputs tensors) {
    static std::atomic<std::uint64_t> last_id = 0;
    Segment segment{.id = ++last_id, .is_last = true};
    Graph graph(constants_);
    enter(graph, start, tensors);

    for (size_t index = start.next_step; index < source_.steps.size() && segment.is_last; ++index) {
        const Source::Step& step = source_.steps[index];
        if (step.inputs.empty()) continue;
        lower_leaves(graph, step.inputs, segment.id);
        const size_t first_own = graph.size();
        graph.set_origin(static_cast<int>(index));
        try {
            lower_step(graph, step, variables_);
        } catch (const NeedsData& stop) {
            segment.is_last = false;
            segment.next = leave(graph, start, index, needed_inputs(graph, stop.value, first_own));
            if (segment.next.needed.empty()) fail(ErrorCode::internal, "[{}] reads data it was not given", step.label);
        }
    }
    if (segment.is_last) {
        lower_leaves(graph, source_.outputs, segment.id);
        for (const int variable : source_.outputs) graph.add_output(variables_[variable].rounded());
    }

    optimize(graph, device_);
    const auto label = [&](int step) { return source_.steps[step].label; };
    segment.program = compile(graph, {device_, options_, tensors, !segment.is_last, label});
    return segment;
}

}  // namespace muster::graph
