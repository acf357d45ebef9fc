#include <algorithm>
#include <array>
#include <optional>

#include "kernels/gpu/library.hpp"
#include "kernels/gpu/tensor_cores.hpp"

namespace muster::gpu {
namespace {

#include "kernels/gpu/source/matmul.cl"

Shape batch_of(const Shape& shape) { return shape.sub(0, shape.rank() - 2); }

/// Makes a batch against one right matrix into one taller matmul, if every operand can be seen so.
void join_rows(Operand& left, Operand& right, Epilogue& epilogue, Operand& result) {
    if (innermost_axis(matrix_starts(right.layout, batch_of(result.shape()))) >= 0) return;
    const int64_t rows = result.shape().numel() / result.shape()[-1];
    const std::array operands{&left, &epilogue.bias, &epilogue.residual, &result};
    std::array<Layout, operands.size()> joined;
    for (size_t i = 0; i < operands.size(); ++i) {
        const std::optional<Layout> layout = operands[i]->layout.reshaped({rows, operands[i]->shape()[-1]});
        if (!layout) return;
        joined[i] = *layout;
    }
    for (size_t i = 0; i < operands.size(); ++i) operands[i]->layout = joined[i];
    while (right.layout.rank() > 2) {
        right.layout.shape.erase(0);
        right.layout.strides.erase(0);
    }
}

/// The operand with the batch axes of `result`.
Operand batched_like(const Operand& operand, Shape result) {
    result[-2] = operand.shape()[-2];
    result[-1] = operand.shape()[-1];
    return operand.viewed_as(operand.layout.broadcast_to(result));
}

Trial matmul_trial(const Planner& planner, op::GpuForm form, const GemmLaunch& job) {
    const auto [rows, columns, depth] = mma_trial_size(planner, form, job);
    return job.epilogue.trial(form, op::MatMul{job.epilogue.activation}, job.work.types, {rows, depth},
                              {depth, columns}, {rows, columns}, -1);
}

Operand plan_product(const Request& request, const op::MatMul& matmul) {
    Planner& planner = request.planner;
    const Shape& shape = request.result.shape;
    // Integers of any width wrap as 64-bit ones do, so one text serves all.
    const auto widened = [](DType dtype) { return is_float(dtype) ? dtype : DType::i64; };
    std::array<Operand, 4> inputs;
    std::ranges::transform(request.inputs, inputs.begin(),
                           [&](const Operand& input) { return mapped(planner, input, {}, widened(input.dtype)); });

    const Operand result = planner.allocate(widened(request.result.dtype), Layout::contiguous(shape));
    multiply(planner, op::MatMul::name, batched_like(inputs[op::matmul_data], shape),
             batched_like(inputs[op::matmul_weight], shape),
             Epilogue(planner, inputs, matmul.activation, result.layout, -1), result);
    return mapped(planner, result, {}, request.result.dtype);
}

}  // namespace

void multiply(Planner& planner, const char* name, Operand left, Operand right, Epilogue epilogue, Operand result) {
    join_rows(left, right, epilogue, result);
    const Shape batch = batch_of(result.shape());
    GemmLaunch job{
        name,
        {"matmul", epilogue.types(left.dtype, result.dtype), batch.numel(), result.shape()[-2], result.shape()[-1],
         left.shape()[-1], reach_of({left, right, epilogue.bias, epilogue.residual, result})},
        left,
        right,
        epilogue,
        result};

    // Libraries too are fastest with such weights, so plans for all sizes of batch share one form of them.
    std::optional<op::GpuForm> form = mma_form(planner, job.work);
    if (form && planner.is_constant(right)) job.right = in_chunks(planner, right, -2);
    if (launch_from_library(planner, job, form.has_value())) return;

    if (form && !is_sound(planner, matmul_trial(planner, *form, job))) form.reset();
    if (form) {
        job.left = in_chunks(planner, job.left, -1);
        job.right = in_chunks(planner, job.right, -2);
    }
    const Layout& residual = epilogue.residual.layout;
    MatMulParameters parameters{
        .gemm = {.right = strip_steps(job.right.layout, -2),
                 .result_row_step = result.shape()[-1],
                 .bias_step = step_along(epilogue.bias.layout, -1),
                 .residual_row_step = step_along(residual, -2),
                 .residual_column_step = step_along(residual, -1)},
        .matrices = iterate_over({matrix_starts(result.layout, batch), matrix_starts(job.left.layout, batch),
                                  matrix_starts(job.right.layout, batch), matrix_starts(residual, batch)}),
        .left = strip_steps(job.left.layout, -1)};
    form ? launch_mma(planner, *form, job, parameters.gemm, parameters)
         : launch_gemm(planner, job, parameters.gemm, parameters);
}

Operand plan(const Request& request, const op::MatMul& matmul) {
    return with_activation(request, matmul.activation, [&](const Request& sums) { return plan_product(sums, matmul); });
}

}  // namespace muster::gpu
