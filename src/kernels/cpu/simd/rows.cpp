#include "kernels/cpu/simd/rows.hpp"

#include <algorithm>
#include <limits>

#include "kernels/cpu/simd/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/rows.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/maths-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {
namespace {

using op::Function;

template <class T>
constexpr T infinity = std::numeric_limits<T>::infinity();

/// Calls visit(start, count) for each vector of a row. The count is a constant for all but the last.
template <class T, class Visit>
HWY_INLINE void for_each_vector(int64_t count, const Visit& visit) {
    int64_t i = 0;
    for (; i + lanes<T> <= count; i += lanes<T>) visit(i, lanes<T>);
    if (i < count) visit(i, count - i);
}

/// Adds up term(start, count) over a row. Four sums hide the adder's latency; moving them into a double now and then
/// keeps long rows accurate.
template <class T, class Term>
HWY_INLINE T sum_over(int64_t count, const Term& term) {
    constexpr int64_t step = lanes<T>;
    constexpr int64_t stretch = 256 * step;
    double total = 0;
    for (int64_t first = 0; first < count; first += stretch) {
        const int64_t end = std::min(first + stretch, count);
        Vec<T> a = splat(T{0}), b = a, c = a, d = a;
        int64_t i = first;
        for (; i + 4 * step <= end; i += 4 * step) {
            a = a + term(i, step);
            b = b + term(i + step, step);
            c = c + term(i + 2 * step, step);
            d = d + term(i + 3 * step, step);
        }
        for (; i < end; i += step) a = a + term(i, end - i);
        total += sum_of((a + b) + (c + d));
    }
    return static_cast<T>(total);
}

/// The largest of term(start, count) over a row. It may miss a NaN, which shows in the exponentials anyway.
template <class T, class Term>
HWY_INLINE T largest_over(int64_t count, const Term& term) {
    Vec<T> a = splat(-infinity<T>), b = a;
    int64_t i = 0;
    for (; i + 2 * lanes<T> <= count; i += 2 * lanes<T>) {
        a = hn::Max(a, term(i, lanes<T>));
        b = hn::Max(b, term(i + lanes<T>, lanes<T>));
    }
    for (; i < count; i += lanes<T>) {
        const auto exists = hn::FirstN(Tag<T>(), static_cast<size_t>(count - i));
        a = hn::IfThenElse(exists, hn::Max(a, term(i, count - i)), a);
    }
    return hn::GetLane(hn::MaxOfLanes(Tag<T>(), hn::Max(a, b)));
}

/// The sum of exp(x - shift), whose terms go to `terms` if that is not null.
template <class T>
HWY_INLINE T sum_exponentials(const T* x, T* terms, int64_t count, T shift) {
    return sum_over<T>(count, [=](int64_t i, int64_t n) HWY_ATTR {
        const Vec<T> term = exp_of_negative(load(x + i, n, -infinity<T>) - splat(shift));
        if (terms != nullptr) store(term, terms + i, n);
        return term;
    });
}

/// Where the largest element stands nearly alone, adding its 1 would round the others away, so it is left out.
template <class T>
HWY_INLINE T log_sum_exponentials(const T* x, int64_t count, T largest) {
    const T sum = sum_exponentials<T>(x, nullptr, count, largest);
    // It is 0 for a row of minus infinity where Highway emulates vectors: their largest lane is never below T's lowest.
    if (sum == 0 || !(sum < T{1.0625})) return std::log(sum);
    return std::log1p(sum_over<T>(count, [=](int64_t i, int64_t n) HWY_ATTR {
        const Vec<T> below = load(x + i, n, -infinity<T>) - splat(largest);
        return hn::IfThenZeroElse(hn::Eq(below, splat(T{0})), exp_of_negative(below));
    }));
}

template <class T>
void scale(T* x, int64_t count, T factor) {
    for_each_vector<T>(count, [=](int64_t i, int64_t n) HWY_ATTR { store(load(x + i, n) * splat(factor), x + i, n); });
}

template <class T>
void keep(T* HWY_RESTRICT x, const std::uint8_t* HWY_RESTRICT flags, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
        const T element = x[i];
        x[i] = flags[i] != 0 ? element : 0;
    }
}

template <class T>
void softmax(const T* x, T* result, int64_t count, bool log) {
    const T largest = largest_over<T>(count, [=](int64_t i, int64_t n) HWY_ATTR { return load(x + i, n); });
    if (!log) return scale(result, count, 1 / sum_exponentials(x, result, count, largest));
    const T log_sum = log_sum_exponentials(x, count, largest);
    for_each_vector<T>(count, [=](int64_t i, int64_t n)
                                  HWY_ATTR { store(load(x + i, n) - splat(largest) - splat(log_sum), result + i, n); });
}

template <class T>
void column_softmax(const T* x, T* result, int64_t rows, int64_t stride, int64_t columns) {
    T largest[softmax_columns];
    T sums[softmax_columns]{};
    std::fill_n(largest, softmax_columns, -infinity<T>);
    const auto for_each = [=](const auto& visit) HWY_ATTR {
        for (int64_t row = 0; row < rows; ++row)
            for_each_vector<T>(columns, [&](int64_t i, int64_t n) HWY_ATTR { visit(row * stride + i, i, n); });
    };
    for_each([&](int64_t at, int64_t i, int64_t n)
                 HWY_ATTR { store(hn::Max(load(largest + i), load(x + at, n)), largest + i); });
    for_each([&](int64_t at, int64_t i, int64_t n) HWY_ATTR {
        const Vec<T> term = exp_of_negative(load(x + at, n) - load(largest + i));
        store(term, result + at, n);
        store(load(sums + i) + term, sums + i);
    });
    for (int64_t i = 0; i < columns; ++i) sums[i] = 1 / sums[i];
    for_each([&](int64_t at, int64_t i, int64_t n)
                 HWY_ATTR { store(load(result + at, n) * load(sums + i), result + at, n); });
}

template <class T>
T extend_softmax(T* scores, const T* mask, int64_t count, T factor, RunningSoftmax<T>& state) {
    const auto scaled = [=](int64_t i, int64_t n) HWY_ATTR {
        const Vec<T> score =
            hn::MulAdd(load(scores + i, n), splat(factor), mask != nullptr ? load(mask + i, n) : splat(T{0}));
        store(score, scores + i, n);
        return score;
    };
    const T largest = std::max(state.largest, largest_over<T>(count, scaled));
    const T shift = largest == -infinity<T> ? 0 : largest;  // while all is masked, the weights are 0 and not NaN
    const T shrink = state.largest == -infinity<T> ? 0 : std::exp(state.largest - shift);
    state = {largest, state.sum * shrink + sum_exponentials(scores, scores, count, shift)};
    return shrink;
}

template <class T, bool Centre = true>
Moments<T> moments(const T* x, int64_t count) {
    const auto element = [=](int64_t i, int64_t n) HWY_ATTR { return load(x + i, n); };
    const T mean = Centre ? sum_over<T>(count, element) / static_cast<T>(count) : 0;
    return {mean, sum_over<T>(count, [=](int64_t i, int64_t n) HWY_ATTR {
                const Vec<T> deviation = load(x + i, n, mean) - splat(mean);
                return deviation * deviation;
            })};
}

template <class T>
void column_moments(const T* HWY_RESTRICT x, int64_t rows, int64_t columns, T* HWY_RESTRICT means,
                    T* HWY_RESTRICT squares) {
    std::fill_n(means, columns, T{0});
    std::fill_n(squares, columns, T{0});
    // Sums of differences from the first row stay small, and are exact for a column that is constant.
    for (int64_t row = 1; row < rows; ++row) {
        for (int64_t i = 0; i < columns; ++i) means[i] += x[row * columns + i] - x[i];
    }
    for (int64_t i = 0; i < columns; ++i) means[i] = x[i] + means[i] / static_cast<T>(rows);
    for (const T* row = x; row < x + rows * columns; row += columns) {
        for (int64_t i = 0; i < columns; ++i) squares[i] += (row[i] - means[i]) * (row[i] - means[i]);
    }
}

template <class T, bool Each>
void standardize(const T* x, int64_t count, const T* mean, const T* scale, const Epilogue<T>& epilogue, T* result) {
    const T* bias = epilogue.bias;
    const T* residual = epilogue.residual;
    const T low = epilogue.low, high = epilogue.high;
    for_each_vector<T>(count, [=](int64_t i, int64_t n) HWY_ATTR {
        const auto operand = [=](const T* values) HWY_ATTR { return Each ? load(values + i, n) : splat(*values); };
        Vec<T> value = (load(x + i, n) - operand(mean)) * operand(scale);
        if (bias != nullptr) value = value + operand(bias);
        if (residual != nullptr) value = value + load(residual + i, n);
        store(clamp(value, splat(low), splat(high)), result + i, n);
    });
}

template <class T>
void normalize(const T* x, const T* weight, const T* bias, T* result, int64_t count, T epsilon, bool centre) {
    const Moments<T> row = centre ? moments(x, count) : moments<T, false>(x, count);
    const T mean = row.mean;
    const T factor = 1 / std::sqrt(row.squares / static_cast<T>(count) + epsilon);
    for_each_vector<T>(count, [=](int64_t i, int64_t n) HWY_ATTR {
        Vec<T> value = (load(x + i, n) - splat(mean)) * splat(factor);
        if (weight != nullptr) value = value * load(weight + i, n);
        if (bias != nullptr) value = value + load(bias + i, n);
        store(value, result + i, n);
    });
}

template <class T>
std::array<T, 4> dot_four(const T* x, const std::array<const T*, 4>& others, int64_t count) {
    Vec<T> sums[4];
    for (Vec<T>& sum : sums) sum = splat(T{0});
    for_each_vector<T>(count, [&](int64_t i, int64_t n) HWY_ATTR {
        const Vec<T> factor = load(x + i, n);
        for (int row = 0; row < 4; ++row) sums[row] = hn::MulAdd(factor, load(others[row] + i, n), sums[row]);
    });
    return {sum_of(sums[0]), sum_of(sums[1]), sum_of(sums[2]), sum_of(sums[3])};
}

template <class T>
void blend(std::span<const WeightedRow<T>> rows, T* result, int64_t count) {
    constexpr int64_t block = 8 * lanes<T>;  // eight sums hide the latency of two multipliers
    const int64_t whole = count / block * block;
    for (int64_t i = 0; i < whole; i += block) {
        Vec<T> sums[8];
        for (Vec<T>& sum : sums) sum = splat(T{0});
        for (const auto& [values, weight] : rows) {
#pragma GCC unroll 8
            for (int k = 0; k < 8; ++k) sums[k] = hn::MulAdd(load(values + i + k * lanes<T>), splat(weight), sums[k]);
        }
#pragma GCC unroll 8
        for (int k = 0; k < 8; ++k) store(sums[k], result + i + k * lanes<T>);
    }
    for_each_vector<T>(count - whole, [=](int64_t i, int64_t n) HWY_ATTR {
        Vec<T> sum = splat(T{0});
        for (const auto& [values, weight] : rows) sum = hn::MulAdd(load(values + whole + i, n), splat(weight), sum);
        store(sum, result + whole + i, n);
    });
}

template <Function combine, class V>
HWY_INLINE V combined(V a, V b) {
    return combine == Function::add   ? a + b
           : combine == Function::mul ? a * b
           : combine == Function::min ? min_or_nan(a, b)
                                      : max_or_nan(a, b);
}

template <Function combine, class V>
HWY_INLINE auto combined_lanes(V vector) {
    if constexpr (hn::MaxLanes(hn::DFromV<V>()) == 1) {
        return hn::GetLane(vector);
    } else {
        const hn::Half<hn::DFromV<V>> half;
        return combined_lanes<combine>(combined<combine>(LowerHalf(half, vector), UpperHalf(half, vector)));
    }
}

template <Function combine, class T>
void reduce_by(const T* x, int64_t rows, int64_t row_stride, int64_t columns, T* result, T identity) {
    if (row_stride > 1) {
        std::fill_n(result, columns, identity);
        for (const T* row = x; rows > 0; --rows, row += rows > 0 ? row_stride : 0) {
            for_each_vector<T>(columns, [=](int64_t i, int64_t n) HWY_ATTR {
                store(combined<combine>(load(result + i, n), load(row + i, n)), result + i, n);
            });
        }
    } else if constexpr (combine == Function::add) {
        *result = sum_over<T>(rows, [=](int64_t i, int64_t n) HWY_ATTR { return load(x + i, n); });
    } else {
        Vec<T> a = splat(identity), b = a, c = a, d = a;
        int64_t i = 0;
        for (; i + 4 * lanes<T> <= rows; i += 4 * lanes<T>) {
            a = combined<combine>(a, load(x + i));
            b = combined<combine>(b, load(x + i + lanes<T>));
            c = combined<combine>(c, load(x + i + 2 * lanes<T>));
            d = combined<combine>(d, load(x + i + 3 * lanes<T>));
        }
        for (; i < rows; i += lanes<T>) a = combined<combine>(a, load(x + i, rows - i, identity));
        *result = combined_lanes<combine>(combined<combine>(combined<combine>(a, b), combined<combine>(c, d)));
    }
}

/// The last vector overlaps the one before, and those lanes are cleared.
template <class T>
void sum_short_rows(const T* x, int64_t rows, int64_t length, T divisor, T* result) {
    const int64_t whole = (length - 1) / lanes<T> * lanes<T>;
    const auto is_repeated = hn::FirstN(Tag<T>(), static_cast<size_t>(whole + lanes<T> - length));
    for (int64_t row = 0; row < rows; ++row, x += length) {
        Vec<T> sum = hn::IfThenZeroElse(is_repeated, load(x + length - lanes<T>));
        for (int64_t i = 0; i < whole; i += lanes<T>) sum = sum + load(x + i);
        result[row] = sum_of(sum) / divisor;
    }
}

template <class T>
void reduce(Function combine, const T* x, int64_t rows, int64_t row_stride, int64_t columns, T* result) {
    switch (combine) {
        case Function::add: return reduce_by<Function::add>(x, rows, row_stride, columns, result, T{0});
        case Function::mul: return reduce_by<Function::mul>(x, rows, row_stride, columns, result, T{1});
        case Function::min: return reduce_by<Function::min>(x, rows, row_stride, columns, result, infinity<T>);
        default: return reduce_by<Function::max>(x, rows, row_stride, columns, result, -infinity<T>);
    }
}

template <class T>
constexpr RowKernels<T> kernels{softmax<T>,
                                column_softmax<T>,
                                normalize<T>,
                                moments<T>,
                                column_moments<T>,
                                standardize<T, false>,
                                standardize<T, true>,
                                extend_softmax<T>,
                                scale<T>,
                                keep<T>,
                                dot_four<T>,
                                blend<T>,
                                reduce<T>,
                                sum_short_rows<T>};

}  // namespace

RowKernels<float> row_kernels_f32() { return kernels<float>; }
RowKernels<double> row_kernels_f64() { return kernels<double>; }

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace muster::cpu {
MUSTER_DISPATCH_FLOATS(RowKernels, row_kernels)
}  // namespace muster::cpu
#endif
