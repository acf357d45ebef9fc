// Quantised 3 x 3 convolution by Winograd's F(2 x 2, 3 x 3) in 16-bit integers: 16 products for 36, and still exact.

#include <algorithm>
#include <cstring>

#include "base/cancellation.hpp"
#include "base/key.hpp"
#include "kernels/cpu/quantized.hpp"

namespace muster::cpu {
namespace {

class WinogradSums {
public:
    explicit WinogradSums(const QuantizedConvolution& conv)
        : requantizing_(conv),
          geometry_(conv.geometry),
          channels_(geometry_.channels),
          data_as_(conv.data().dtype, false),
          tiles_down_(ceil_div(geometry_.output[1], 2)),
          tiles_across_(ceil_div(geometry_.output[2], 2)),
          panels_(ceil_div(conv.output_channels(), kernels_.panel_width)),
          panel_bytes_((1 + 2 * ceil_div(channels_, 4)) * 4 * kernels_.panel_width),
          threads_(conv.threads()) {
        // The transformed tiles of a task stay in the second-level cache, beside a block of the weights.
        const int64_t tiles = geometry_.batch * tiles_down_ * tiles_across_;
        const int64_t fitting =
            std::clamp<int64_t>(second_level_cache_bytes() / 2 / (16 * kernels_.row_bytes(channels_)), 16, 32);
        tile_parts_ = ceil_div(tiles, fitting);
        if (tile_parts_ > 1)
            tile_parts_ = std::min(round_up(tile_parts_, threads_), ceil_div(tiles, kernels_.tile_rows));
        column_parts_ = std::min(ceil_div(threads_, tile_parts_), ceil_div(panels_, block_panels));
        most_tiles_ = round_up(ceil_div(tiles, tile_parts_), kernels_.tile_rows);
    }

    int64_t tasks() const { return tile_parts_ * column_parts_; }
    int64_t scratch_bytes() const {
        return 16 * (matrix_bytes() + 4 * (most_tiles_ + sums_apart())) + 16 * block_columns();
    }

    Operand pack(Planner& planner, const Operand& weight) const {
        const Layout packed = Layout::contiguous({first_panel() + 16 * panels_ * panel_bytes_});
        return planner.prepare("pack_winograd_bytes", weight, packed, Key() << kernels_.panel_width, [&] {
            const Split split(panels_, 16 * panel_bytes_, threads_);
            return std::make_shared<HostKernel>([*this, split, layout = weight.layout](Arguments arguments) {
                split.run([&](Range range, int) {
                    for (int64_t panel = range.begin; panel < range.end; ++panel)
                        pack_panel(arguments.at<const std::int8_t>(0), layout, panel, arguments.at(1));
                });
            });
        });
    }

    void run(Arguments arguments, int64_t lane_bytes) const {
        const std::uint8_t zero = zero_point(arguments, op::quantized_data_zero);
        const Requantizer requantizer(requantizing_, arguments, arguments.at<const std::int32_t>(op::matmul_weight),
                                      data_as_(zero));
        const std::vector<std::uint8_t> padding(channels_ + 64, zero);
        parallel::compute_pool().for_each(tasks(), threads_, [&](int64_t task, int lane) {
            const Range tiles = part_of(geometry_.batch * tiles_down_ * tiles_across_, tile_parts_,
                                        task / column_parts_, kernels_.tile_rows);
            const Range panels = part_of(panels_, column_parts_, task % column_parts_, block_panels);
            std::byte* memory = arguments.at(quantized_scratch) + lane * lane_bytes;
            const PackedRows rows{memory, reinterpret_cast<std::int32_t*>(memory + 16 * matrix_bytes())};
            std::int32_t* products = rows.terms + 16 * most_tiles_;
            for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
                const BytePatch patch =
                    patch_of(arguments.at<const std::uint8_t>(op::matmul_data), padding.data(), tile);
                kernels_.transform_patch(patch, tile - tiles.begin, rows, matrix_bytes(), most_tiles_);
            }
            for (int64_t panel = panels.begin; panel < panels.end; panel += block_panels) {
                const int64_t count = std::min(block_panels, panels.end - panel);
                const std::byte* weights = arguments.at(op::matmul_weight) + first_panel() + 16 * panel * panel_bytes_;
                for (int64_t i = 0; i < 16; ++i) {
                    kernels_.multiply_transformed({{rows.strips + i * matrix_bytes(), rows.terms + i * most_tiles_},
                                                   tiles.size(),
                                                   channels_,
                                                   weights + i * count * panel_bytes_,
                                                   panel_bytes_,
                                                   count,
                                                   products + i * sums_apart(),
                                                   block_columns()});
                }
                finish(products, tiles, panel * kernels_.panel_width, count * kernels_.panel_width, requantizer);
                check_cancelled();
            }
        });
    }

private:
    /// The weights lie in the order of their use: by block of so many panels, then by the 16 matrices.
    static constexpr int64_t block_panels = 4;

    /// In one step of a panel, on the widest target.
    static constexpr int most_numbers = 64;

    struct Corner {
        int64_t image, y, x;
    };

    int64_t block_columns() const { return block_panels * kernels_.panel_width; }
    int64_t first_panel() const { return weight_sums_bytes(requantizing_.channels); }
    int64_t matrix_bytes() const { return 4 * in_odd_lines(most_tiles_ * kernels_.row_bytes(channels_) / 4); }
    int64_t sums_apart() const { return in_odd_lines(most_tiles_ * block_columns()); }

    Corner corner_of(int64_t tile) const {
        const int64_t row = tile / tiles_across_;
        return {row / tiles_down_, row % tiles_down_ * 2, tile % tiles_across_ * 2};
    }

    BytePatch patch_of(const std::uint8_t* data, const std::uint8_t* padding, int64_t tile) const {
        const auto [image, top, left] = corner_of(tile);
        const auto [depth, height, width] = geometry_.input;
        BytePatch patch{{}, channels_, data + geometry_.batch * height * width * channels_, data_as_.flip};
        for (int i = 0; i < 16; ++i) {
            const int64_t y = geometry_.window[1].coordinate(top, i / 4);
            const int64_t x = geometry_.window[2].coordinate(left, i % 4);
            const bool is_inside = y >= 0 && y < height && x >= 0 && x < width;
            patch.pixels[i] = is_inside ? data + ((image * height + y) * width + x) * channels_ : padding;
        }
        return patch;
    }

    void finish(std::int32_t* products, Range tiles, int64_t channel, int64_t columns,
                const Requantizer& requantizer) const {
        std::int32_t* pixels = products + 16 * sums_apart();
        const Range channels{channel, std::min(channel + columns, requantizing_.channels)};
        const auto [depth, height, width] = geometry_.output;
        Corner at = corner_of(tiles.begin);
        for (int64_t tile = 0; tile < tiles.size(); ++tile) {
            kernels_.transform_sums(products + tile * block_columns(), sums_apart(), columns, pixels);
            for (int64_t y = at.y; y < std::min(at.y + 2, height); ++y) {
                const int64_t first = (at.image * height + y) * width + at.x;
                requantizer.finish(pixels + (y - at.y) * 2 * columns, columns,
                                   {first, first + std::min<int64_t>(2, width - at.x)}, channels);
            }
            if ((at.x += 2) >= width) at = corner_of(tiles.begin + tile + 1);
        }
    }

    /// Twice the usual transform of three taps, which then has no halves. The four results are `step` apart.
    static void transform(const std::int16_t* g0, const std::int16_t* g1, const std::int16_t* g2,
                          std::int16_t (*to)[most_numbers], int step, int64_t count) {
        for (int64_t i = 0; i < count; ++i) {
            to[0][i] = static_cast<std::int16_t>(2 * g0[i]);
            to[step][i] = static_cast<std::int16_t>(g0[i] + g1[i] + g2[i]);
            to[2 * step][i] = static_cast<std::int16_t>(g0[i] - g1[i] + g2[i]);
            to[3 * step][i] = static_cast<std::int16_t>(2 * g2[i]);
        }
    }

    void pack_panel(const std::int8_t* weight, const Layout& layout, int64_t panel, std::byte* packed) const {
        const int64_t width = kernels_.panel_width;
        const int64_t block = panel / block_panels * block_panels;
        const int64_t words_apart = std::min(block_panels, panels_ - block) * panel_bytes_ / 4;
        auto* first = reinterpret_cast<std::uint32_t*>(packed + first_panel() + (15 * block + panel) * panel_bytes_);
        const int64_t columns = std::min(width, requantizing_.channels - panel * width);

        // Channels 0 and 2 of a step share a lane of one vector, and 1 and 3 one of the next.
        const int64_t numbers = 4 * width;
        std::uint32_t sums[most_numbers / 4] = {};
        std::uint32_t products[16][most_numbers / 4] = {};
        for (int64_t channel = 0; channel < channels_; channel += 4) {
            std::int16_t taps[9][most_numbers] = {};
            for (int64_t lane = 0; lane < columns; ++lane) {
                for (int64_t k = 0; k < std::min<int64_t>(4, channels_ - channel); ++k) {
                    const std::int8_t* from =
                        weight + (panel * width + lane) * layout.strides[0] + (channel + k) * layout.strides[1];
                    for (int tap = 0; tap < 9; ++tap)
                        sums[lane] += taps[tap][k % 2 * 2 * width + 2 * lane + k / 2] = from[tap * layout.strides[2]];
                }
            }
            std::int16_t rows[3][4][most_numbers], all[16][most_numbers];
            for (int y = 0; y < 3; ++y) transform(taps[3 * y], taps[3 * y + 1], taps[3 * y + 2], rows[y], 1, numbers);
            for (int x = 0; x < 4; ++x) transform(rows[0][x], rows[1][x], rows[2][x], all + x, 4, numbers);
            for (int i = 0; i < 16; ++i) {
                std::memcpy(first + i * words_apart + (1 + channel / 2) * width, all[i], 2 * numbers);
                const std::int16_t *even = all[i], *odd = all[i] + 2 * width;
                for (int64_t lane = 0; lane < width; ++lane)
                    products[i][lane] -= even[2 * lane] * odd[2 * lane] + even[2 * lane + 1] * odd[2 * lane + 1];
            }
        }
        for (int i = 0; i < 16; ++i) std::copy_n(products[i], width, first + i * words_apart);
        std::copy_n(sums, columns, reinterpret_cast<std::uint32_t*>(packed) + panel * width);
    }

    IntegerKernels kernels_ = integer_kernels();
    Requantizer::Plan requantizing_;
    Geometry geometry_;
    int64_t channels_;
    Signedness data_as_;
    int64_t tiles_down_;
    int64_t tiles_across_;
    int64_t panels_;
    int64_t panel_bytes_;
    int threads_;
    int64_t tile_parts_;
    int64_t column_parts_;
    int64_t most_tiles_;
};

}  // namespace

bool plan_quantized_winograd(const QuantizedConvolution& conv) {
    const Geometry& geometry = conv.geometry;
    const auto is_three = [](const op::WindowAxis& axis) {
        return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
    };
    // Fewer channels do not pay for the transforms. With more, four times a sum may not fit in 32 bits.
    const bool has_channels = std::min(geometry.channels, conv.output_channels()) >= 16 &&
                              geometry.channels <= INT32_MAX / (4 * 9 * 255 * 128);
    const bool has_plain_weights = conv.weight().dtype == DType::i8 && !conv.inputs[op::quantized_weight_zero] &&
                                   conv.planner.is_constant(conv.weight());
    if (conv.layer.window.size() != 2 || !is_three(geometry.window[1]) || !is_three(geometry.window[2]) ||
        conv.layer.groups != 1 || !has_channels || !has_plain_weights ||
        std::min(geometry.output[1], geometry.output[2]) < 4 || integer_kernels().takes_quads)
        return false;
    const WinogradSums sums(conv);
    const Scratch scratch(conv.planner, DType::u8, sums.scratch_bytes(), sums.tasks());
    conv.launch("quantized_winograd", sums.pack(conv.planner, conv.weight()), scratch,
                [sums, lane_bytes = scratch.stride](Arguments arguments) { sums.run(arguments, lane_bytes); });
    return true;
}

}  // namespace muster::cpu
