#include "kernels/cpu/winograd_direct.hpp"

#include <array>

namespace muster::cpu {
namespace {

/// The inputs of one output pixel of a tile, in the order of the taps: nine for each channel.
void gather_patch(const PixelTile<const float>& tile, int64_t top, int64_t left, float* patch) {
    for (int64_t tap = 0; tap < 9; ++tap) {
        const int64_t row = top + tap / 3;
        const int64_t column = left + tap % 3;
        const bool is_inside =
            row >= tile.rows.begin && row < tile.rows.end && column >= tile.columns.begin && column < tile.columns.end;
        const int64_t pixel = tile.corner + row * tile.row_stride + column * tile.pixel_stride;
        for (int64_t channel = 0; channel < tile.channels; ++channel)
            patch[channel * 9 + tap] = is_inside ? tile.image[pixel + channel] : 0;
    }
}

}  // namespace

void DirectTiles::run(Arguments arguments, const Epilogue<float>& epilogue, std::span<const int64_t> tiles,
                      Range columns, float* memory) const {
    float* result = arguments.at<float>(matmul_result);
    float* patches = memory;
    float* sums = memory + most_pixels * depth_;
    std::array<int64_t, most_pixels> places{};  // in the result
    for (auto next = tiles.begin(); next != tiles.end();) {
        int64_t pixels = 0;
        for (; next != tiles.end() && pixels + tiling_.size * tiling_.size <= most_pixels; ++next) {
            const auto input = tiling_.input(arguments.at<const float>(op::matmul_data), *next);
            const auto output = tiling_.output(result, *next, result_stride_);
            for (int64_t row = 0; row < output.rows.end; ++row) {
                for (int64_t column = 0; column < output.columns.end; ++column, ++pixels) {
                    gather_patch(input, row, column, patches + pixels * depth_);
                    places[pixels] =
                        output.corner + row * output.row_stride + column * output.pixel_stride + columns.begin;
                }
            }
        }
        gemm_.multiply(GemmOperands<float>{
            .rows = pixels,
            .columns = columns.size(),
            .a = patches,
            .a_stride = depth_,
            .b = arguments.at<const float>(op::matmul_weight) + gemm_.packed_elements(columns.begin),
            .c = sums,
            .c_stride = columns.size()});
        for (int64_t i = 0; i < pixels; ++i)
            epilogue.shifted(columns.begin, places[i])
                .finish(sums + i * columns.size(), result + places[i], columns.size());
    }
}

}  // namespace muster::cpu
