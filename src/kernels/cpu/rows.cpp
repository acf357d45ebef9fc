// Primitives that make each row of the result from one row of the input.

#include "kernels/cpu/simd/rows.hpp"

#include <algorithm>
#include <numeric>

#include "base/cancellation.hpp"
#include "base/elements.hpp"
#include "kernels/cpu/planning.hpp"
#include "ops/scalar.hpp"

namespace muster::cpu {
namespace {

/// An input and a result that are dense, with one axis innermost and the others in the order that the input had.
struct Rows {
    Rows(const Request& request, int axis, int64_t element_cost)
        : length(request.inputs[0].shape()[axis]),
          split(request.inputs[0].shape().numel() / length, length * element_cost, request.threads()) {
        Shape order = request.inputs[0].layout.order();
        std::stable_partition(order.begin(), order.end(), [&](int64_t other) { return other != axis; });
        input = in_order(request.planner, request.inputs[0], order);
        result = request.allocate_result(order);
    }

    int64_t length;
    Split split;
    Operand input;
    Operand result;
};

/// Calls body(T{}) with the type that compares like the dtype, which is not a half float.
template <class Body>
void visit_number(DType dtype, const Body& body) {
    visit_dtype(dtype, [&]<class T>(T) {
        if constexpr (std::is_arithmetic_v<T>) {
            body(T{});
        } else {
            body(std::uint8_t{});
        }
    });
}

/// Keeps the best k positions in a heap with the worst on top, so that most elements cost one comparison.
template <bool Largest, class T>
void select_best(const T* row, int64_t length, int64_t* best, int64_t k) {
    const auto beats = [](T a, T b) { return Largest ? op::ranks_above(a, b) : op::ranks_above(b, a); };
    const auto comes_first = [&](int64_t a, int64_t b) {
        return a < b ? !beats(row[b], row[a]) : beats(row[a], row[b]);
    };
    auto pop = [&, pops = 0U](int64_t size) mutable {
        if (++pops % (16 << 10) == 0) check_cancelled();  // one row is one task, and may take seconds
        std::pop_heap(best, best + size, comes_first);
    };
    std::iota(best, best + k, 0);
    std::make_heap(best, best + k, comes_first);
    T worst = row[*best];
    for (int64_t i = k; i < length; ++i) {
        if (Largest ? row[i] <= worst : row[i] >= worst) continue;
        if (!beats(row[i], worst)) continue;  // only NaN gets this far
        pop(k);
        best[k - 1] = i;
        std::push_heap(best, best + k, comes_first);
        worst = row[*best];
    }
    for (int64_t size = k; size > 1; --size) pop(size);
}

template <class T>
void accumulate(const T* x, T* result, int64_t length) {
    using Sum = std::conditional_t<std::is_floating_point_v<T>, double, T>;
    const auto add = [](Sum a, Sum b) { return op::evaluate<Sum>(op::Function::add, a, b, 0, 0); };
    Sum sum = 0;
    int64_t i = 0;
    for (; i + 2 <= length; i += 2) {  // in pairs, which halves the chain of dependent additions
        const Sum first = x[i];
        const Sum pair = add(first, x[i + 1]);
        result[i] = static_cast<T>(add(sum, first));
        sum = add(sum, pair);
        result[i + 1] = static_cast<T>(sum);
    }
    if (i < length) result[i] = static_cast<T>(add(sum, x[i]));
}

/// Over an outer axis, such as the classes of a segmentation, each lane of a vector takes a softmax of its own.
Operand plan_column_softmax(const Request& request, const Shape& order, AroundAxis matrices) {
    const Operand input = in_order(request.planner, request.inputs[0], order);
    const Operand result = request.allocate_result(order);
    const int64_t blocks = ceil_div(matrices.inner, softmax_columns);
    const Split split(matrices.outer * blocks, 4 * matrices.size * matrices.inner / blocks, request.threads());
    visit_float(result.dtype, [&]<class T>(T) {
        launch(request.planner, op::Softmax::name, {input}, {result},
               [=, kernels = row_kernels<T>()](Arguments arguments) {
                   split.run([&](Range range, int) {
                       for (int64_t block = range.begin; block < range.end; ++block) {
                           const int64_t column = block % blocks * softmax_columns;
                           const int64_t at = block / blocks * matrices.size * matrices.inner + column;
                           kernels.column_softmax(arguments.at<const T>(0) + at, arguments.at<T>(1) + at, matrices.size,
                                                  matrices.inner, std::min(softmax_columns, matrices.inner - column));
                       }
                   });
               });
    });
    return result;
}

}  // namespace

Operand plan(const Request& request, const op::Softmax& softmax) {
    const Shape order = request.inputs[0].layout.order();
    const AroundAxis matrices(request.result.shape, order, softmax.axis);
    // A longer column would leave the cache between passes, and its one running sum would lose accuracy.
    if (!softmax.log && matrices.inner >= 16 && matrices.size <= 256)
        return plan_column_softmax(request, order, matrices);

    const Rows rows(request, softmax.axis, 4);
    visit_float(request.result.dtype, [&]<class T>(T) {
        launch(request.planner, op::Softmax::name, {rows.input}, {rows.result},
               [split = rows.split, length = rows.length, log = softmax.log,
                kernels = row_kernels<T>()](Arguments arguments) {
                   split.run([&](Range range, int) {
                       for (int64_t at = range.begin * length; at < range.end * length; at += length) {
                           kernels.softmax(arguments.at<const T>(0) + at, arguments.at<T>(1) + at, length, log);
                       }
                   });
               });
    });
    return rows.result;
}

Operand plan(const Request& request, const op::LayerNorm& norm) {
    const Rows rows(request, request.result.shape.rank() - 1, 3);
    const Operand weight = contiguous(request.planner, request.inputs[1]);
    const Operand bias = contiguous(request.planner, request.inputs[2]);
    visit_float(request.result.dtype, [&]<class T>(T) {
        launch(request.planner, op::LayerNorm::name, {rows.input, weight, bias}, {rows.result},
               [split = rows.split, length = rows.length, norm, kernels = row_kernels<T>()](Arguments arguments) {
                   split.run([&](Range range, int) {
                       for (int64_t at = range.begin * length; at < range.end * length; at += length) {
                           kernels.normalize(arguments.at<const T>(0) + at, arguments.at<const T>(1),
                                             arguments.at<const T>(2), arguments.at<T>(3) + at, length,
                                             static_cast<T>(norm.epsilon), norm.centre);
                       }
                   });
               });
    });
    return rows.result;
}

Operand plan(const Request& request, const op::TopK& top_k) {
    const Rows rows(request, top_k.axis, 4);
    visit_number(rows.input.dtype, [&]<class T>(T) {
        const auto select = top_k.largest ? select_best<true, T> : select_best<false, T>;
        launch(request.planner, op::TopK::name, {rows.input}, {rows.result},
               [split = rows.split, length = rows.length, k = top_k.k, select](Arguments arguments) {
                   split.run([&](Range range, int) {
                       for (int64_t row = range.begin; row < range.end; ++row) {
                           select(arguments.at<const T>(0) + row * length, length, arguments.at<int64_t>(1) + row * k,
                                  k);
                       }
                   });
               });
    });
    return rows.result;
}

Operand plan(const Request& request, const op::CumSum& cumsum) {
    const Rows rows(request, cumsum.axis, 4);
    visit_number(request.result.dtype, [&]<class T>(T) {
        launch(request.planner, op::CumSum::name, {rows.input}, {rows.result},
               [split = rows.split, length = rows.length](Arguments arguments) {
                   split.run([&](Range range, int) {
                       for (int64_t at = range.begin * length; at < range.end * length; at += length) {
                           accumulate(arguments.at<const T>(0) + at, arguments.at<T>(1) + at, length);
                       }
                   });
               });
    });
    return rows.result;
}

}  // namespace muster::cpu
