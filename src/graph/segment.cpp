#include "graph/segment.hpp"

#include <algorithm>
#include <atomic>

#include "base/error.hpp"
#include "graph/compile.hpp"
#include "graph/eager.hpp"
#include "graph/passes/passes.hpp"

namespace muster::graph {
namespace {

using op::Value;
using op::Values;

Variables enter(Graph& graph, const Source& source, const Frontier& start, Inputs tensors) {
    Variables variables(static_cast<size_t>(source.variable_count));
    for (const LiveVariable& live : start.variables) {
        if (live.constant) {
            variables[live.variable] = {graph.add_constant(live.constant), live.stands_for};
            continue;
        }
        const StridedTensor& tensor = *tensors[live.tensor];
        const op::Type type{tensor.dtype, tensor.shape()};
        const bool is_needed = std::ranges::find(start.needed, live.tensor) != start.needed.end();
        variables[live.variable] = {
            is_needed ? graph.literal(type, read_bytes(tensor)) : graph.add_input(live.tensor, type), live.stands_for};
    }
    return variables;
}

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

/// Makes an output of every variable that is still to be used.
Frontier leave(Graph& graph, const Source& source, size_t next_step, const Variables& variables, const Values& needed) {
    std::vector<bool> is_live(variables.size());
    for (const int variable : source.outputs) is_live[variable] = true;
    for (const Source::Step& step : std::span(source.steps).subspan(next_step)) {
        for (const int variable : step.inputs) {
            if (variable != Source::absent) is_live[variable] = true;
        }
    }

    Frontier frontier{next_step};
    for (int variable = 0; variable < source.variable_count; ++variable) {
        const auto [value, stands_for] = variables[variable];
        if (!value || !is_live[variable]) continue;
        if (value.is_constant()) {
            frontier.variables.push_back({variable, graph[value].constant, -1, stands_for});
            continue;
        }
        const auto tensor = static_cast<int>(graph.outputs().size());
        graph.add_output(value);
        frontier.variables.push_back({variable, {}, tensor, stands_for});
        if (std::ranges::find(needed, value) != needed.end()) frontier.needed.push_back(tensor);
    }
    return frontier;
}

}  // namespace

Segment plan_segment(const Source& source, const Frontier& start, Inputs tensors, ConstantPool& constants,
                     runtime::Device& device, const op::PlanOptions& options) {
    Segment segment = plan_part(source, start, tensors, constants, device, options);
    segment.program.instantiate();
    return segment;
}

Segment plan_part(const Source& source, const Frontier& start, Inputs tensors, ConstantPool& constants,
                  runtime::Device& device, const op::PlanOptions& options) {
    static std::atomic<std::uint64_t> last_id = 0;
    Segment segment{.id = ++last_id, .is_last = true};
    Graph graph(constants);
    Variables variables = enter(graph, source, start, tensors);

    for (size_t step = start.next_step; step < source.steps.size() && segment.is_last; ++step) {
        const size_t first_own = graph.size();
        graph.set_origin(static_cast<int>(step));
        try {
            lower_step(graph, source.steps[step], variables);
        } catch (const NeedsData& stop) {
            segment.is_last = false;
            segment.next = leave(graph, source, step, variables, needed_inputs(graph, stop.value, first_own));
            if (segment.next.needed.empty())
                fail(ErrorCode::internal, "[{}] reads data it was not given", source.steps[step].label);
        }
    }
    if (segment.is_last) {
        for (const int variable : source.outputs) graph.add_output(variables[variable].rounded());
    }

    optimize(graph, device);
    const auto label = [&](int step) { return source.steps[step].label; };
    segment.program = compile(graph, {device, options, tensors, !segment.is_last, label});
    return segment;
}

}  // namespace muster::graph
