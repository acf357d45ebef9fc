#include <algorithm>

#include "base/key.hpp"
#include "kernels/cpu/conv.hpp"
#include "kernels/cpu/simd/winograd.hpp"

namespace muster::cpu {
namespace {

/// Puts some input channels of one panel as [channels, taps, panel width].
void pack_taps(const Gemm<float>& gemm, const float* weight, const Shape& shape, int64_t panel, Range channels,
               float* taps) {
    const int64_t first = panel * gemm.panel_width();
    gemm.pack(weight + (first * shape[1] + channels.begin) * 9, {1, shape[1] * 9}, channels.size() * 9,
              std::min(gemm.panel_width(), shape[0] - first), taps);
}

}  // namespace

Operand pack_winograd_taps(const Convolution& conv, const Gemm<float>& gemm) {
    const Shape shape = conv.weight.shape();
    const Layout packed = Layout::contiguous({ceil_div(shape[0], gemm.panel_width()), shape[1], 9, gemm.panel_width()});
    return conv.planner.prepare("pack_taps", contiguous(conv.planner, conv.weight), packed, Key(), [&] {
        const Split split(packed.shape[0], packed.strides[0], conv.threads());
        return std::make_shared<HostKernel>([=](Arguments arguments) {
            split.run([&](Range range, int) {
                for (int64_t panel = range.begin; panel < range.end; ++panel) {
                    pack_taps(gemm, arguments.at<const float>(0), shape, panel, {0, shape[1]},
                              arguments.at<float>(1) + panel * packed.strides[0]);
                }
            });
        });
    });
}

Operand transform_winograd_weights(const Convolution& conv, const Gemm<float>& gemm, int64_t tile) {
    const Shape shape = conv.weight.shape();
    const int64_t width = gemm.panel_width();
    const Layout packed = Layout::contiguous({ceil_div(shape[0], width), (tile + 2) * (tile + 2), shape[1], width});
    return conv.planner.prepare("transform_weights", contiguous(conv.planner, conv.weight), packed, Key(), [&] {
        const Split split(packed.shape[0], packed.strides[0], conv.threads());
        return std::make_shared<HostKernel>([=, kernels = winograd_kernels(tile)](Arguments arguments) {
            split.run([&](Range range, int) {
                constexpr int64_t stretch = 8;  // of channels, transposed at a time
                std::vector<float> taps(stretch * 9 * width);
                for (int64_t panel = range.begin; panel < range.end; ++panel) {
                    for (int64_t first = 0; first < shape[1]; first += stretch) {
                        const Range channels{first, std::min(first + stretch, shape[1])};
                        pack_taps(gemm, arguments.at<const float>(0), shape, panel, channels, taps.data());
                        kernels.transform_weights(taps.data(), channels.size(), width,
                                                  arguments.at<float>(1) + panel * packed.strides[0] + first * width,
                                                  packed.strides[1]);
                    }
                }
            });
        });
    });
}

}  // namespace muster::cpu
