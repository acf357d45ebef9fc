#pragma once

// Winograd's and Strassen's algorithms add up terms that the direct sum never has, and take them away again. What stays
// is their rounding error, so they suit only sums that are large beside it. These kernels judge the weights for that.

#include "base/integers.hpp"

namespace muster::cpu {

/// The bulk of a row or column is at least one element in so many. Elements far above the bulk are outliers.
inline constexpr int64_t bulk_share = 32;

/// Packed weights: each panel has `depth` rows of `width` columns.
struct WeightPanels {
    float* first;
    int64_t count;
    int64_t depth;
    int64_t width;

    float* operator[](int64_t panel) const { return first + panel * depth * width; }
};

struct ProfileKernels {
    /// Finds the rough sizes of one panel's columns, in their places among those of all. Returns false, and gives sizes
    /// of zero, if some column needs the direct sum: one that is not finite, has outliers, or has a single sign, from
    /// which inputs of one sign make sums whose sign users rely on.
    bool (*measure_columns)(const WeightPanels& panels, int64_t panel, float* sizes);

    /// Finds the mean sizes of a range of rows, with every column counting alike.
    void (*measure_rows)(const WeightPanels& panels, const float* column_sizes, Range rows, float* sizes);
};

ProfileKernels profile_kernels();

}  // namespace muster::cpu
