#include <algorithm>

#include "base/elements.hpp"
#include "kernels/cpu/coded_matmul.hpp"
#include "kernels/cpu/gemm.hpp"
#include "kernels/cpu/planning.hpp"
#include "kernels/cpu/simd/rows.hpp"
#include "kernels/cpu/strassen.hpp"

namespace muster::cpu {
namespace {

template <class T>
void plan_float_matmul(Planner& planner, const op::MatMul& matmul, Operands inputs, const Operand& result) {
    Operand a = inputs[op::matmul_data];
    Operand b = inputs[op::matmul_weight];
    const int64_t depth = a.shape()[-1];
    const int64_t columns = b.shape()[-1];
    Shape batch = batch_shape(result.shape());
    if (batch_shape(b.shape()).numel() == 1) {  // one tall product makes better use of B than many short ones
        const Shape tall{result.shape().numel() / columns, depth};
        if (!a.layout.reshaped(tall)) a = contiguous(planner, a);
        a.layout = a.layout.reshaped(tall).value();
        b.layout = b.layout.reshaped({depth, columns}).value();
        batch = {};
    }
    a = with_contiguous_rows(planner, a);
    const int64_t rows = a.shape()[-2];
    const Operand bias = contiguous(planner, inputs[op::matmul_bias]);
    const Operand residual = contiguous(planner, inputs[op::matmul_residual]);
    const Steps b_steps{b.layout.strides[-2], b.layout.strides[-1]};
    if (const DType kept = batch.empty() ? narrowest_dtype(planner, b) : b.dtype; kept != b.dtype)
        return plan_with_half_weights(planner, matmul.activation, {a, b, bias, residual}, kept, result);
    if (batch.empty() && suits_strassen(planner, b, rows, depth, columns)) {
        const auto pack = [=](const Gemm<float>& gemm, const float* weight, Range part, float* panel) {
            gemm.pack(weight + part.begin * b_steps.column, b_steps, depth, part.size(), panel);
        };
        return plan_strassen(planner, {rows, depth, columns, matmul.activation, a, b, bias, residual, result, pack,
                                       a.layout.strides[-2]});
    }

    const Gemm<T> gemm(depth, columns);
    const bool is_packed = planner.is_constant(b);
    if (is_packed) b = pack_matrices(planner, gemm, b);
    // Enough rows to pay for fetching or packing B, and few enough for their part of C to stay in cache.
    const int64_t most_rows = is_packed ? 384 : 768;
    const GemmTasks tasks({batch.numel(), rows, columns, depth, gemm.panel_width(), most_rows},
                          planner.options().threads);
    const Scratch scratch(planner, result.dtype, is_packed ? 0 : gemm.block_elements(), tasks.count());

    launch(planner, op::MatMul::name, {a, b, bias, residual}, {result, scratch.operand},
           [=, a_batch = batch_layout(a.layout, batch), b_batch = batch_layout(b.layout, batch),
            a_stride = a.layout.strides[-2], lane_stride = scratch.stride,
            epilogue = epilogue_for<T>(matmul.activation)](Arguments arguments) {
               const auto b_of = [&](const GemmTasks::Task& task) {
                   const int64_t column = task.columns.begin;
                   return arguments.at<const T>(op::matmul_weight) + b_batch.offset_of(task.batch) +
                          (is_packed ? gemm.packed_elements(column) : column * b_steps.column);
               };
               tasks.run([&](const GemmTasks::Task& task, const GemmTasks::Task& next, int lane) {
                   const int64_t corner = (task.batch * rows + task.rows.begin) * columns + task.columns.begin;
                   gemm.multiply(GemmOperands<T>{
                       .rows = task.rows.size(),
                       .columns = task.columns.size(),
                       .a = arguments.at<const T>(op::matmul_data) + a_batch.offset_of(task.batch) +
                            task.rows.begin * a_stride,
                       .a_stride = a_stride,
                       .b = b_of(task),
                       .c = arguments.at<T>(matmul_result) + corner,
                       .c_stride = columns,
                       .epilogue = with_operands(epilogue, arguments).shifted(task.columns.begin, corner),
                       .panels = is_packed ? nullptr : arguments.at<T>(matmul_scratch) + lane * lane_stride,
                       .b_steps = b_steps,
                       .next_b = b_of(next)});
               });
           });
}

/// A few rows times a matrix with contiguous columns: packing that matrix would take longer than the product.
bool suits_dot_products(const Request& request) {
    const Operand& b = request.inputs[op::matmul_weight];
    return request.result.shape.numel() <= 4 * b.shape()[-1] && batch_shape(b.shape()).numel() == 1 &&
           b.shape()[-2] > 0 && b.layout.strides[-2] == 1 && !request.planner.is_constant(b);
}

template <class T>
void plan_dot_products(Planner& planner, const op::MatMul& matmul, Operands inputs, const Operand& result) {
    const Operand a = contiguous(planner, inputs[op::matmul_data]);
    const Operand& b = inputs[op::matmul_weight];
    const Operand bias = contiguous(planner, inputs[op::matmul_bias]);
    const Operand residual = contiguous(planner, inputs[op::matmul_residual]);
    const int64_t depth = b.shape()[-2];
    const int64_t columns = b.shape()[-1];
    const int64_t rows = result.shape().numel() / columns;
    const Split split(ceil_div(columns, 4), 4 * depth, planner.options().threads);
    launch(planner, op::MatMul::name, {a, b, bias, residual}, {result},
           [=, stride = b.layout.strides[-1], kernels = row_kernels<T>(),
            plain = epilogue_for<T>(matmul.activation)](Arguments arguments) {
               const Epilogue<T> epilogue = with_operands(plain, arguments);
               split.run([&](Range groups, int) {
                   for (int64_t first = 4 * groups.begin; first < 4 * groups.end; first += 4) {
                       const int64_t count = std::min<int64_t>(4, columns - first);
                       std::array<const T*, 4> others;
                       for (int64_t i = 0; i < 4; ++i)
                           others[i] =
                               arguments.at<const T>(op::matmul_weight) + (first + std::min(i, count - 1)) * stride;
                       for (int64_t row = 0; row < rows; ++row) {
                           const auto sums =
                               kernels.dot_four(arguments.at<const T>(op::matmul_data) + row * depth, others, depth);
                           const int64_t at = row * columns + first;
                           epilogue.shifted(first, at).finish(sums.data(), arguments.at<T>(matmul_result) + at, count);
                       }
                   }
               });
           });
}

/// Integers wrap alike whether signed or not. They get no epilogue from the passes.
template <class T>
void plan_integer_matmul(const Request& request, const Operand& a, const Operand& b, const Operand& result) {
    const Shape batch = batch_shape(result.shape());
    const int64_t rows = a.shape()[-2];
    const int64_t depth = a.shape()[-1];
    const int64_t columns = b.shape()[-1];
    const Split split(batch.numel() * rows, depth * columns, request.threads());
    launch(request.planner, op::MatMul::name, {a, b}, {result},
           [=, a_batch = batch_layout(a.layout, batch), b_batch = batch_layout(b.layout, batch)](Arguments arguments) {
               split.run([&](Range range, int) {
                   for (int64_t row = range.begin; row < range.end; ++row) {
                       const T* left = arguments.at<const T>(0) + a_batch.offset_of(row / rows) + row % rows * depth;
                       const T* right = arguments.at<const T>(1) + b_batch.offset_of(row / rows);
                       T* sums = arguments.at<T>(2) + row * columns;
                       std::fill_n(sums, columns, T{0});
                       for (int64_t k = 0; k < depth; ++k, right += columns) {
                           const auto factor = left[k] + 0U;  // at least unsigned, so that the product cannot overflow
                           for (int64_t i = 0; i < columns; ++i) sums[i] += static_cast<T>(factor * right[i]);
                       }
                   }
               });
           });
}

}  // namespace

Operand plan(const Request& request, const op::MatMul& matmul) {
    const Operand result = request.allocate_result();
    const Operand& a = request.inputs[op::matmul_data];
    const Operand& b = request.inputs[op::matmul_weight];
    if (is_float(result.dtype)) {
        visit_float(result.dtype, [&]<class T>(T) {
            const auto plan_matmul = suits_dot_products(request) ? plan_dot_products<T> : plan_float_matmul<T>;
            plan_matmul(request.planner, matmul, request.inputs, result);
        });
    } else {
        visit_bits(result.dtype, [&]<class T>(T) {
            plan_integer_matmul<T>(request, contiguous(request.planner, a), contiguous(request.planner, b), result);
        });
    }
    return result;
}

}  // namespace muster::cpu
