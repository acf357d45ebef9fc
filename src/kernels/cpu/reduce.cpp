#include <algorithm>

#include "base/elements.hpp"
#include "kernels/cpu/planning.hpp"
#include "kernels/cpu/simd/rows.hpp"
#include "ops/scalar.hpp"

namespace muster::cpu {
namespace {

using op::Function;

template <class T>
using RowReducer = void (*)(Function combine, const T* x, int64_t rows, int64_t row_stride, int64_t columns, T* result);

template <class T, bool IsBool>
void reduce_integers(Function combine, const T* x, int64_t rows, int64_t row_stride, int64_t columns, T* result) {
    const auto reduce = [&]<Function function>(T identity) {
        std::fill_n(result, columns, identity);
        const auto take = [](T total, T value) {
            return op::evaluate<T>(function, total, IsBool ? T{value != 0} : value, 0, 0);
        };
        if (row_stride == 1) {
            for (int64_t row = 0; row < rows; ++row) identity = take(identity, x[row]);
            *result = identity;
            return;
        }
        for (int64_t row = 0; row < rows; ++row) {
            for (int64_t i = 0; i < columns; ++i) result[i] = take(result[i], x[row * row_stride + i]);
        }
    };
    switch (combine) {
        case Function::add: return reduce.template operator()<Function::add>(0);
        case Function::mul: return reduce.template operator()<Function::mul>(1);
        case Function::min:
            return reduce.template operator()<Function::min>(IsBool ? 1 : std::numeric_limits<T>::max());
        default: return reduce.template operator()<Function::max>(std::numeric_limits<T>::lowest());
    }
}

/// Shortens the middle axis of a dense [outer, size, inner] by combining runs of it. Doing long axes in stages spreads
/// even a single sum over the threads, bounds the rounding error, and gives the same result for any number of threads.
template <class T>
Operand reduce_stage(Planner& planner, const Operand& input, Function combine, RowReducer<T> reduce, double divisor) {
    const int64_t outer = input.shape()[0];
    const int64_t size = input.shape()[1];
    const int64_t inner = input.shape()[2];
    const int64_t run = inner == 1 ? 16 << 10 : 256;
    const int64_t runs = std::max<int64_t>(ceil_div(size, run), 1);
    constexpr int64_t most_columns = 1024;  // the partial results stay in the first-level cache
    const int64_t blocks = ceil_div(inner, most_columns);
    if (runs > 1) divisor = 1;

    const Operand result = planner.allocate(input.dtype, Layout::contiguous({outer, runs, inner}));
    const Split split(outer * runs * blocks, std::min(size, run) * std::min(inner, most_columns),
                      planner.options().threads);
    if constexpr (std::is_floating_point_v<T>) {
        // A call for each would take as long as its sum, as in the global pooling of small planes.
        if (combine == Function::add && inner == 1 && size >= 16 && size <= 128) {
            launch(planner, op::Reduce::name, {input}, {result}, [=, kernels = row_kernels<T>()](Arguments arguments) {
                split.run([&](Range rows, int) {
                    kernels.sum_short_rows(arguments.at<const T>(0) + rows.begin * size, rows.size(), size,
                                           static_cast<T>(divisor), arguments.at<T>(1) + rows.begin);
                });
            });
            return result;
        }
    }
    launch(planner, op::Reduce::name, {input}, {result}, [=](Arguments arguments) {
        split.run([&](Range range, int) {
            int64_t block = range.begin % blocks;
            int64_t part = range.begin / blocks % runs;
            int64_t outer_index = range.begin / blocks / runs;
            for (int64_t left = range.size(); left > 0; --left) {
                const int64_t column = block * most_columns;
                const int64_t columns = std::min(inner - column, most_columns);
                const T* x =
                    arguments.at<const T>(0) + (size == 0 ? 0 : (outer_index * size + part * run) * inner + column);
                T* results = arguments.at<T>(1) + (outer_index * runs + part) * inner + column;
                reduce(combine, x, std::min(size - part * run, run), inner, columns, results);
                if (++block == blocks) block = 0;
                if (block == 0 && ++part == runs) part = 0;
                if (block == 0 && part == 0) ++outer_index;
                if constexpr (std::is_floating_point_v<T>) {
                    for (int64_t i = 0; i < columns && divisor != 1; ++i) results[i] /= static_cast<T>(divisor);
                }
            }
        });
    });
    return result;
}

template <class T>
Operand plan_reduce(const Request& request, const op::Reduce& reduce, RowReducer<T> reducer) {
    const Shape order = request.inputs[0].layout.order();
    Operand current = in_order(request.planner, request.inputs[0], order);
    Shape sizes = current.layout.permuted(order).shape;
    const auto is_reduced = [&](int i) { return std::ranges::count(reduce.axes, order[i]) > 0; };

    // Axes that are neighbours in memory are reduced together, the innermost group first.
    for (int end = sizes.rank(); end > 0; --end) {
        int begin = end;
        while (begin > 0 && (is_reduced(begin - 1) || (begin < end && sizes[begin - 1] == 1))) --begin;
        if (begin == end) continue;
        const Shape around{sizes.sub(0, begin).numel(), sizes.sub(begin, end).numel(),
                           sizes.sub(end, sizes.rank()).numel()};
        const double divisor = reduce.mean ? static_cast<double>(around[1]) : 1;
        current.layout = {around, Layout::contiguous(around).strides, current.layout.offset};
        do {
            current = reduce_stage(request.planner, current, reduce.combine, reducer, divisor);
        } while (current.shape()[1] > 1);
        std::fill(sizes.begin() + begin, sizes.begin() + end, 1);
        end = begin + 1;
    }
    return current.viewed_as(Layout::in_order(request.result.shape, order));
}

}  // namespace

Operand plan(const Request& request, const op::Reduce& reduce) {
    return visit_dtype(request.result.dtype, [&]<class T>(T) {
        if constexpr (std::is_integral_v<T>) {
            return plan_reduce<T>(request, reduce, reduce_integers<T, false>);
        } else if constexpr (std::is_same_v<T, Bool>) {
            return plan_reduce<std::uint8_t>(request, reduce, reduce_integers<std::uint8_t, true>);
        } else {
            using Float = std::conditional_t<std::is_same_v<T, double>, double, float>;
            return plan_reduce<Float>(request, reduce, row_kernels<Float>().reduce);
        }
    });
}

}  // namespace muster::cpu
