// A quantised depthwise convolution by the instruction for quads, which takes four taps of a channel at once.

#include <algorithm>
#include <cstring>

#include "base/key.hpp"
#include "kernels/cpu/quantized.hpp"
#include "kernels/cpu/staged_rows.hpp"

namespace muster::cpu {
namespace {

class DepthwiseQuads {
public:
    DepthwiseQuads(const QuantizedConvolution& conv, const IntegerKernels& kernels)
        : kernels_(kernels),
          geometry_(conv.geometry),
          requantizing_(conv),
          data_as_(conv.data().dtype, kernels.has_signed_data),
          weight_as_(conv.weight().dtype, true),
          data_bytes_(conv.data().shape().numel()),
          vector_(4 * kernels.panel_width),
          pixel_bytes_(round_up(geometry_.channels, vector_)),
          taps_(round_up(geometry_.taps(), 4)),
          row_bytes_((geometry_.window[2].pad_begin + geometry_.input[2] + geometry_.window[2].pad_end) *
                     pixel_bytes_) {}

    /// The sums, a row of padding, and the staged rows, which have their padding on either side.
    int64_t scratch_bytes() const { return sums_bytes() + (1 + StagedRows::slots(geometry_)) * row_bytes_; }

    Operand pack(Planner& planner, const Operand& weight) const {
        const int64_t bytes = weight_sums_bytes(geometry_.channels) + pixel_bytes_ * taps_;
        const auto kernel = [*this, bytes, steps = weight.layout.strides](Arguments arguments) {
            std::memset(arguments.at(1), 0, bytes);
            auto* quads = arguments.at<std::uint8_t>(1) + weight_sums_bytes(geometry_.channels);
            for (int64_t channel = 0; channel < geometry_.channels; ++channel) {
                std::uint8_t* own = quads + channel / vector_ * vector_ * taps_ + channel % vector_ * 4;
                for (int64_t tap = 0; tap < geometry_.taps(); ++tap) {
                    const std::uint8_t code = arguments.at<const std::uint8_t>(0)[channel * steps[0] + tap * steps[2]];
                    own[tap / 4 * 4 * vector_ + tap % 4] = code ^ weight_as_.flip;
                    arguments.at<std::int32_t>(1)[channel] += weight_as_(code);
                }
            }
        };
        return planner.prepare("pack_depthwise_quads", weight, Layout::contiguous({bytes}), Key() << vector_,
                               [&] { return std::make_shared<HostKernel>(kernel); });
    }

    void run(Arguments arguments, int64_t tasks, int threads, int64_t lane_bytes) const {
        const Requantizer requantizer(requantizing_, arguments, arguments.at<const std::int32_t>(op::matmul_weight),
                                      data_as_(zero_point(arguments, op::quantized_data_zero)));
        parallel::compute_pool().for_each(tasks, threads, [&](int64_t task, int lane) {
            convolve(arguments, requantizer, part_of(geometry_.rows(), tasks, task),
                     arguments.at(quantized_scratch) + lane * lane_bytes);
        });
    }

private:
    /// Their sums stay in the first-level cache.
    static constexpr int64_t most_pixels = 32;

    int64_t sums_bytes() const { return most_pixels * vector_ * 4; }

    void convolve(Arguments arguments, const Requantizer& requantizer, Range rows, std::byte* memory) const {
        const op::WindowAxis& along = geometry_.window[2];
        const auto* data = arguments.at<const std::uint8_t>(op::matmul_data);
        std::byte* padding = memory + sums_bytes();
        std::memset(padding, zero_point(arguments, op::quantized_data_zero) ^ data_as_.flip,
                    scratch_bytes() - sums_bytes());
        const auto staged = [&](int64_t slot) { return padding + (1 + slot) * row_bytes_; };
        const auto stage = [&](int64_t pixel, int64_t slot) {
            kernels_.stage_pixels({data + pixel * geometry_.channels, geometry_.channels, geometry_.input[2],
                                   geometry_.channels, data + data_bytes_, data_as_.flip},
                                  staged(slot) + along.pad_begin * pixel_bytes_);
        };
        StagedRows held(geometry_);
        std::vector<const std::byte*> taps;
        for (int64_t row = rows.begin; row < rows.end; ++row) {
            taps.assign(taps_, padding);
            held.visit(row, stage, [&](int64_t slot, int64_t first) {
                for (int64_t x = 0; x < along.size; ++x)
                    taps[first + x] = staged(slot) + x * along.dilation * pixel_bytes_;
            });
            sum_row(arguments.at(op::matmul_weight), requantizer, taps, row, reinterpret_cast<std::int32_t*>(memory));
        }
    }

    void sum_row(const std::byte* packed, const Requantizer& requantizer, std::span<const std::byte* const> taps,
                 int64_t row, std::int32_t* sums) const {
        const int64_t width = geometry_.output[2];
        const int64_t step = geometry_.window[2].stride * pixel_bytes_;
        for (int64_t x = 0; x < width; x += most_pixels) {
            const int64_t pixels = std::min(most_pixels, width - x);
            for (int64_t channel = 0; channel < geometry_.channels; channel += vector_) {
                const std::byte* weights = packed + weight_sums_bytes(geometry_.channels) + channel * taps_;
                kernels_.sum_taps({taps, x * step + channel, step, pixels, weights, sums});
                requantizer.finish(sums, vector_, {row * width + x, row * width + x + pixels},
                                   {channel, std::min(channel + vector_, geometry_.channels)});
            }
        }
    }

    IntegerKernels kernels_;
    Geometry geometry_;
    Requantizer::Plan requantizing_;
    Signedness data_as_;
    Signedness weight_as_;
    int64_t data_bytes_;
    int64_t vector_;       // in bytes, and so in channels
    int64_t pixel_bytes_;  // once staged, as is the row
    int64_t taps_;         // in whole quads
    int64_t row_bytes_;
};

/// The instruction's weights are signed bytes, which leave no room to take off another zero point.
bool has_symmetric_weights(const QuantizedConvolution& conv) {
    const Operand& zeros = conv.inputs[op::quantized_weight_zero];
    const Signedness value(conv.weight().dtype, true);
    if (!zeros) return value(0) == 0;
    return conv.planner.is_constant(zeros) && conv.planner.inspect("is_symmetric", zeros, [&](const std::byte* first) {
        const auto* codes = reinterpret_cast<const std::uint8_t*>(first);
        return int64_t{
            std::all_of(codes, codes + conv.output_channels(), [&](std::uint8_t code) { return value(code) == 0; })};
    }) != 0;
}

}  // namespace

bool plan_depthwise_by_quads(const QuantizedConvolution& conv) {
    const Geometry& geometry = conv.geometry;
    const IntegerKernels kernels = integer_kernels();
    // Every pixel is staged as whole vectors, padding included, so few channels or much padding would be mostly waste.
    const bool is_dense = geometry.channels >= kernels.panel_width &&
                          geometry.window[2].pad_begin + geometry.window[2].pad_end <= 2 * geometry.input[2];
    if (kernels.sum_taps == nullptr || !is_dense || !has_symmetric_weights(conv)) return false;

    const DepthwiseQuads layer(conv, kernels);
    const int64_t tasks = staging_tasks(geometry, conv.threads());
    const Scratch scratch(conv.planner, DType::u8, layer.scratch_bytes(), tasks);
    conv.launch("quantized_depthwise", layer.pack(conv.planner, conv.weight()), scratch,
                [layer, tasks, threads = conv.threads(), lane_bytes = scratch.stride](Arguments arguments) {
                    layer.run(arguments, tasks, threads, lane_bytes);
                });
    return true;
}

}  // namespace muster::cpu
