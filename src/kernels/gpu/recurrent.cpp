#include "base/cancellation.hpp"
#include "base/error.hpp"
#include "kernels/gpu/gemm.hpp"

namespace muster::gpu {
namespace {

#include "kernels/gpu/source/recurrent.cl"

static_assert(static_cast<int>(op::Recurrent::Cell::lstm) == cell_lstm);

/// Each step is a command, and a plan of a million takes a gigabyte.
constexpr int64_t most_recurrent_steps = 1 << 20;

}  // namespace

Operand plan(const Request& request, const op::Recurrent& options) {
    Planner& planner = request.planner;
    const auto dense = [&](op::RecurrentInput input) {
        return in_order(planner, request.inputs[input], identity_axes(request.inputs[input].layout.rank()));
    };
    const Operand sums = dense(op::recurrent_sums);
    const Operand weights = dense(op::recurrent_weights);
    const Operand first = dense(op::recurrent_first);
    const Operand extra = dense(op::recurrent_extra);
    const Operand states = request.allocate_result(identity_axes(4));
    const auto activation = [&](const op::Formula& formula) {
        return Epilogue({}, {}, formula).parameters(sums.dtype);
    };
    RecurrentParameters parameters{.cell = static_cast<i64>(options.cell),
                                   .layers = sums.shape()[0],
                                   .steps = sums.shape()[1],
                                   .batch = sums.shape()[2],
                                   .units = weights.shape()[1],
                                   .width = sums.shape()[3],
                                   .state_width = states.shape()[3],
                                   .is_coupled = options.is_coupled,
                                   .clip = scalar_bits(sums.dtype, options.clip),
                                   .gate = activation(options.gate),
                                   .candidate = activation(options.candidate),
                                   .last = activation(options.output)};
    if (parameters.steps > most_recurrent_steps)
        fail(ErrorCode::unsupported, "a GPU takes at most {} steps, not {}", most_recurrent_steps, parameters.steps);

    Source source("recurrent");
    include_epilogue(planner, source.compute_for({sums.dtype}), sums.dtype,
                     {options.gate, options.candidate, options.output});
    const Compiled compiled(planner, source, reach_of({sums, weights, states}));
    const Shape items{parameters.layers, parameters.batch, parameters.units};
    const Operand resets =
        parameters.cell == cell_gru ? planner.allocate(sums.dtype, Layout::contiguous(items)) : Operand{};
    const auto launch_step = [&](RecurrentParameters step, i64 cell) {
        step.cell = cell;
        launch(planner, op::Recurrent::name, compiled.for_each(items.numel(), step), {sums, weights, first, extra},
               {states, resets});
    };
    for (; parameters.step < parameters.steps; ++parameters.step) {
        check_cancelled();
        if (resets) launch_step(parameters, cell_gru_resets);
        launch_step(parameters, parameters.cell);
    }
    return states;
}

}  // namespace muster::gpu
