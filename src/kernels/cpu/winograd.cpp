// 3 x 3 convolution by Winograd's algorithm: F(4 x 4) needs a quarter of the multiplications, F(2 x 2) four ninths.
//
// Each output of a tile takes on rounding errors from all of the tile's inputs. So a tile whose pixels are of very
// uneven sizes, or not finite, gets the direct sum instead, and so do weights that simd/weight_profile.hpp finds unfit.

#include "kernels/cpu/simd/winograd.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/cpu/winograd_direct.hpp"
#include "kernels/cpu/winograd_weights.hpp"

namespace muster::cpu {
namespace {

/// In the widest layers, transformed weights would be most of a network's memory. Only their taps are kept, and
/// transformed in every run, unless the transformed images are of a like size: that is, for a quarter as many tiles as
/// channels.
bool transforms_late(const Convolution& conv, const Tiling& tiling) {
    constexpr int64_t modest_elements = 4 << 20;
    return conv.geometry.channels * conv.output_channels() >= modest_elements / tiling.points() &&
           4 * tiling.count() < conv.output_channels();
}

/// Takes a task's tiles through all three stages, so that the transformed data never leaves the cache.
class TiledConvolution {
public:
    TiledConvolution(const Convolution& conv, const Gemm<float>& gemm, const Tiling& tiling,
                     const WinogradFormat& format, int64_t most_tiles)
        : gemm_(gemm),
          tiling_(tiling),
          format_(format),
          direct_(tiling, conv.output_channels(), conv.result_stride()),
          is_late_(!format.has_points),
          result_stride_(conv.result_stride()),
          input_stride_(round_up(conv.geometry.channels, cache_line_floats)),
          input_points_(in_odd_lines(most_tiles * input_stride_)),
          block_columns_(is_late_ ? gemm.panel_width() : round_up(32, gemm.panel_width())),
          late_depth_((most_tiles > 2 * tile_rows ? 4096 : 1024) / gemm.panel_width()),
          weight_points_(is_late_ ? in_odd_lines(late_depth_ * gemm.panel_width()) : 0),
          product_points_(in_odd_lines(most_tiles * block_columns_)),
          epilogue_(epilogue_for<float>(conv.activation)) {}

    int64_t scratch_elements() const {
        return std::max(tiling_.points() * (input_points_ + product_points_ + weight_points_),
                        direct_.scratch_elements());
    }

    void run(Arguments arguments, const GemmTasks::Task& task, int64_t next_column, float* memory) const {
        const Epilogue<float> epilogue = with_operands(epilogue_, arguments);
        const std::vector<Range> unfit = unfit_columns(arguments, task.columns);
        if (unfit.empty() || unfit.front().size() < task.columns.size()) {
            const std::vector<int64_t> uneven = transform_inputs(arguments, task.rows, memory);
            if (std::ssize(uneven) < task.rows.size()) multiply(arguments, task, next_column, memory);
            direct_.run(arguments, epilogue, uneven, task.columns, memory);
        }
        for (const Range columns : unfit) {
            std::vector<int64_t> tiles(task.rows.size());
            std::iota(tiles.begin(), tiles.end(), task.rows.begin);
            direct_.run(arguments, epilogue, tiles, columns, memory);
        }
    }

private:
    /// The runs of these columns whose weights need the direct sum.
    std::vector<Range> unfit_columns(Arguments arguments, Range columns) const {
        const float* flags = arguments.at<const float>(op::matmul_weight) + format_.direct_flags();
        std::vector<Range> runs;
        for (int64_t column = columns.begin; column < columns.end; column += format_.width) {
            if (flags[column / format_.width] == 0) continue;
            if (runs.empty() || runs.back().end != column) runs.push_back({column, column});
            runs.back().end = std::min(column + format_.width, columns.end);
        }
        return runs;
    }

    /// Returns the tiles that need the direct sum.
    std::vector<int64_t> transform_inputs(Arguments arguments, Range tiles, float* inputs) const {
        const float* channel_weights = arguments.at<const float>(op::matmul_weight) + format_.channel_weights();
        std::vector<int64_t> uneven;
        for (int64_t index = tiles.begin; index < tiles.end; ++index, inputs += input_stride_) {
            const auto tile = tiling_.input(arguments.at<const float>(op::matmul_data), index);
            kernels_.transform_input(tile, inputs, input_points_);
            if (!kernels_.is_even(tile, channel_weights)) uneven.push_back(index);
        }
        return uneven;
    }

    void multiply(Arguments arguments, const GemmTasks::Task& task, int64_t next_column, float* memory) const {
        const float* inputs = memory;
        float* products = memory + tiling_.points() * input_points_;
        const int64_t column_weights = tiling_.geometry.channels * (is_late_ ? 9 : tiling_.points());
        const auto weights_of = [&](int64_t column) {
            return arguments.at<const float>(op::matmul_weight) + (is_late_ ? 0 : format_.points()) +
                   column * column_weights;
        };
        for (int64_t column = task.columns.begin; column < task.columns.end; column += block_columns_) {
            const int64_t columns = std::min(block_columns_, task.columns.end - column);
            const float* next = weights_of(column + columns < task.columns.end ? column + columns : next_column);
            const GemmBlock<float> block{.rows = task.rows.size(),
                                         .columns = columns,
                                         .a = inputs,
                                         .a_stride = input_stride_,
                                         .c = products,
                                         .c_stride = block_columns_};
            if (is_late_) {
                multiply_by_taps(block, weights_of(column), next, products + tiling_.points() * product_points_);
            } else {
                multiply_by_points(block, weights_of(column), next);
            }
            const Epilogue<float> epilogue = with_operands(epilogue_, arguments).shifted(column, column);
            for (int64_t i = 0; i < task.rows.size(); ++i) {
                auto tile =
                    tiling_.output(arguments.at<float>(matmul_result) + column, task.rows.begin + i, result_stride_);
                tile.channels = columns;
                kernels_.transform_output(products + i * block_columns_, product_points_, tile, epilogue);
            }
        }
    }

    /// `block` is for the first point.
    void multiply_point(GemmBlock<float> block, int64_t point, const float* weights, const float* next) const {
        block.a += point * input_points_;
        block.b = weights;
        block.c += point * product_points_;
        block.next_b = reinterpret_cast<std::uintptr_t>(next);
        gemm_.multiply(block);
    }

    void multiply_by_points(GemmBlock<float> block, const float* weights, const float* next_block) const {
        block.depth = tiling_.geometry.channels;
        const int64_t point_weights = block.depth * gemm_.panel_width();
        block.panel_stride = tiling_.points() * point_weights;
        for (int64_t point = 0; point < tiling_.points(); ++point, weights += point_weights) {
            multiply_point(block, point, weights, point + 1 < tiling_.points() ? weights + point_weights : next_block);
        }
    }

    void multiply_by_taps(GemmBlock<float> block, const float* taps, const float* next_block, float* points) const {
        const int64_t width = gemm_.panel_width();
        for (int64_t left = tiling_.geometry.channels; left > 0; left -= block.depth) {
            block.depth = std::min(late_depth_, left);
            kernels_.transform_weights(taps, block.depth, width, points, weight_points_);
            taps += block.depth * 9 * width;
            // Each product fetches its share of the next taps.
            const float* next = left > block.depth ? taps : next_block;
            block.next_b_spread = tiling_.points() / 9;
            for (int64_t point = 0; point < tiling_.points(); ++point) {
                multiply_point(block, point, points + point * weight_points_,
                               next + point * 9 * block.depth / tiling_.points() * width);
            }
            block.a += block.depth;
            block.accumulates = true;
        }
    }

    Gemm<float> gemm_;
    Tiling tiling_;
    WinogradFormat format_;
    DirectTiles direct_;
    WinogradKernels kernels_ = winograd_kernels(tiling_.size);
    bool is_late_;
    int64_t result_stride_;
    int64_t input_stride_;
    int64_t input_points_;
    int64_t block_columns_;
    int64_t late_depth_;
    int64_t weight_points_;
    int64_t product_points_;
    Epilogue<float> epilogue_;
};

/// A rough time, in multiply-adds, for a tile size or for the direct product (0).
double estimate(const Convolution& conv, int64_t size) {
    const Geometry& geometry = conv.geometry;
    const auto inputs = static_cast<double>(geometry.channels);
    const auto outputs = static_cast<double>(conv.output_channels());
    // Fetching a weight from main memory takes about as long as a dozen multiply-adds, or two dozen with the widest
    // vectors, and overlaps with them.
    const double fetch = gemm_kernel<float>().lanes < 16 ? 12 : 24;
    if (size == 0) {
        const auto rows = static_cast<double>(geometry.rows() * geometry.output[2]);
        return 9 * inputs * (outputs * std::max(rows, fetch) + 4 * rows);
    }
    const Tiling tiling(geometry, size);
    const auto points = static_cast<double>(tiling.points());
    const auto rows = static_cast<double>(tiling.count());
    const double transform = size == 2 ? 3 : 10;  // for each point of a weight
    const double per_weight = transforms_late(conv, tiling)           ? points * (rows + transform)
                              : conv.planner.is_constant(conv.weight) ? points * std::max(rows, fetch)
                                                                      : points * (rows + fetch + transform);
    return inputs * outputs * per_weight + 12 * points * rows * (inputs + outputs);
}

}  // namespace

int64_t choose_winograd_tile(const Convolution& conv) {
    const auto is_plain_three = [](const op::WindowAxis& axis) {
        // With more padding, the check of a tile would not tell each output's inputs apart.
        return axis.size == 3 && axis.stride == 1 && axis.dilation == 1 && std::max(axis.pad_begin, axis.pad_end) <= 1;
    };
    if (conv.planner.options().precision == Precision::strict || conv.result.dtype != DType::f32 || conv.groups != 1 ||
        conv.image.layout.rank() != 4 || !is_plain_three(conv.geometry.window[1]) ||
        !is_plain_three(conv.geometry.window[2])) {
        return 0;
    }
    // A larger tile takes more memory for weights and rounds more, so it must win clearly.
    int64_t best = 0;
    for (const int64_t size : {2, 4}) {
        if (estimate(conv, size) < 0.85 * estimate(conv, best)) best = size;
    }
    return best;
}

void plan_winograd(const Convolution& conv, int64_t tile) {
    const Tiling tiling(conv.geometry, tile);
    const int64_t channels = conv.geometry.channels;
    const Gemm<float> gemm(channels, conv.output_channels());
    const bool is_late = transforms_late(conv, tiling);
    const WinogradFormat format{gemm.panel_width(), ceil_div(conv.output_channels(), gemm.panel_width()), channels,
                                tile, !is_late};
    const Operand weights = prepare_winograd_weights(conv, gemm, format);

    // Enough tiles to pay for fetching the weights, and beyond that as many as stay in the second-level cache.
    const int64_t fitting =
        second_level_cache_bytes() / 2 / (tiling.points() * (channels + 32) * int64_t{sizeof(float)});
    const int64_t most_tiles = std::max<int64_t>(fitting, is_late ? 11 * tile_rows : 6 * tile_rows);
    const GemmTasks tasks(
        {1, tiling.count(), conv.output_channels(), tiling.points() * channels, gemm.panel_width(), most_tiles, true},
        conv.threads());
    const TiledConvolution tiled(conv, gemm, tiling, format, tasks.most_rows());
    const Scratch scratch(conv.planner, DType::f32, tiled.scratch_elements(), tasks.count());
    launch(conv.planner, is_late ? "winograd_from_taps" : "winograd", {conv.image, weights, conv.bias, conv.residual},
           {conv.result, scratch.operand}, [tiled, tasks, stride = scratch.stride](Arguments arguments) {
               tasks.run([&](const GemmTasks::Task& task, const GemmTasks::Task& next, int lane) {
                   tiled.run(arguments, task, next.columns.begin, arguments.at<float>(matmul_scratch) + lane * stride);
               });
           });
}

}  // namespace muster::cpu
