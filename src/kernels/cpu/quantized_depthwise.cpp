// A quantised depthwise convolution in floats, which count so few products exactly. Each input row is converted once.

#include <algorithm>

#include "kernels/cpu/conv.hpp"
#include "kernels/cpu/quantized.hpp"
#include "kernels/cpu/simd/sliding.hpp"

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
    constexpr int64_t most_taps = (1 << 24) / (255 * 255);
    if (!op::Conv{{}, conv.layer.groups}.is_depthwise(geometry.channels, conv.output_channels()) ||
        geometry.taps() > most_taps)
        return false;

    const int64_t slots = geometry.window[0].size * geometry.window[1].size;
    const int64_t row_elements = geometry.input[2] * geometry.channels;
    const int64_t output_elements = geometry.output[2] * geometry.channels;
    // A task converts some rows that its neighbour does too, so there are only as many as threads while that is quick.
    const int64_t tasks =
        std::min(geometry.rows(), std::max<int64_t>(conv.threads(), geometry.rows() * output_elements >> 19));
    const Scratch scratch(conv.planner, DType::f32,
                          slots * in_odd_lines(row_elements) + output_elements + cache_line_floats, tasks);
    conv.launch("quantized_depthwise", pack_depthwise_weights(conv.planner, conv.weight()), scratch,
                [=, requantizing = Requantizer::Plan(conv), convolve = sliding_kernels<float>().convolve,
                 lane_stride = scratch.stride, threads = conv.threads(), data_as = Signedness(conv.data().dtype, false),
                 weight_as = Signedness(conv.weight().dtype, false)](Arguments arguments) {
                    const Requantizer requantizer(requantizing, arguments);
                    const std::vector<float> taps = centred_taps(arguments, weight_as, geometry);
                    const std::int32_t zero = data_as(zero_point(arguments, op::quantized_data_zero));
                    parallel::compute_pool().for_each(tasks, threads, [&](int64_t task, int lane) {
                        float* converted = arguments.at<float>(quantized_scratch) + lane * lane_stride;
                        float* sums = converted + slots * in_odd_lines(row_elements);
                        std::vector<int64_t> held(slots, -1), needed;  // rows, by their first pixels
                        std::vector<TapRow<float>> inputs;
                        const auto row_at = [&](int64_t pixel) {
                            auto slot = std::ranges::find(held, pixel);
                            const bool is_new = slot == held.end();
                            if (is_new)
                                slot = std::ranges::find_if(
                                    held, [&](int64_t each) { return std::ranges::count(needed, each) == 0; });
                            float* row = converted + (slot - held.begin()) * in_odd_lines(row_elements);
                            const auto* bytes =
                                arguments.at<const std::uint8_t>(op::matmul_data) + pixel * geometry.channels;
                            if (is_new) requantizing.kernels.centre(bytes, data_as.flip, zero, row_elements, row);
                            *slot = pixel;
                            return row;
                        };
                        const Range rows = part_of(geometry.rows(), tasks, task);
                        for (int64_t index = rows.begin; index < rows.end; ++index) {
                            needed.clear();
                            inputs.clear();
                            geometry.for_each_input_row(geometry.row(index), [&](int64_t pixel, int64_t tap) {
                                needed.push_back(pixel);
                                inputs.push_back({nullptr, tap});
                            });
                            for (size_t i = 0; i < inputs.size(); ++i) inputs[i].pixels = row_at(needed[i]);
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
