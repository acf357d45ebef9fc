// A quantised layer as a product of patches and weights. With the zero points zx and zw,
//
//     sum (x - zx) (w - zw) = sum x w - zx sum w - zw sum (x - zx)

#include <algorithm>
#include <cstring>

#include "base/cancellation.hpp"
#include "base/key.hpp"
#include "kernels/cpu/patches.hpp"
#include "kernels/cpu/quantized.hpp"

namespace muster::cpu {
namespace {

using Byte = std::uint8_t;

class DirectSums {
public:
    explicit DirectSums(const QuantizedConvolution& conv)
        : requantizing_(conv),
          channels_(conv.weight().shape()[1]),
          columns_(conv.output_channels() / conv.layer.groups),
          patches_(conv.geometry, channels_),
          depth_(patches_.depth()),
          gathers_(needs_patches(conv.geometry)),
          data_stride_(conv.geometry.channels),
          data_bytes_(conv.data().shape().numel()),
          data_as_(conv.data().dtype, kernels_.has_signed_data),
          weight_as_(conv.weight().dtype, kernels_.takes_quads),
          panels_(ceil_div(columns_, kernels_.panel_width)),
          panel_bytes_((1 + ceil_div(depth_, 4)) * 4 * kernels_.panel_width),
          tasks_({conv.layer.groups, conv.geometry.rows() * conv.geometry.output[2], columns_, depth_,
                  std::min<int64_t>(4, panels_) * kernels_.panel_width, most_rows(), true, 8},
                 conv.threads()),
          rows_(tasks_.most_rows()) {}

    int64_t tasks() const { return tasks_.count(); }
    int64_t scratch_bytes() const { return Lane(*this, nullptr).bytes; }

    Operand pack(Planner& planner, const Operand& weight) const {
        const int64_t panels = weight.shape()[0] / columns_ * panels_;
        const Layout packed = Layout::contiguous({first_panel() + panels * panel_bytes_ + 16 * kernels_.panel_width});
        const Key format = Key() << kernels_.panel_width << kernels_.takes_quads << columns_;
        return planner.prepare("pack_bytes", weight, packed, format, [&] {
            const Split split(panels, panel_bytes_, planner.options().threads);
            return std::make_shared<HostKernel>([*this, split, layout = weight.layout](Arguments arguments) {
                split.run([&](Range range, int) {
                    for (int64_t panel = range.begin; panel < range.end; ++panel)
                        pack_panel(arguments.at<const Byte>(0), layout, panel, arguments.at(1));
                });
            });
        });
    }

    void run(Arguments arguments, int64_t lane_bytes) const {
        const Byte data_zero = zero_point(arguments, op::quantized_data_zero);
        const Requantizer requantizer(requantizing_, arguments, arguments.at<const std::int32_t>(op::matmul_weight),
                                      kernels_.takes_quads ? data_as_(data_zero) : 0);
        std::vector<std::int32_t> weight_zeros(requantizing_.channels);
        for (int64_t i = 0; i < requantizing_.channels; ++i)
            weight_zeros[i] = weight_as_(zero_point(arguments, op::quantized_weight_zero, i));
        const bool has_one_zero = std::ranges::count(weight_zeros, weight_zeros[0]) == requantizing_.channels;

        tasks_.run([&](const GemmTasks::Task& task, const GemmTasks::Task& /*next*/, int number) {
            Lane lane(*this, arguments.at(quantized_scratch) + number * lane_bytes);
            const auto* data = arguments.at<const Byte>(op::matmul_data);
            if (has_one_zero && weight_zeros[0] == 0 && suits_plain_rows()) {
                take_plain_rows(data, data_zero, task, lane);
            } else {
                pack_rows(data, data_zero, task, lane);
                for (int64_t row = 0; has_one_zero && row < task.rows.size(); ++row)
                    lane.rows.terms[row] = lowered(lane.rows.terms[row], weight_zeros[0], lane.row_sums[row]);
            }
            multiply(arguments.at(op::matmul_weight), task, lane, has_one_zero ? nullptr : weight_zeros.data(),
                     requantizer);
        });
    }

private:
    /// The sums of so many rows and columns stay in the first-level cache.
    static constexpr int64_t batch_rows = IntegerKernels::batch_rows;
    static constexpr int64_t most_block_columns = 128;

    struct Lane {
        Lane(const DirectSums& of, std::byte* memory) : plain_stride(of.kernels_.row_bytes(of.depth_)) {
            const auto take = [&]<class T>(T*& part, int64_t count) {
                part = reinterpret_cast<T*>(reinterpret_cast<std::uintptr_t>(memory) + bytes);
                bytes += round_up(count * static_cast<int64_t>(sizeof(T)), 64);
            };
            take(rows.strips, round_up(of.rows_, batch_rows) * of.kernels_.row_bytes(of.depth_));
            take(rows.terms, of.rows_);
            take(row_sums, of.rows_);
            take(patches, of.gathers_ ? batch_rows * of.depth_ + 64 : 0);
            take(sums, batch_rows * most_block_columns);
            plain_rows = reinterpret_cast<const Byte*>(rows.strips);
        }

        PackedRows rows{};
        const Byte* plain_rows;  ///< for quads
        int64_t plain_stride;
        std::int32_t* row_sums = nullptr;
        Byte* patches = nullptr;
        std::int32_t* sums = nullptr;
        int64_t bytes = 0;
    };

    static std::int32_t lowered(std::uint32_t sum, std::uint32_t zero, std::uint32_t row_sum) {
        return static_cast<std::int32_t>(sum - zero * row_sum);
    }

    int64_t first_panel() const { return weight_sums_bytes(requantizing_.channels); }

    /// Packed rows should stay in the second-level cache, unless so few would not pay for fetching the weights.
    int64_t most_rows() const {
        const int64_t fitting = second_level_cache_bytes() / 4 / std::max<int64_t>(kernels_.row_bytes(depth_), 1);
        return std::clamp<int64_t>(fitting / batch_rows, 2, 16) * batch_rows;
    }

    void pack_panel(const Byte* weight, const Layout& layout, int64_t panel, std::byte* packed) const {
        const int64_t width = kernels_.panel_width;
        const int64_t first = panel % panels_ * width;
        auto* lanes = reinterpret_cast<std::uint32_t*>(packed + first_panel() + panel * panel_bytes_);
        if (first + width > columns_) std::memset(lanes, 0, panel_bytes_);
        std::vector<Byte> column(round_up(depth_, 4));
        const int64_t steps = std::ssize(column) / 4;
        const int64_t channels = channels_, channel_step = layout.strides[1], depth = depth_;
        const Signedness value = weight_as_;
        for (int64_t lane = 0; lane < std::min(width, columns_ - first); ++lane) {
            const int64_t output = panel / panels_ * columns_ + first + lane;
            Byte* bytes = column.data();
            for (int64_t tap = 0; tap < layout.shape[2]; ++tap) {
                const Byte* from = weight + output * layout.strides[0] + tap * layout.strides[2];
                for (int64_t i = 0; i < channels; ++i) bytes[tap * channels + i] = from[i * channel_step];
            }
            std::uint32_t sum = 0, products = 0;
            for (int64_t k = 0; k < depth; ++k) sum += value(bytes[k]);
            for (int64_t k = 0; k < depth; ++k) bytes[k] ^= value.flip;
            for (int64_t k = 0; k < 2 * steps; ++k) products += bytes[2 * k] * bytes[2 * k + 1];
            reinterpret_cast<std::uint32_t*>(packed)[output] = sum;
            lanes[lane] = -products;
            for (int64_t step = 0; step < steps; ++step)
                std::memcpy(&lanes[(1 + step) * width + lane], bytes + 4 * step, 4);
        }
    }

    PackedRows rows_from(const Lane& lane, int64_t row) const {
        return {lane.rows.strips + row * kernels_.row_bytes(depth_), lane.rows.terms + row};
    }

    /// Where the rows need no sums either, the instruction for quads takes them as they are.
    bool suits_plain_rows() const {
        return kernels_.takes_quads && data_as_.flip == 0 && (gathers_ || depth_ % 4 == 0);
    }

    void take_plain_rows(const Byte* data, Byte zero, const GemmTasks::Task& task, Lane& lane) const {
        const Byte* image = data + task.batch * channels_;
        std::fill_n(lane.rows.terms, task.rows.size(), 0);
        if (gathers_)
            return patches_.gather(image, task.rows, reinterpret_cast<Byte*>(lane.rows.strips), lane.plain_stride,
                                   zero);
        lane.plain_rows = image + task.rows.begin * data_stride_;
        lane.plain_stride = data_stride_;
    }

    void pack_rows(const Byte* data, Byte zero, const GemmTasks::Task& task, const Lane& lane) const {
        const Byte* image = data + task.batch * channels_;
        if (!gathers_) {
            const ByteRows rows{image + task.rows.begin * data_stride_,
                                data_stride_,
                                task.rows.size(),
                                depth_,
                                data + data_bytes_,
                                data_as_.flip,
                                zero,
                                task.columns.size()};
            return kernels_.pack_rows(rows, lane.rows, lane.row_sums);
        }
        for (int64_t row = 0; row < task.rows.size(); row += batch_rows) {
            const int64_t count = std::min(batch_rows, task.rows.size() - row);
            patches_.gather(image, {task.rows.begin + row, task.rows.begin + row + count}, lane.patches, depth_, zero);
            kernels_.pack_rows({lane.patches, depth_, count, depth_, lane.patches + batch_rows * depth_ + 64,
                                data_as_.flip, zero, task.columns.size()},
                               rows_from(lane, row), lane.row_sums + row);
        }
    }

    /// A block of the weights stays in the second-level cache while all rows pass by.
    void multiply(const std::byte* packed, const GemmTasks::Task& task, const Lane& lane,
                  const std::int32_t* weight_zeros, const Requantizer& requantizer) const {
        const int64_t width = kernels_.panel_width;
        const int64_t fitting = second_level_cache_bytes() / 4 / panel_bytes_ / 4 * 4 * width;
        const int64_t block_columns = std::clamp(fitting, 4 * width, most_block_columns);
        for (int64_t column = task.columns.begin; column < task.columns.end; column += block_columns) {
            const int64_t count = std::min(block_columns, task.columns.end - column);
            const int64_t channel = task.batch * columns_ + column;
            const int64_t stride = round_up(count, width);
            const std::byte* panels = packed + first_panel() + (task.batch * panels_ + column / width) * panel_bytes_;
            for (int64_t row = 0; row < task.rows.size(); row += batch_rows) {
                const int64_t rows = std::min(batch_rows, task.rows.size() - row);
                kernels_.multiply({rows_from(lane, row), rows, depth_, panels, panel_bytes_, stride / width, lane.sums,
                                   stride, lane.plain_rows + row * lane.plain_stride, lane.plain_stride});
                for (int64_t i = 0; weight_zeros != nullptr && i < rows; ++i) {
                    std::int32_t* sums = lane.sums + i * stride;
                    const std::int32_t row_sum = lane.row_sums[row + i];
                    for (int64_t j = 0; j < count; ++j) sums[j] = lowered(sums[j], weight_zeros[channel + j], row_sum);
                }
                requantizer.finish(lane.sums, stride, {task.rows.begin + row, task.rows.begin + row + rows},
                                   {channel, channel + count});
            }
            check_cancelled();
        }
    }

    IntegerKernels kernels_ = integer_kernels();
    Requantizer::Plan requantizing_;
    int64_t channels_;  // of one group, as is the next
    int64_t columns_;
    Patches<Byte> patches_;
    int64_t depth_;
    bool gathers_;
    int64_t data_stride_;
    int64_t data_bytes_;
    Signedness data_as_;
    Signedness weight_as_;
    int64_t panels_;  // of one group
    int64_t panel_bytes_;
    GemmTasks tasks_;
    int64_t rows_;  // of the largest task
};

}  // namespace

void plan_quantized_direct(const QuantizedConvolution& conv) {
    const DirectSums sums(conv);
    const Scratch scratch(conv.planner, DType::u8, sums.scratch_bytes(), sums.tasks());
    conv.launch(conv.layer.window.empty() ? "quantized_matmul" : "quantized_conv",
                sums.pack(conv.planner, conv.weight()), scratch,
                [sums, lane_bytes = scratch.stride](Arguments arguments) { sums.run(arguments, lane_bytes); });
}

}  // namespace muster::cpu
