#include "kernels/cpu/simd/strassen.hpp"

#include <cmath>

#include "kernels/cpu/simd/weight_profile.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/strassen.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/magnitudes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {
namespace {

using V = Vec<float>;
constexpr int64_t step = lanes<float>;
constexpr int64_t width = panel_width<float>;

/// Rounding errors go by the scale of a row or column. Outliers that raise it this far above the other elements cost
/// the sums that they have no part in four of their 24 bits.
constexpr float most_spread = 8;

/// The nearest power of two. Normalised rows lie midway between two steps of it, so they all get the same one.
HWY_INLINE V power_near_root(V square) { return magnitude(hn::Sqrt(square + square)); }

bool scale_panel(float* panel, int64_t depth, const float* factors, float* column_scales) {
    const auto divided = [=](int64_t row, int64_t column) HWY_ATTR {
        return load(panel + row * width + column) * reciprocal_or_zero(splat(factors[row]));
    };
    for (int64_t column = 0; column < width; column += step) {
        V largest = splat(0.F);
        V total = splat(0.F);
        for (int64_t row = 0; row < depth; ++row) {
            largest = hn::Max(largest, finite_magnitude(divided(row, column)));
            total = total + hn::Abs(divided(row, column));
        }

        // Of a trained column's weights, a tenth as many lie this far below their mean.
        const V least = total * splat(0x1p-8F / static_cast<float>(depth));
        const V inverse = reciprocal_or_zero(largest);
        V tiny = splat(0.F);
        V squares = splat(0.F);
        for (int64_t row = 0; row < depth; ++row) {
            const V share = divided(row, column) * inverse;
            squares = hn::MulAdd(share, share, squares);
            if (factors[row] != 0)
                tiny = tiny + hn::IfThenElseZero(hn::Lt(hn::Abs(divided(row, column)), least), splat(1.F));
        }
        if (largest_lane(tiny) * bulk_share >= static_cast<float>(depth)) return false;
        const V share_of_one = splat(1 / static_cast<float>(depth));
        const V mean_square = squares * share_of_one;
        const V mean = total * inverse * share_of_one;
        if (largest_lane(hn::Sqrt(mean_square) - mean * splat(most_spread)) > 0) return false;
        const V scale = power_near_root(mean_square) * largest;
        const V least_invertible = hn::Min(largest, splat(0x1p-126F));
        store(hn::Max(scale, least_invertible), column_scales + column);
    }
    for (int64_t row = 0; row < depth; ++row) {
        for (int64_t column = 0; column < width; column += step)
            store(divided(row, column) * reciprocal_or_zero(load(column_scales + column)),
                  panel + row * width + column);
    }
    return true;
}

void restore_panel(const float* panel, int64_t depth, const float* factors, const float* column_scales,
                   float* restored) {
    for (int64_t row = 0; row < depth; ++row) {
        for (int64_t column = 0; column < width; column += step, panel += step, restored += step)
            store(load(panel) * load(column_scales + column) * splat(factors[row]), restored);
    }
}

void find_biases(const float* x, float sign, const float* y, int64_t depth, float* biases) {
    V sums[tile_vectors];
    std::fill_n(sums, tile_vectors, splat(0.F));
    const auto at = [=](int64_t index) HWY_ATTR { return hn::MulAdd(load(y + index), splat(sign), load(x + index)); };
    for (int64_t row = 2; row + 1 < depth; row += 4) {
        for (int i = 0; i < tile_vectors; ++i)
            sums[i] = hn::NegMulAdd(at(row * width + i * step), at((row + 1) * width + i * step), sums[i]);
    }
    for (int i = 0; i < tile_vectors; ++i) store(sums[i], biases + i * step);
}

/// The bias of a row for a crossed product, from its vectors in turn. They are zero past its end.
class RowBias {
public:
    HWY_INLINE RowBias() : sums_(splat(0.F)), previous_(sums_) {}

#if HWY_TARGET == HWY_SCALAR
    HWY_INLINE void add(V element, int64_t k) {
        if (k % 4 == 3) sums_ = hn::NegMulAdd(previous_, element, sums_);
        previous_ = element;
    }

    HWY_INLINE float total() const { return sum_of(sums_); }
#else
    HWY_INLINE void add(V elements, int64_t /*k*/) {
        sums_ = hn::NegMulAdd(elements, hn::Shuffle2301(elements), sums_);
    }

    /// Of every four lanes, the last two both hold what is wanted.
    HWY_INLINE float total() const { return sum_of(hn::InterleaveUpper(Tag<float>(), sums_, splat(0.F))) / 2; }
#endif

private:
    V sums_;
    [[maybe_unused]] V previous_;
};

/// A row of A, read as scaled. One that is absent or needs the plain product reads as zeros, so that it cannot spoil
/// its neighbour.
class ScaledRow {
public:
    HWY_INLINE ScaledRow(const RowsToSplit& job, int index, bool is_mixed)
        : row_(job.rows[index]), factors_(job.factors) {
        V squares[2] = {splat(0.F), splat(0.F)};
        const auto add_square = [](V& sum, V element) HWY_ATTR { sum = hn::MulAdd(element, element, sum); };
        const int64_t depth = row_ != nullptr ? job.depth : 0;
        int64_t k = 0;
        for (; k + 2 * step <= depth; k += 2 * step) {
            add_square(squares[0], weighted(k, step));
            add_square(squares[1], weighted(k + step, step));
        }
        for (; k < depth; k += step) add_square(squares[0], weighted(k, depth - k));
        const float mean_square = sum_of(squares[0] + squares[1]) / static_cast<float>(job.depth);
        const float scale = hn::GetLane(power_near_root(splat(mean_square)));
        const bool is_moderate = scale >= 1 / moderate_magnitude && scale <= moderate_magnitude;
        const bool is_usable = is_moderate && !(is_mixed && has_outliers(depth, scale));
        const bool is_zero = scale == 0 && !has_above(depth, 0, 1);  // the squares of a tiny row are zeros too
        job.scales[index] = is_usable || is_zero ? scale : NAN;
        inverse_ = splat(is_usable ? 1 / scale : 0);
        if (!is_usable) row_ = job.zeros;
    }

    HWY_INLINE V at(int64_t k, int64_t count) const { return weighted(k, count) * inverse_; }

private:
    HWY_INLINE V weighted(int64_t k, int64_t count) const { return load(row_ + k, count) * load(factors_ + k); }

    HWY_INLINE bool has_outliers(int64_t depth, float scale) const {
        return !has_above(depth, scale / most_spread, ceil_div(depth, bulk_share));
    }

    /// Whether at least `count` elements are larger than `size`.
    HWY_INLINE bool has_above(int64_t depth, float size, int64_t count) const {
        const V least = splat(size);
        int64_t missing = count;
        for (int64_t k = 0; k < depth && missing > 0; k += step) {
            missing -=
                static_cast<int64_t>(hn::CountTrue(Tag<float>(), hn::Gt(hn::Abs(weighted(k, depth - k)), least)));
        }
        return missing <= 0;
    }

    const float* row_;
    const float* factors_;
    V inverse_;
};

/// Calls visit(k, count in the first half, k in the second half, count there) for each vector of half the depth.
template <class Visit>
HWY_INLINE void for_both_halves(int64_t depth, const Visit& visit) {
    const int64_t half = ceil_div(depth, 2);
    int64_t k = 0;
    for (; half + k + step <= depth; k += step) visit(k, step, half + k, step);
    for (; k < half; k += step) visit(k, half - k, half + k, depth - half - k);
}

template <bool Crossed>
HWY_INLINE void split_rows(const RowsToSplit& job) {
    const ScaledRow upper(job, 0, true);
    const ScaledRow lower(job, 1, true);
    float* operands = job.operands;
    const int64_t stride = job.operand_stride;
    RowBias biases[7];
    for_both_halves(job.depth, [=, &biases](int64_t k, int64_t count, int64_t other, int64_t other_count) HWY_ATTR {
        const V a11 = upper.at(k, count);
        const V a12 = upper.at(other, other_count);
        const V a21 = lower.at(k, count);
        const V a22 = lower.at(other, other_count);
        const V all[] = {a11 + a22, a21 + a22, a11, a22, a11 + a12, a21 - a11, a12 - a22};
#pragma GCC unroll 7
        for (int i = 0; i < 7; ++i) {
            store(all[i], operands + i * stride + k);
            if (Crossed) biases[i].add(all[i], k);
        }
    });
#pragma GCC unroll 7
    for (int i = 0; Crossed && i < 7; ++i) job.biases[i * job.bias_stride] = biases[i].total();
}

void split_two(const RowsToSplit& job) { job.biases != nullptr ? split_rows<true>(job) : split_rows<false>(job); }

void split_one(const RowsToSplit& job) {
    const ScaledRow row(job, 0, job.biases != nullptr);
    RowBias bias;
    for (int64_t k = 0; k < job.depth; k += step) {
        const V scaled = row.at(k, job.depth - k);
        store(scaled, job.operands + k);
        if (job.biases != nullptr) bias.add(scaled, k);
    }
    if (job.biases != nullptr) *job.biases = bias.total();
}

/// `combine(product, write)` makes the result's quarters of product(i), and gives each to write(row, side, sums).
/// `Whole` lines have every row and column of the quarters.
template <int Rows, bool Whole, class Combine>
HWY_INLINE void join_lines(const RowsToJoin job, Range lines, const Epilogue<float> epilogue, const Combine& combine) {
    const V low = splat(epilogue.low);
    const V high = splat(epilogue.high);
    for (int64_t line = lines.begin; line < lines.end; ++line) {
        const int64_t rows = Whole ? Rows : std::min<int64_t>(Rows, job.rows - line * Rows);
        const V row_scales[] = {splat(job.row_scales[2 * line]), splat(job.row_scales[2 * line + rows - 1])};
        const float* products = job.products + line * job.line_stride;
        for (int64_t pair = 0; pair < job.columns; pair += 2 * width) {
            for (int64_t first = pair; first < pair + width; first += step, products += step) {
                const auto write = [&](int row, int side, V sums) HWY_ATTR {
                    const int64_t column = first + side * width;
                    const int64_t count = Whole ? step : job.columns - column;
                    if (row >= rows || count <= 0) return;
                    const int64_t at = (line * Rows + row) * job.result_stride + column;
                    const V bias = epilogue.bias != nullptr ? load(epilogue.bias + column, count) : splat(0.F);
                    V value = hn::MulAdd(sums * load(job.column_scales + column), row_scales[row], bias);
                    // The rows to come lie too far apart for the processor to foresee them.
                    const int64_t ahead = at + 8 * job.result_stride;
                    if (epilogue.residual != nullptr) {
                        prefetch(epilogue.residual, ahead);
                        value = value + load(epilogue.residual + at, count);
                    }
                    prefetch(job.result, ahead);
                    store(clamp(value, low, high), job.result + at, count);
                };
                combine([&](int i) HWY_ATTR { return load(products + i * job.product_stride); }, write);
            }
        }
    }
}

template <int Rows, class Combine>
HWY_INLINE void join(const RowsToJoin& job, const Epilogue<float>& epilogue, const Combine& combine) {
    const int64_t whole = job.columns % (2 * width) == 0 ? job.rows / Rows : 0;
    join_lines<Rows, true>(job, {0, whole}, epilogue, combine);
    join_lines<Rows, false>(job, {whole, ceil_div(job.rows, Rows)}, epilogue, combine);
    epilogue.activate(job.result, job.rows, job.result_stride, job.columns);
}

void join_two(const RowsToJoin& job, const Epilogue<float>& epilogue) {
    join<2>(job, epilogue, [](const auto& product, const auto& write) HWY_ATTR {
        const V m1 = product(0), m2 = product(1), m3 = product(2), m4 = product(3), m5 = product(4);
        const V m6 = product(5), m7 = product(6);
        write(0, 0, (m1 + m7) + (m4 - m5));
        write(0, 1, m3 + m5);
        write(1, 0, m2 + m4);
        write(1, 1, (m1 + m6) + (m3 - m2));
    });
}

void join_one(const RowsToJoin& job, const Epilogue<float>& epilogue) {
    join<1>(job, epilogue, [](const auto& product, const auto& write) HWY_ATTR {
        write(0, 0, product(0));
        write(0, 1, product(1));
    });
}

}  // namespace

StrassenKernels find_strassen() {
    return {scale_panel, restore_panel, find_biases, split_two, join_two, split_one, join_one};
}

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace muster::cpu {

HWY_EXPORT(find_strassen);

StrassenKernels strassen_kernels() { return HWY_DYNAMIC_DISPATCH(find_strassen)(); }

}  // namespace muster::cpu
#endif
