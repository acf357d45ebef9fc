// Convolution in narrow groups. Gathering their patches would take as long as multiplying them, so the kernel reads the
// input where it lies, through a table of addresses that all groups share.

#include "kernels/cpu/simd/grouped.hpp"

#include <algorithm>
#include <vector>

#include "kernels/cpu/conv.hpp"

namespace muster::cpu {
namespace {

/// Fills in GroupedStrip::sources for these output pixels.
template <class T>
void locate_taps(const Geometry& geometry, Range pixels, const T* image, const T* zeros, std::span<const T*> sources) {
    std::ranges::fill(sources, zeros);
    const op::WindowAxis& window = geometry.window[2];
    const int64_t width = geometry.output[2];
    for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
        const Range xs{pixel % width, std::min(width, pixel % width + pixels.end - pixel)};
        geometry.for_each_input_row(geometry.row(pixel / width), [&](int64_t first_pixel, int64_t first_tap) {
            for (int64_t tap = 0; tap < window.size; ++tap) {
                const T** source = &sources[(first_tap + tap) * strip_pixels + pixel - pixels.begin];
                for (int64_t x = xs.begin; x < xs.end; ++x, ++source) {
                    const int64_t at = window.coordinate(x, tap);
                    if (at >= 0 && at < geometry.input[2]) *source = image + (first_pixel + at) * geometry.channels;
                }
            }
        });
        pixel += xs.size();
    }
}

/// As [groups, taps, inputs, outputs].
Operand pack_grouped_weights(const Convolution& conv) {
    const Operand weight = with_flat_taps(conv.planner, conv.weight);
    const Shape& shape = weight.shape();
    const Layout by_group = weight.layout.reshaped({conv.groups, shape[0] / conv.groups, shape[1], shape[2]}).value();
    return in_order(conv.planner, weight.viewed_as(by_group), {0, 3, 2, 1});
}

template <class T>
void plan_strips(const Convolution& conv) {
    const Geometry& geometry = conv.geometry;
    const int64_t groups = conv.groups;
    const GroupedStrip<T> common{.taps = geometry.taps(),
                                 .inputs = geometry.channels / groups,
                                 .outputs = conv.output_channels() / groups,
                                 .result_stride = conv.output_channels(),
                                 .epilogue = epilogue_for<T>(conv.activation)};
    const int64_t pixels = geometry.rows() * geometry.output[2];
    const int64_t strips = ceil_div(pixels, strip_pixels);

    // All strips pass one block of groups after another, so that its weights stay in the second-level cache.
    const int64_t weights = conv.weight.shape().numel();
    const int64_t fitting = second_level_cache_bytes() / 4 / static_cast<int64_t>(sizeof(T));
    const int64_t blocks = std::clamp<int64_t>(ceil_div(weights, fitting), 1, groups);
    const Split split(blocks * strips, weights / blocks, conv.threads());

    launch(conv.planner, "grouped_conv", {conv.image, pack_grouped_weights(conv), conv.bias, conv.residual},
           {conv.result},
           [=, kernel = grouped_kernel<T>(), zeros = std::vector<T>(geometry.channels)](Arguments arguments) {
               const Epilogue<T> epilogue = with_operands(common.epilogue, arguments);
               split.run([&](Range items, int) {
                   std::vector<const T*> sources(common.taps * strip_pixels);
                   GroupedStrip<T> strip = common;
                   strip.sources = sources.data();
                   strip.weights = arguments.at<const T>(op::matmul_weight);
                   for (int64_t item = items.begin; item < items.end; ++item) {
                       const int64_t first = item % strips * strip_pixels;
                       strip.groups = part_of(groups, blocks, item / strips);
                       strip.pixels = std::min(strip_pixels, pixels - first);
                       strip.result = arguments.at<T>(matmul_result) + first * strip.result_stride;
                       strip.epilogue = epilogue.shifted(0, first * strip.result_stride);
                       locate_taps<T>(geometry, {first, first + strip.pixels}, arguments.at<const T>(op::matmul_data),
                                      zeros.data(), sources);
                       kernel(strip);
                   }
               });
           });
}

}  // namespace

void plan_narrow_groups(const Convolution& conv) {
    visit_float(conv.result.dtype, [&]<class T>(T) { plan_strips<T>(conv); });
}

}  // namespace muster::cpu
