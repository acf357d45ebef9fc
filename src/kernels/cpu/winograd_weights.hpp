#pragma once

#include "kernels/cpu/conv.hpp"

namespace muster::cpu {

/// Where things are in the weights of a convolution by Winograd's algorithm. In this order:
///
/// - the taps as they came, [panels, channels, 9, width], which the direct sum needs;
/// - the points, [panels, points, channels, width], unless every run transforms the taps itself;
/// - for each input channel, the square of its weights' rough size;
/// - for each panel, 1 if it needs the direct sum.
struct WinogradFormat {
    int64_t width;
    int64_t panels;
    int64_t channels;
    int64_t tile;
    bool has_points;

    int64_t panel_taps() const { return channels * 9 * width; }
    int64_t panel_points() const { return has_points ? (tile + 2) * (tile + 2) * channels * width : 0; }

    int64_t points() const { return round_up(panels * panel_taps(), cache_line_floats); }
    int64_t channel_weights() const { return points() + panels * panel_points(); }
    int64_t direct_flags() const { return channel_weights() + channels; }
    int64_t elements() const { return direct_flags() + panels; }
};

Operand prepare_winograd_weights(const Convolution& conv, const Gemm<float>& gemm, const WinogradFormat& format);

}  // namespace muster::cpu
