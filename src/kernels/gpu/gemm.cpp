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

/// Enough slices to fill the device, as long as each has 16 steps to pay for adding them afterwards.
int64_t slice_depth(const Planner& planner, const Tiling& tiling, const TiledWork& work) {
    const int64_t to_fill =
        compute_units(planner) * items_to_fill_a_unit / (work.groups(tiling.tile()) * tiling.items());
    const int64_t slices = is_float(work.types.data) ? std::min(to_fill, work.depth / (16 * tiling.step())) : 1;
    return std::max(round_up(ceil_div(work.depth, std::max<int64_t>(slices, 1)), tiling.step()), tiling.step());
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

Trial Epilogue::trial(op::GpuForm form, op::Primitive primitive, const StoredTypes& types, const Shape& data,
                      const Shape& weights, const Shape& result, int channel_axis) const {
    Trial trial{
        form, std::move(primitive), {{{types.data, data}}, {{types.data, weights}}, {}, {}}, {types.result, result}};
    if (bias) trial.inputs[op::matmul_bias] = {types.bias, {result[channel_axis]}};
    if (residual) trial.inputs[op::matmul_residual] = {types.residual, result};
    return trial;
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

Operand with_activation(const Request& request, const op::Formula& activation,
                        FunctionRef<Operand(const Request&)> plan_product) {
    if (activation.function == Function::cast || is_activation(activation.function)) return plan_product(request);
    const op::Type wide{StoredTypes{request.result.dtype}.computed(), request.result.shape};
    const Operand sums = plan_product({{}, request.planner, request.inputs, wide});
    return mapped(request.planner, sums, activation, request.result.dtype);
}

void finish_gemm(Planner& planner, const Operand& slices, const Epilogue& epilogue, const Operand& result) {
    Source source("finish_gemm");
    include_epilogue(planner, source.compute_for(epilogue.types(slices.dtype, result.dtype)), slices.dtype,
                     {epilogue.activation});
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
    const DType computed = work.types.computed();
    const TiledKernel kernel = load_tiled(planner, work, [&](Source& source, const Tiling& tiling) {
        const bool is_sliced = slice_depth(planner, tiling, work) < work.depth;
        source.compute_for(is_sliced ? StoredTypes{work.types.data, computed} : work.types).include("tiles");
        include_epilogue(planner, source, computed, {epilogue.activation});
        source.include("gemm");
        for (const char* file : job.needed_files) source.include(file);
    });

    gemm.rows = work.rows;
    gemm.columns = work.columns;
    gemm.depth = work.depth;
    gemm.slice_depth = slice_depth(planner, kernel.tiling, work);
    gemm.slices = std::max<int64_t>(ceil_div(gemm.depth, gemm.slice_depth), 1);
    const auto launch_with = [&](const Epilogue& fused, const Operand& result) {
        gemm.activation = fused.parameters(computed);
        std::vector reads{job.left, job.right, fused.bias, fused.residual};
        reads.insert(reads.end(), job.coding.begin(), job.coding.end());
        planner.launch(job.name, kernel.on_groups(work.groups(kernel.tiling.tile()) * gemm.slices, parameters), reads,
                       {&result, 1});
    };
    if (gemm.slices == 1) return launch_with(epilogue, job.result);

    gemm.slice_step = job.result.shape().numel();
    const Operand slices = planner.allocate(computed, Layout::contiguous({gemm.slices, gemm.slice_step}));
    launch_with({}, slices);
    finish_gemm(planner, slices, epilogue, job.result);
}

}  // namespace muster::gpu
