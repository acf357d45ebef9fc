#pragma once

#include <array>

#include "kernels/cpu/strassen.hpp"

namespace muster::cpu {

/// Where things are in the prepared weights: the pairs of panels, the columns' scales, the rows' factors, zeros, for
/// each panel 1 if it needs the plain product, and the columns' biases for crossed products. A panel that needs the
/// plain product is not scaled.
struct StrassenFormat {
    StrassenFormat(const Layer& layer, const Gemm<float>& gemm)
        : width(gemm.panel_width()),
          half_depth(ceil_div(layer.depth, 2)),
          pairs(ceil_div(layer.columns, 2 * width)),
          has_biases(gemm.can_cross()) {}

    int64_t quarter() const { return half_depth * width; }
    int64_t column_scales() const { return pairs * 4 * quarter(); }
    int64_t factors() const { return column_scales() + pairs * 2 * width; }
    int64_t zeros() const { return factors() + 2 * half_depth; }
    int64_t plain_flags() const { return zeros() + 2 * half_depth + cache_line_floats; }

    /// The products are the seven of Strassen, and then those with the first and the second panel of each pair.
    int64_t biases(int64_t product) const {
        return round_up(plain_flags() + 2 * pairs, cache_line_floats) + product * pairs * width;
    }

    int64_t elements() const { return biases(has_biases ? 9 : 0); }

    int64_t width;
    int64_t half_depth;
    int64_t pairs;
    bool has_biases;
};

/// The right operand of one of Strassen's products: x + sign * y, in quarters of a pair of panels.
struct QuarterSum {
    enum Quarter { b11, b21, b12, b22 } x;
    int sign;
    Quarter y;
};

/// For M1 to M7.
inline constexpr auto quarter_sums = [] {
    using enum QuarterSum::Quarter;
    return std::array<QuarterSum, 7>{
        {{b11, +1, b22}, {b11, 0, b11}, {b12, -1, b22}, {b21, -1, b11}, {b22, 0, b22}, {b11, +1, b12}, {b21, +1, b22}}};
}();

Operand prepare_strassen_weights(Planner& planner, const Layer& layer, const Gemm<float>& gemm);

}  // namespace muster::cpu
