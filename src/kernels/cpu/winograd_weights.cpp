#include "kernels/cpu/winograd_weights.hpp"

#include <algorithm>

#include "base/key.hpp"
#include "kernels/cpu/simd/weight_profile.hpp"
#include "kernels/cpu/simd/winograd.hpp"

namespace muster::cpu {
namespace {

void prepare_taps_and_points(const Gemm<float>& gemm, const WinogradFormat& format, int64_t columns, int threads,
                             const float* given, float* weights) {
    const int64_t depth = format.channels * 9;
    const WeightPanels taps{weights, format.panels, depth, format.width};
    const ProfileKernels profile = profile_kernels();
    const WinogradKernels kernels = winograd_kernels(format.tile);
    std::vector<float> column_sizes(format.panels * format.width);
    Split(format.panels, format.panel_taps(), threads).run([&](Range panels, int) {
        for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
            const int64_t first = panel * format.width;
            gemm.pack(given + first * depth, {1, depth}, depth, std::min(format.width, columns - first), taps[panel]);
            const bool suits = profile.measure_columns(taps, panel, column_sizes.data());
            weights[format.direct_flags() + panel] = suits ? 0 : 1;
            if (!format.has_points) continue;
            kernels.transform_weights(taps[panel], format.channels, format.width,
                                      weights + format.points() + panel * format.panel_points(),
                                      format.channels * format.width);
        }
    });

    std::vector<float> tap_sizes(depth);
    Split(depth, columns, threads).run([&](Range rows, int) {
        profile.measure_rows(taps, column_sizes.data(), rows, tap_sizes.data());
    });
    for (int64_t channel = 0; channel < format.channels; ++channel) {
        const float size = std::ranges::max(std::span(tap_sizes).subspan(channel * 9, 9));
        weights[format.channel_weights() + channel] = size * size;
    }
}

}  // namespace

Operand prepare_winograd_weights(const Convolution& conv, const Gemm<float>& gemm, const WinogradFormat& format) {
    const auto prepare = [=, columns = conv.output_channels(), threads = conv.threads()](Arguments arguments) {
        prepare_taps_and_points(gemm, format, columns, threads, arguments.at<const float>(0), arguments.at<float>(1));
    };
    return conv.planner.prepare("winograd_weights", contiguous(conv.planner, conv.weight),
                                Layout::contiguous({format.elements()}), Key() << format.width,
                                [&] { return std::make_shared<HostKernel>(prepare); });
}

}  // namespace muster::cpu
