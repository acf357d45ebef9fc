// A quantised depthwise convolution in floats, which count so few products exactly. Each input row is converted once.

#include <algorithm>

#include "kernels/cpu/conv.hpp"
#include "kernels/cpu/quantized.hpp"
#include "kernels/cpu/simd/sliding.hpp"
#include "kernels/cpu/staged_rows.hpp"

namespace muster::cpu {
namespace {

/// The weights as [taps, channels], less their zero points.
std::vector<float> centred_taps(Arguments arguments, Signedness value, const Geometry& geometry) {
    std::vector<float> zeros(geometry.channels), taps(geometry.taps() * geometry.channels);
    for (int64_t i = 0; i < geometry.channels; ++i)
        zeros[i] = static_cast<float>(value(zero_point(arguments, op::quantized_weight_zero, i)));
    const auto centre = requantize_kernels().centre;
    centre(arguments.at<const std::uint8_t>(op::matmul_weight), value.flip, 0, std::ssize(taps), taps.data());
    for (auto tap = taps.begin(); tap != taps.end(); tap += geometry.channels)
        std::transform(zeros.begin(), zeros.end(), tap, tap, [](float zero, float weight) { return weight - zero; });
    return taps;
}

}  // namespace

bool plan_quantized_depthwise(const QuantizedConvolution& conv) {
    const Geometry& geometry = conv.geometry;
    if (!op::Conv{{}, conv.layer.groups}.is_depthwise(geometry.channels, conv.output_channels())) return false;
    if (plan_depthwise_by_quads(conv)) return true;
    constexpr int64_t most_taps = (1 << 24) / (255 * 255);
    if (geometry.taps() > most_taps) return false;

    const int64_t slots = StagedRows::slots(geometry);
    const int64_t row_elements = geometry.input[2] * geometry.channels;
    const int64_t output_elements = geometry.output[2] * geometry.channels;
    const int64_t tasks = staging_tasks(geometry, conv.threads());
    const Scratch scratch(conv.planner, DType::f32,
                          slots * in_odd_lines(row_elements) + output_elements + cache_line_floats, tasks);
    conv.launch(
        "quantized_depthwise", pack_depthwise_weights(conv.planner, conv.weight()), scratch,
        [=, requantizing = Requantizer::Plan(conv), convolve = sliding_kernels<float>().convolve,
         lane_stride = scratch.stride, threads = conv.threads(), data_as = Signedness(conv.data().dtype, false),
         weight_as = Signedness(conv.weight().dtype, false)](Arguments arguments) {
            const Requantizer requantizer(requantizing, arguments);
            const std::vector<float> taps = centred_taps(arguments, weight_as, geometry);
            const std::int32_t zero = data_as(zero_point(arguments, op::quantized_data_zero));
            parallel::compute_pool().for_each(tasks, threads, [&](int64_t task, int lane) {
                float* converted = arguments.at<float>(quantized_scratch) + lane * lane_stride;
                float* sums = converted + slots * in_odd_lines(row_elements);
                const auto staged = [&](int64_t slot) { return converted + slot * in_odd_lines(row_elements); };
                const auto stage = [&](int64_t pixel, int64_t slot) {
                    const auto* bytes = arguments.at<const std::uint8_t>(op::matmul_data) + pixel * geometry.channels;
                    requantizing.kernels.centre(bytes, data_as.flip, zero, row_elements, staged(slot));
                };
                StagedRows held(geometry);
                std::vector<TapRow<float>> inputs;
                const Range rows = part_of(geometry.rows(), tasks, task);
                for (int64_t index = rows.begin; index < rows.end; ++index) {
                    inputs.clear();
                    held.visit(index, stage, [&](int64_t slot, int64_t tap) { inputs.push_back({staged(slot), tap}); });
                    const int64_t width = geometry.output[2];
                    convolve({inputs, geometry.window[2], geometry.input[2], width, geometry.channels, sums},
                             taps.data(), {});
                    requantizer.finish(sums, geometry.channels, {index * width, (index + 1) * width},
                                       {0, geometry.channels});
                }
            });
        });
    return true;
}

}  // namespace muster::cpu
