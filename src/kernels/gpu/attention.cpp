#include <algorithm>
#include <cmath>

#include "kernels/gpu/tiling.hpp"

namespace muster::gpu {
namespace {

#include "kernels/gpu/source/attention.cl"

using Undefined = op::Attention::Undefined;

MatrixSteps steps_of(const Layout& layout) { return {step_along(layout, -2), step_along(layout, -1)}; }

}  // namespace

Operand plan(const Request& request, const op::Attention& attention) {
    Planner& planner = request.planner;
    const Operand& query = request.inputs[0];
    const Operand& key = request.inputs[1];
    const Operand& value = request.inputs[2];
    const Shape& shape = request.result.shape;
    const DType dtype = request.result.dtype;
    const Shape batch = shape.sub(0, shape.rank() - 2);
    const int64_t keys = key.shape()[-2];

    // Heads that came interleaved go out so, which makes joining them again a view.
    const bool follows_query = query.layout.rank() == shape.rank();
    const Operand result = request.allocate_result(follows_query ? order_ending_in(query.layout, shape.rank() - 1)
                                                                 : identity_axes(shape.rank()));
    Shape scores = shape;
    scores[-1] = keys;
    const Operand mask = coalesced_with(planner, request.inputs[3], Layout::contiguous(scores));
    const Operand visible = coalesced_with(planner, request.inputs[5], Layout::contiguous(scores));
    const Operand seed = attention.dropout > 0 ? request.inputs[4] : Operand{};

    const auto starts = [&](const Operand& operand) { return matrix_starts(operand.layout, batch); };
    const AttentionParameters parameters{
        .matrices = iterate_in_order(
            {starts(result), starts(query), starts(key), starts(value), starts(mask), starts(visible)}),
        .result = steps_of(result.layout),
        .query = strip_steps(query.layout, -1),
        .key = strip_steps(key.layout, -1),
        .value = strip_steps(value.layout, -2),
        .mask = steps_of(mask.layout),
        .visible = steps_of(visible.layout),
        .queries = shape[-2],
        .keys = keys,
        .features = key.shape()[-1],
        .value_features = shape[-1],
        .prescale = scalar_bits(dtype, attention.prescale()),
        .scale = scalar_bits(dtype, attention.scale / attention.prescale()),
        .is_causal = attention.causal,
        .clears_nan = attention.undefined == Undefined::zero_weights,
        .masked_row = scalar_bits(dtype, attention.undefined == Undefined::nan && keys > 0 ? NAN : 0),
        .dropped_below = static_cast<u64>(std::ceil(attention.dropout * 0x1p53)),
        .kept_scale = scalar_bits(dtype, attention.dropout < 1 ? 1 / (1 - attention.dropout) : 0)};

    // No kernel counts through the scores, which may be far more than any operand holds.
    const int64_t reach = std::max(
        {reach_of({query, key, value, result}), mask.layout.extent().size(), visible.layout.extent().size(), keys});
    const TiledKernel kernel =
        load_tiled(planner, {"attention", dtype, batch.numel(), shape[-2], keys, reach, true}, [](Source&) {});
    const int64_t tile = kernel.tiling.tile();
    const int64_t groups = batch.numel() * ceil_div(shape[-2], tile) * ceil_div(shape[-1], attention_slabs * tile);
    launch(planner, op::Attention::name, kernel.on_groups(groups, parameters), {query, key, value, mask, seed, visible},
           {result});
    return result;
}

}  // namespace muster::gpu
