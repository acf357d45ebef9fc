#pragma once

#include "kernels/cpu/strassen.hpp"

namespace muster::cpu {

/// Where things are in the prepared weights: the pairs of panels, the columns' scales, the rows' factors, zeros, and
/// for each panel 1 if it needs the plain product. Such a panel is not scaled.
struct StrassenFormat {
    StrassenFormat(const Layer& layer, int64_t panel_width)
        : width(panel_width), half_depth(ceil_div(layer.depth, 2)), pairs(ceil_div(layer.columns, 2 * width)) {}

    int64_t quarter() const { return half_depth * width; }
    int64_t column_scales() const { return pairs * 4 * quarter(); }
    int64_t factors() const { return column_scales() + pairs * 2 * width; }
    int64_t zeros() const { return factors() + 2 * half_depth; }
    int64_t plain_flags() const { return zeros() + 2 * half_depth + cache_line_floats; }
    int64_t elements() const { return plain_flags() + 2 * pairs; }

    int64_t width;
    int64_t half_depth;
    int64_t pairs;
};

Operand prepare_strassen_weights(Planner& planner, const Layer& layer, const Gemm<float>& gemm);

}  // namespace muster::cpu
