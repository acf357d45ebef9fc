#include "kernels/cpu/simd/strassen.hpp"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/strassen.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {
namespace {

using V = Vec<float>;
constexpr int64_t step = lanes<float>;
constexpr int64_t width = panel_width<float>;

/// The power of two at or below the size of x; infinite for infinities and NaN, and 0 for subnormal numbers.
HWY_INLINE V magnitude(V x) { return hn::And(x, splat(INFINITY)); }

HWY_INLINE V finite_magnitude(V x) {
    return hn::IfThenZeroElse(hn::Eq(magnitude(x), splat(INFINITY)), hn::Min(magnitude(x), splat(0x1p126F)));
}

/// Of a power of two below 2^127: its exponent, negated.
HWY_INLINE V reciprocal_or_zero(V x) {
    const Tag<std::int32_t> bits;
    const auto negated = hn::Set(bits, 254 << 23) - hn::BitCast(bits, x);
    return hn::IfThenZeroElse(hn::Eq(x, splat(0.F)), hn::BitCast(Tag<float>(), negated));
}

HWY_INLINE float largest_lane(V x) { return hn::GetLane(hn::MaxOfLanes(Tag<float>(), x)); }

void measure_columns(const PanelPairs& panels, int64_t panel, float* sizes) {
    const float* weights = panels.first + panel * panels.panel_elements();
    V largest[tile_vectors];
    for (V& each : largest) each = splat(0.F);
    for (int64_t row = 0; row < 2 * panels.half_depth; ++row, weights += width) {
        for (int i = 0; i < tile_vectors; ++i)
            largest[i] = hn::Max(largest[i], finite_magnitude(load(weights + i * step)));
    }
    for (int i = 0; i < tile_vectors; ++i) store(largest[i], sizes + panel * width + i * step);
}

void measure_rows(const PanelPairs& panels, const float* column_sizes, Range rows, float* factors) {
    constexpr int64_t stretch = 64;  // rows, of which each panel gives a page or so in one piece
    for (int64_t first = rows.begin; first < rows.end; first += stretch) {
        const int64_t count = std::min(stretch, rows.end - first);
        V sums[stretch];
        V largest[stretch];
        for (int64_t row = 0; row < count; ++row) sums[row] = largest[row] = splat(0.F);
        for (int64_t panel = 0; panel < 2 * panels.count; ++panel) {
            const float* weights = panels.first + panel * panels.panel_elements() + first * width;
            V inverses[tile_vectors];
            for (int i = 0; i < tile_vectors; ++i)
                inverses[i] = reciprocal_or_zero(load(column_sizes + panel * width + i * step));
            for (int64_t row = 0; row < count; ++row, weights += width) {
                for (int i = 0; i < tile_vectors; ++i) {
                    const V size = finite_magnitude(load(weights + i * step));
                    sums[row] = hn::MulAdd(size, inverses[i], sums[row]);
                    largest[row] = hn::Max(largest[row], size);
                }
            }
        }
        for (int64_t row = 0; row < count; ++row) {
            const float mean = std::max(sum_of(sums[row]) / static_cast<float>(2 * panels.count * width), 0x1p-126F);
            factors[first + row] = largest_lane(largest[row]) > 0 ? hn::GetLane(magnitude(splat(mean))) : 0;
        }
    }
}

/// Divides a vector of columns by the rows' factors, and returns their scales.
HWY_INLINE V divide_rows(float* columns, const PanelPairs& panels, const float* factors) {
    V largest = splat(0.F);
    for (int64_t row = 0; row < 2 * panels.half_depth; ++row, columns += width) {
        const V weights = load(columns) * reciprocal_or_zero(splat(factors[row]));
        largest = hn::Max(largest, finite_magnitude(weights));
        store(weights, columns);
    }
    return largest;
}

void prepare_pair(const PanelPairs& panels, int64_t pair, const float* factors, float* column_scales) {
    const int64_t quarter = panels.half_depth * width;
    for (int64_t side = 0; side < 2; ++side) {
        for (int64_t column = 0; column < width; column += step) {
            float* upper = panels.first + (2 * pair + side) * panels.panel_elements() + column;
            const V scales = divide_rows(upper, panels, factors);
            store(scales, column_scales + (2 * pair + side) * width + column);
            const V inverse = reciprocal_or_zero(scales);
            float* kept = side == 0 ? upper : upper + quarter;
            float* reduced = side == 0 ? upper + quarter : upper;
            for (int64_t at = 0; at < quarter; at += width) {
                const V subtracted = load(kept + at) * inverse;
                store(subtracted, kept + at);
                store(load(reduced + at) * inverse - subtracted, reduced + at);
            }
        }
    }
}

/// A row of A, read as scaled. One that is absent or not finite reads as zeros, so that it cannot spoil its neighbour,
/// and in the second case has a scale of NaN.
class ScaledRow {
public:
    HWY_INLINE ScaledRow(const RowsToSplit& job, int index) : row_(job.rows[index]), factors_(job.factors) {
        V largest[2] = {splat(0.F), splat(0.F)};
        const int64_t depth = row_ != nullptr ? job.depth : 0;
        int64_t k = 0;
        for (; k + 2 * step <= depth; k += 2 * step) {
            largest[0] = hn::Max(largest[0], magnitude(weighted(k, step)));
            largest[1] = hn::Max(largest[1], magnitude(weighted(k + step, step)));
        }
        for (; k < depth; k += step) largest[0] = hn::Max(largest[0], magnitude(weighted(k, depth - k)));
        const float scale = largest_lane(hn::Max(largest[0], largest[1]));
        job.scales[index] = std::isinf(scale) ? NAN : scale;
        const bool is_usable = scale > 0 && !std::isinf(scale);
        inverse_ = splat(is_usable ? 1 / scale : 0);
        if (!is_usable) row_ = job.zeros;
    }

    HWY_INLINE V at(int64_t k, int64_t count) const { return weighted(k, count) * inverse_; }

private:
    HWY_INLINE V weighted(int64_t k, int64_t count) const { return load(row_ + k, count) * load(factors_ + k); }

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

void split_two(const RowsToSplit& job) {
    const ScaledRow upper(job, 0);
    const ScaledRow lower(job, 1);
    float* operands = job.operands;
    const int64_t stride = job.operand_stride;
    for_both_halves(job.depth, [=](int64_t k, int64_t count, int64_t other, int64_t other_count) HWY_ATTR {
        const V a11 = upper.at(k, count);
        const V a12 = upper.at(other, other_count);
        const V a21 = lower.at(k, count);
        const V a22 = lower.at(other, other_count);
        const V all[] = {a11 + a22, a21 + a22, a11, a22, a11 + a12, a21 - a11, a12 - a22};
#pragma GCC unroll 7
        for (int i = 0; i < 7; ++i) store(all[i], operands + i * stride + k);
    });
}

void split_one(const RowsToSplit& job) {
    const ScaledRow row(job, 0);
    float* operands = job.operands;
    const int64_t stride = job.operand_stride;
    for_both_halves(job.depth, [=](int64_t k, int64_t count, int64_t other, int64_t other_count) HWY_ATTR {
        const V a1 = row.at(k, count);
        const V a2 = row.at(other, other_count);
        store(a1, operands + k, count);
        store(a1 + a2, operands + stride + k, count);
        store(a2, operands + 2 * stride + k, count);
    });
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
    return {measure_columns, measure_rows, prepare_pair, split_two, join_two, split_one, join_one};
}

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace muster::cpu {

HWY_EXPORT(find_strassen);

StrassenKernels strassen_kernels() { return HWY_DYNAMIC_DISPATCH(find_strassen)(); }

}  // namespace muster::cpu
#endif
