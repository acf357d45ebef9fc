#pragma once

#include <algorithm>
#include <limits>

#include "kernels/cpu/simd/functions.hpp"

namespace muster::cpu {

/// What happens to sums on their way to memory. The clamp is done in registers; any other activation follows as a
/// loop, while the results are still in the first-level cache.
template <class T>
struct Epilogue {
    const T* bias = nullptr;      ///< per column or channel
    const T* residual = nullptr;  ///< laid out like the output
    T low = -std::numeric_limits<T>::infinity();
    T high = std::numeric_limits<T>::infinity();
    Loop activation = nullptr;
    op::Formula formula;

    /// For a part of the output that starts at this column, and this many elements in.
    Epilogue shifted(int64_t column, int64_t elements) const {
        Epilogue result = *this;
        if (bias != nullptr) result.bias += column;
        if (residual != nullptr) result.residual += elements;
        return result;
    }

    bool clamps() const { return low != Epilogue().low || high != Epilogue().high; }

    /// All of it, for a few sums of one row that are not in vectors.
    void finish(const T* sums, T* results, int64_t count) const {
        for (int64_t i = 0; i < count; ++i) {
            const T sum = sums[i] + (bias != nullptr ? bias[i] : 0) + (residual != nullptr ? residual[i] : 0);
            results[i] = std::min(std::max(sum, low), high);
        }
        activate(results, count);
    }

    void activate(T* values, int64_t count) const {
        const void* argument = values;
        if (activation != nullptr) activation(&argument, values, count, formula);
    }

    void activate(T* values, int64_t rows, int64_t stride, int64_t columns) const {
        if (activation == nullptr) return;
        if (stride == columns) return activate(values, rows * columns);
        for (int64_t row = 0; row < rows; ++row) activate(values + row * stride, columns);
    }
};

}  // namespace muster::cpu
