#include <algorithm>
#include <array>
#include <optional>

#include "kernels/gpu/gemm.hpp"

namespace muster::gpu {
namespace {

#include "kernels/gpu/source/matmul.cl"

/// Below this many multiply-adds, launching takes the time, and one fused kernel beats a library and an epilogue.
constexpr double least_vendor_work = 1 << 21;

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

/// Nothing unless its rows or its columns are contiguous and apart, and its batch runs forwards.
std::optional<hal::Gemm::Matrix> vendor_matrix(const Layout& layout, int64_t batch_stride) {
    for (const bool is_transposed : {false, true}) {
        const int along = is_transposed ? -2 : -1;
        const int across = is_transposed ? -1 : -2;
        const int64_t leading = layout.shape[across] > 1 ? layout.strides[across] : layout.shape[along];
        const bool is_contiguous = layout.shape[along] == 1 || layout.strides[along] == 1;
        if (is_contiguous && leading >= layout.shape[along] && batch_stride >= 0) {
            return hal::Gemm::Matrix{is_transposed, leading, batch_stride};
        }
    }
    return std::nullopt;
}

KernelPointer vendor_kernel(Planner& planner, const Layout& left, const Layout& right, const Operand& result) {
    const Shape batch = batch_of(result.shape());
    const int64_t depth = left.shape[-1];
    const double work = static_cast<double>(result.shape().numel()) * static_cast<double>(depth);
    if (!is_float(result.dtype) || work < least_vendor_work) return nullptr;

    std::array starts{matrix_starts(result.layout, batch), matrix_starts(left, batch), matrix_starts(right, batch)};
    collapse_axes(starts);
    const auto a = vendor_matrix(left, step_along(starts[1], 0));
    const auto b = vendor_matrix(right, step_along(starts[2], 0));
    if (starts[0].rank() > 1 || !a || !b) return nullptr;
    return planner.vendor_gemm({result.dtype, batch.numel(), result.shape()[-2], result.shape()[-1], depth, *a, *b,
                                planner.options().precision == Precision::fast});
}

/// The operand with the batch axes of `result`.
Operand batched_like(const Operand& operand, Shape result) {
    result[-2] = operand.shape()[-2];
    result[-1] = operand.shape()[-1];
    return operand.viewed_as(operand.layout.broadcast_to(result));
}

}  // namespace

void multiply(Planner& planner, const char* name, Operand left, Operand right, Epilogue epilogue, Operand result) {
    join_rows(left, right, epilogue, result);
    if (const KernelPointer kernel = vendor_kernel(planner, left.layout, right.layout, result)) {
        const Operand plain = epilogue.is_empty() ? result : planner.allocate(result.dtype, result.layout);
        launch(planner, name, kernel, {left, right}, {plain});
        if (!epilogue.is_empty()) finish_gemm(planner, plain, epilogue, result);
        return;
    }

    const Shape batch = batch_of(result.shape());
    const Layout& residual = epilogue.residual.layout;
    MatMulParameters parameters{
        .gemm = {.depth = left.shape()[-1],
                 .right = strip_steps(right.layout, -2),
                 .result_row_step = result.shape()[-1],
                 .bias_step = step_along(epilogue.bias.layout, -1),
                 .residual_row_step = step_along(residual, -2),
                 .residual_column_step = step_along(residual, -1)},
        .matrices = iterate_over({matrix_starts(result.layout, batch), matrix_starts(left.layout, batch),
                                  matrix_starts(right.layout, batch), matrix_starts(residual, batch)}),
        .left = strip_steps(left.layout, -1)};
    const int64_t reach = reach_of({left, right, epilogue.bias, epilogue.residual, result});
    const TiledWork work{"matmul", result.dtype, batch.numel(), result.shape()[-2], result.shape()[-1], reach};
    launch_gemm(planner, {name, work, left, right, epilogue, result}, parameters.gemm, parameters);
}

Operand plan(const Request& request, const op::MatMul& matmul) {
    Planner& planner = request.planner;
    const Shape& shape = request.result.shape;
    // Integers of any width wrap as 64-bit ones do, so one text serves all.
    const DType dtype = is_float(request.result.dtype) ? request.result.dtype : DType::i64;
    std::array<Operand, 4> inputs;
    std::ranges::transform(request.inputs, inputs.begin(),
                           [&](const Operand& input) { return mapped(planner, input, {}, dtype); });

    const Operand result = planner.allocate(dtype, Layout::contiguous(shape));
    multiply(planner, op::MatMul::name, batched_like(inputs[op::matmul_data], shape),
             batched_like(inputs[op::matmul_weight], shape),
             Epilogue(planner, inputs, matmul.activation, result.layout, -1), result);
    return mapped(planner, after_epilogue(planner, result, matmul.activation), {}, request.result.dtype);
}

}  // namespace muster::gpu
