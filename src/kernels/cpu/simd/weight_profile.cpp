#include "kernels/cpu/simd/weight_profile.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/weight_profile.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/magnitudes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {
namespace {

/// Visits the number of each vector of a row. Unrolled, so that what `visit` keeps for each stays in registers.
template <class Visit>
HWY_INLINE void across_panel(const WeightPanels& panels, const Visit& visit) {
#pragma GCC unroll 4
    for (int i = 0; i < tile_vectors; ++i) {
        if (i * lanes<float> < panels.width) visit(i);
    }
}

/// What one pass finds out about a vector of columns.
struct ColumnSummary {
    Vec<float> size;
    Vec<float> lowest;
    Vec<float> highest;

    /// GCC compiles an implicit constructor for the baseline target, which cannot make NEON's vectors.
    HWY_INLINE ColumnSummary() : size(splat(0.F)), lowest(size), highest(size) {}

    HWY_INLINE void add(Vec<float> weight) {
        size = hn::Max(size, magnitude(weight));
        lowest = hn::Min(lowest, weight);
        highest = hn::Max(highest, weight);
    }
};

HWY_INLINE bool suits_mixing(const ColumnSummary& summary, const float* columns, int64_t depth, int64_t width) {
    const Tag<float> tag;
    const Vec<float> zero = splat(0.F);
    if (largest_lane(summary.size) > moderate_magnitude) return false;
    const auto is_empty = hn::And(hn::Eq(summary.lowest, zero), hn::Eq(summary.highest, zero));
    const auto has_both_signs = hn::And(hn::Lt(summary.lowest, zero), hn::Gt(summary.highest, zero));
    if (!hn::AllTrue(tag, hn::Or(is_empty, has_both_signs))) return false;

    // An outlier this far above the bulk costs the sums that it has no part in nine of their 24 bits.
    const Vec<float> least = summary.size * splat(0x1p-9F);
    Vec<float> missing = splat(static_cast<float>(ceil_div(depth, bulk_share)));
    for (int64_t row = 0; row < depth; ++row, columns += width) {
        missing = missing - hn::IfThenElseZero(hn::Ge(hn::Abs(load(columns)), least), splat(1.F));
        if (hn::AllTrue(tag, hn::Le(missing, zero))) return true;
    }
    return depth == 0;
}

bool measure_columns(const WeightPanels& panels, int64_t panel, float* sizes) {
    const Vec<float> zero = splat(0.F);
    ColumnSummary summaries[tile_vectors];
    const float* weights = panels[panel];
    for (int64_t row = 0; row < panels.depth; ++row) {
        across_panel(panels, [&](int i) HWY_ATTR { summaries[i].add(load(weights + i * lanes<float>)); });
        weights += panels.width;
    }
    bool suits = true;
    across_panel(panels, [&](int i) HWY_ATTR {
        suits = suits && suits_mixing(summaries[i], panels[panel] + i * lanes<float>, panels.depth, panels.width);
    });
    across_panel(panels, [&](int i) HWY_ATTR {
        store(suits ? summaries[i].size : zero, sizes + panel * panels.width + i * lanes<float>);
    });
    return suits;
}

void measure_rows(const WeightPanels& panels, const float* column_sizes, Range rows, float* sizes) {
    const int64_t width = panels.width;
    constexpr int64_t stretch = 64;  // rows, of which each panel gives a page or so in one piece
    for (int64_t first = rows.begin; first < rows.end; first += stretch) {
        const int64_t count = std::min(stretch, rows.end - first);
        Vec<float> sums[stretch];
        Vec<float> largest[stretch];
        for (int64_t row = 0; row < count; ++row) sums[row] = largest[row] = splat(0.F);
        for (int64_t panel = 0; panel < panels.count; ++panel) {
            const float* weights = panels[panel] + first * width;
            Vec<float> inverses[tile_vectors];
            std::fill_n(inverses, tile_vectors, splat(0.F));
            across_panel(panels, [&](int i) HWY_ATTR {
                inverses[i] = reciprocal_or_zero(load(column_sizes + panel * width + i * lanes<float>));
            });
            for (int64_t row = 0; row < count; ++row, weights += width) {
                across_panel(panels, [&](int i) HWY_ATTR {
                    const Vec<float> size = finite_magnitude(load(weights + i * lanes<float>));
                    sums[row] = hn::MulAdd(size, inverses[i], sums[row]);
                    largest[row] = hn::Max(largest[row], size);
                });
            }
        }
        for (int64_t row = 0; row < count; ++row) {
            const float mean = std::max(sum_of(sums[row]) / static_cast<float>(panels.count * width), 0x1p-126F);
            sizes[first + row] = largest_lane(largest[row]) > 0 ? hn::GetLane(magnitude(splat(mean))) : 0;
        }
    }
}

}  // namespace

ProfileKernels find_profile() { return {measure_columns, measure_rows}; }

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace muster::cpu {

HWY_EXPORT(find_profile);

ProfileKernels profile_kernels() { return HWY_DYNAMIC_DISPATCH(find_profile)(); }

}  // namespace muster::cpu
#endif
