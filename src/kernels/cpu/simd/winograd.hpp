#pragma once

#include "kernels/cpu/simd/epilogue.hpp"

namespace muster::cpu {

/// Part of a tile of channels-last pixels. The rows and columns outside the ranges are padding.
template <class T>
struct PixelTile {
    T* image;
    int64_t corner;  ///< the offset of the tile's first pixel, which may lie outside the image
    int64_t row_stride;
    int64_t pixel_stride;
    Range rows;
    Range columns;
    int64_t channels;
};

/// The transforms of Winograd's F(m x m, 3 x 3). They turn a convolution into (m + 2)^2 independent products, one for
/// each "point". In the transformed domain `point_stride` leads from one point to the next, and there must be room to
/// round the channels up to a whole vector.
struct WinogradKernels {
    /// From [channels, 9, width] to [channels, width] for each point. The width is a multiple of the vector length.
    void (*transform_weights)(const float* taps, int64_t channels, int64_t width, float* points, int64_t point_stride);
    void (*transform_input)(const PixelTile<const float>& tile, float* points, int64_t point_stride);

    /// Whether the pixels are finite and of a like size, so that none can spoil an output that does not see it. Each
    /// channel's squares count by its weight.
    bool (*is_even)(const PixelTile<const float>& tile, const float* channel_weights);

    /// The epilogue is for the image, not for the tile.
    void (*transform_output)(const float* points, int64_t point_stride, const PixelTile<float>& tile,
                             const Epilogue<float>& epilogue);
};

/// For m of 2 or 4.
WinogradKernels winograd_kernels(int64_t m);

}  // namespace muster::cpu
