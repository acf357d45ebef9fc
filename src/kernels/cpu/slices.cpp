// Primitives that pick or blend whole slices along an axis.

#include <algorithm>

#include "base/elements.hpp"
#include "kernels/cpu/planning.hpp"
#include "kernels/cpu/simd/matrix_copy.hpp"
#include "kernels/cpu/simd/rows.hpp"

namespace muster::cpu {
namespace {

/// Dense data as [outer, size, inner], and a result of [outer, count, inner] in the same order of axes.
struct Slices {
    Slices(const Request& request, int axis, int64_t cost)
        : data(in_order(request.planner, request.inputs[0], request.inputs[0].layout.order())),
          indices(contiguous(request.planner, request.inputs[1])),
          result(request.allocate_result(request.inputs[0].layout.order())),
          source(data.shape(), request.inputs[0].layout.order(), axis),
          count(result.shape()[axis]),
          split(source.outer * count, source.inner * cost, request.threads()) {}

    /// Calls visit(data, result, positions) for stretches of the result, with both pointers at the same outer index.
    template <class T, class Visit>
    void run(const T* from, T* to, const Visit& visit) const {
        split.run([&](Range range, int) {
            for (int64_t outer = range.begin / count; outer * count < range.end; ++outer) {
                const int64_t first = outer * count;
                visit(from + outer * source.size * source.inner, to + first * source.inner,
                      Range{std::max<int64_t>(range.begin - first, 0), std::min(range.end - first, count)});
            }
        });
    }

    Operand data;
    Operand indices;
    Operand result;
    AroundAxis source;
    int64_t count;
    Split split;
};

template <class T>
void gather_slices(const T* from, T* to, Range positions, const int64_t* indices, AroundAxis source, MatrixCopy copy) {
    const auto [outer, size, inner] = source;
    if (inner == 1) {
        for (int64_t i = positions.begin; i < positions.end; ++i) to[i] = from[op::checked_index(indices[i], size)];
        return;
    }
    for (int64_t i = positions.begin; i < positions.end; ++i) {
        copy(from + op::checked_index(indices[i], size) * inner, {0, 1}, to + i * inner, {0, 1}, 1, inner);
    }
}

template <class T>
struct Taps {
    const int64_t* indices;
    const T* weights;
    int64_t count;
};

template <class T>
void blend_elements(const T* from, T* to, Range positions, Taps<T> taps, int64_t size) {
    for (int64_t i = positions.begin; i < positions.end; ++i) {
        T sum = 0;
        for (int64_t tap = i * taps.count; tap < (i + 1) * taps.count; ++tap) {
            if (taps.weights[tap] != 0) sum += taps.weights[tap] * from[op::checked_index(taps.indices[tap], size)];
        }
        to[i] = sum;
    }
}

template <class T>
void blend_slices(const T* from, T* to, Range positions, Taps<T> taps, AroundAxis source,
                  const RowKernels<T>& kernels) {
    std::array<WeightedRow<T>, 16> rows;
    for (int64_t i = positions.begin; i < positions.end; ++i) {
        T* result = to + i * source.inner;
        size_t used = 0;
        for (int64_t tap = i * taps.count; tap < (i + 1) * taps.count; ++tap) {
            if (taps.weights[tap] == 0) continue;
            if (used == rows.size()) {  // the sum so far becomes the first of the next rows
                kernels.blend(rows, result, source.inner);
                rows[0] = {result, 1};
                used = 1;
            }
            rows[used++] = {from + op::checked_index(taps.indices[tap], source.size) * source.inner, taps.weights[tap]};
        }
        kernels.blend({rows.data(), used}, result, source.inner);
    }
}

}  // namespace

Operand plan(const Request& request, const op::Gather& gather) {
    const Slices slices(request, gather.axis, 1);
    visit_bits(slices.data.dtype, [&]<class T>(T) {
        launch(request.planner, op::Gather::name, {slices.data, slices.indices}, {slices.result},
               [slices, copy = matrix_copy(sizeof(T))](Arguments arguments) {
                   slices.run(arguments.at<const T>(0), arguments.at<T>(2), [&](const T* from, T* to, Range positions) {
                       gather_slices(from, to, positions, arguments.at<const int64_t>(1), slices.source, copy);
                   });
               });
    });
    return slices.result;
}

Operand plan(const Request& request, const op::Resample& resample) {
    const int64_t tap_count = request.inputs[1].shape()[1];
    const Slices slices(request, resample.axis, tap_count);
    const Operand weights = contiguous(request.planner, request.inputs[2]);
    visit_float(slices.data.dtype, [&]<class T>(T) {
        launch(request.planner, op::Resample::name, {slices.data, slices.indices, weights}, {slices.result},
               [slices, tap_count, kernels = row_kernels<T>()](Arguments arguments) {
                   const Taps<T> taps{arguments.at<const int64_t>(1), arguments.at<const T>(2), tap_count};
                   slices.run(arguments.at<const T>(0), arguments.at<T>(3), [&](const T* from, T* to, Range positions) {
                       if (slices.source.inner == 1)
                           return blend_elements(from, to, positions, taps, slices.source.size);
                       blend_slices(from, to, positions, taps, slices.source, kernels);
                   });
               });
    });
    return slices.result;
}

}  // namespace muster::cpu
