#include "kernels/gpu/gemm.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/gpu/expression.hpp"

namespace muster::gpu {
namespace {

#include "kernels/gpu/source/finish_gemm.cl"

using op::Function;

Operand along_channels(const Operand& bias, const Shape& shape, int axis) {
    Layout layout = coordinate_along(shape, axis);
    layout.strides[axis] = bias ? bias.layout.strides[0] : 0;
    layout.offset = bias.layout.offset;
    return bias.viewed_as(layout);
}

/// Enough slices for 512 items on each compute unit, as long as each has 16 steps to pay for adding them afterwards.
int64_t slice_depth(const Planner& planner, const TiledKernel& kernel, DType dtype, int64_t tiles, int64_t depth) {
    const int64_t to_fill = compute_units(planner) * 512 / (tiles * kernel.tiling.items());
    const int64_t slices = is_float(dtype) ? std::min(to_fill, depth / (16 * panel_depth)) : 1;
    return std::max<int64_t>(round_up(ceil_div(depth, std::max<int64_t>(slices, 1)), panel_depth), panel_depth);
}

}  // namespace

Epilogue::Epilogue(Planner& planner, Operands inputs, const op::Formula& wanted, const Layout& result, int channel_axis)
    : bias(along_channels(inputs[op::matmul_bias], result.shape, channel_axis)),
      residual(coalesced_with(planner, inputs[op::matmul_residual], result)),
      activation(is_activation(wanted.function) ? wanted : op::Formula{}) {}

Activation Epilogue::parameters(DType dtype) const {
    const op::Formula formula =
        activation.function == Function::cast ? op::Formula{Function::clamp, -INFINITY, INFINITY} : activation;
    return {formula.function == Function::clamp ? 0 : static_cast<i64>(formula.function),
            scalar_bits(dtype, formula.alpha), scalar_bits(dtype, formula.beta)};
}

void include_epilogue(const Planner& planner, Source& source, DType dtype, std::initializer_list<op::Formula> used) {
    if (is_float(dtype)) {
        source.include_for(dtype, "activations").define("CLAMP", helper_name(Function::clamp, dtype));
        append_switch(source, "activation", dtype, [&](Function function) {
            const bool is_used =
                function != Function::clamp && std::ranges::count(used, function, &op::Formula::function) > 0;
            return is_activation(function) && (is_used || can_outline(planner));
        });
    }
    source.include("epilogue");
}

Operand after_epilogue(Planner& planner, const Operand& result, const op::Formula& activation) {
    return is_activation(activation.function) ? result : mapped(planner, result, activation, result.dtype);
}

void finish_gemm(Planner& planner, const Operand& slices, const Epilogue& epilogue, const Operand& result) {
    Source source("finish_gemm");
    include_epilogue(planner, source.compute_in(result.dtype), result.dtype, {epilogue.activation});
    const FinishParameters parameters{
        .iterator = iterate_over({result.layout, epilogue.bias.layout, epilogue.residual.layout}),
        .slices = slices.shape().numel() / result.shape().numel(),
        .activation = epilogue.parameters(result.dtype)};
    launch_for_each(planner, "finish_gemm", source, parameters.iterator.count, parameters,
                    {slices, epilogue.bias, epilogue.residual}, {result});
}

void launch_gemm(Planner& planner, const GemmLaunch& job, Gemm& gemm, Parameters parameters) {
    const TiledWork& work = job.work;
    const Epilogue& epilogue = job.epilogue;
    const TiledKernel kernel = load_tiled(planner, work, [&](Source& source) {
        include_epilogue(planner, source, work.dtype, {epilogue.activation});
        source.include("gemm");
        for (const char* file : job.needed_files) source.include(file);
    });

    const int64_t tile = kernel.tiling.tile();
    const int64_t tiles = work.matrices * ceil_div(work.rows, tile) * ceil_div(work.columns, tile);
    gemm.rows = work.rows;
    gemm.columns = work.columns;
    gemm.slice_depth = slice_depth(planner, kernel, work.dtype, tiles, gemm.depth);
    gemm.slices = std::max<int64_t>(ceil_div(gemm.depth, gemm.slice_depth), 1);
    if (gemm.slices == 1) {
        gemm.activation = epilogue.parameters(work.dtype);
        return launch(planner, job.name, kernel.on_groups(tiles, parameters),
                      {job.left, job.right, epilogue.bias ? epilogue.bias : job.coding[0],
                       epilogue.residual ? epilogue.residual : job.coding[1]},
                      {job.result});
    }

    gemm.slice_step = job.result.shape().numel();
    gemm.activation = Epilogue({}, {}, {}).parameters(work.dtype);
    const Operand slices = planner.allocate(work.dtype, Layout::contiguous({gemm.slices, gemm.slice_step}));
    launch(planner, job.name, kernel.on_groups(tiles * gemm.slices, parameters),
           {job.left, job.right, job.coding[0], job.coding[1]}, {slices});
    finish_gemm(planner, slices, epilogue, job.result);
}

}  // namespace muster::gpu
