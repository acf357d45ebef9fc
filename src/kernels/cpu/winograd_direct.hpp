#pragma once

#include <span>

#include "kernels/cpu/gemm.hpp"
#include "kernels/cpu/winograd_tiling.hpp"

namespace muster::cpu {

/// The direct sum, for the tiles and output channels that do not suit Winograd's algorithm.
class DirectTiles {
public:
    DirectTiles(const Tiling& tiling, int64_t output_channels, int64_t result_stride)
        : tiling_(tiling),
          output_channels_(output_channels),
          result_stride_(result_stride),
          depth_(9 * tiling.geometry.channels),
          gemm_(depth_, output_channels) {}

    int64_t scratch_elements() const { return most_pixels * (depth_ + output_channels_); }

    /// Writes some columns of these tiles, starting at a panel's first. The weights begin with their taps.
    void run(Arguments arguments, const Epilogue<float>& epilogue, std::span<const int64_t> tiles, Range columns,
             float* memory) const;

private:
    /// At a time: enough to pay for fetching the weights.
    static constexpr int64_t most_pixels = 8 * tile_rows;

    Tiling tiling_;
    int64_t output_channels_;
    int64_t result_stride_;
    int64_t depth_;
    Gemm<float> gemm_;
};

}  // namespace muster::cpu
