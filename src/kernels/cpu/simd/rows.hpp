#pragma once

#include <array>
#include <span>

#include "base/integers.hpp"
#include "kernels/cpu/simd/epilogue.hpp"
#include "ops/function.hpp"

namespace muster::cpu {

/// A softmax that has seen only the first part of its row.
template <class T>
struct RunningSoftmax {
    T largest;
    T sum;
};

template <class T>
struct Moments {
    T mean;
    T squares;  ///< the sum of the squared deviations from it
};

template <class T>
struct WeightedRow {
    const T* values;
    T weight;
};

/// The most columns of one call to column_softmax.
inline constexpr int64_t softmax_columns = 256;

/// Functions of one contiguous row of at least one element. A result may be its own input.
template <class T>
struct RowKernels {
    void (*softmax)(const T* x, T* result, int64_t count, bool log);

    /// The softmax of each column of a matrix. The result has the same stride.
    void (*column_softmax)(const T* x, T* result, int64_t rows, int64_t stride, int64_t columns);

    /// Weight and bias may be null.
    void (*normalize)(const T* x, const T* weight, const T* bias, T* result, int64_t count, T epsilon, bool centre);

    Moments<T> (*moments)(const T* x, int64_t count);

    /// The same for each column of a dense matrix.
    void (*column_moments)(const T* x, int64_t rows, int64_t columns, T* means, T* squares);

    /// (x - mean) * scale, and then the epilogue without its activation. The first has one mean, scale and bias for
    /// all elements, and the second one for each.
    using Standardize = void (*)(const T* x, int64_t count, const T* mean, const T* scale, const Epilogue<T>& epilogue,
                                 T* result);
    Standardize standardize;
    Standardize standardize_each;

    /// Turns the next scores, once scaled and added to their mask (which may be null), into weights relative to the
    /// largest score so far. Returns the factor by which earlier weights shrink.
    T (*extend_softmax)(T* scores, const T* mask, int64_t count, T scale, RunningSoftmax<T>& state);

    void (*scale)(T* x, int64_t count, T factor);

    /// Clears the elements whose flag is 0.
    void (*keep)(T* x, const std::uint8_t* flags, int64_t count);

    /// The dot products of x with four other rows.
    std::array<T, 4> (*dot_four)(const T* x, const std::array<const T*, 4>& others, int64_t count);

    /// The weighted sum of any number of rows.
    void (*blend)(std::span<const WeightedRow<T>> rows, T* result, int64_t count);

    /// Combines, by add, mul, min or max, the rows of a matrix into one; or its elements, if its stride is 1.
    void (*reduce)(op::Function combine, const T* x, int64_t rows, int64_t row_stride, int64_t columns, T* result);

    /// The sum of each row of a dense matrix, divided. A row has at least 16 elements, which fill any vector.
    void (*sum_short_rows)(const T* x, int64_t rows, int64_t length, T divisor, T* result);
};

/// For float and double.
template <class T>
RowKernels<T> row_kernels();

}  // namespace muster::cpu
