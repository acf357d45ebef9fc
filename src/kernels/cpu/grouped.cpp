// Convolution in narrow groups, or with few outputs. Gathering their patches would take as long as multiplying them, so
// the kernels read the input where it lies, through a table of addresses that all groups share.

#include "kernels/cpu/simd/grouped.hpp"

#include <algorithm>
#include <vector>

#include "base/key.hpp"
#include "kernels/cpu/conv.hpp"
#include "kernels/cpu/patches.hpp"

namespace muster::cpu {
namespace {

/// Fills in GroupedStrip::sources.
template <class T>
class TapTable {
public:
    explicit TapTable(const Geometry& geometry) : geometry_(geometry), zeros_(geometry.channels) {
        for (int64_t tap = 0; tap < geometry.window[2].size; ++tap)
            inside_.push_back(geometry.window[2].positions_inside(tap, geometry.output[2], geometry.input[2]));
    }

    void locate(Range pixels, const T* image, std::span<const T*> sources) const {
        std::ranges::fill(sources, zeros_.data());
        const op::WindowAxis window = geometry_.window[2];
        const int64_t width = geometry_.output[2];
        const int64_t channels = geometry_.channels;
        for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
            const Range xs{pixel % width, std::min(width, pixel % width + pixels.end - pixel)};
            geometry_.for_each_input_row(geometry_.row(pixel / width), [&](int64_t first_pixel, int64_t first_tap) {
                for (int64_t tap = 0; tap < window.size; ++tap) {
                    const int64_t first = (first_tap + tap) * strip_pixels + pixel - pixels.begin - xs.begin;
                    const int64_t end = std::min(xs.end, inside_[tap].end);
                    for (int64_t x = std::max(xs.begin, inside_[tap].begin); x < end; ++x)
                        sources[first + x] = image + (first_pixel + window.coordinate(x, tap)) * channels;
                }
            });
            pixel += xs.size();
        }
    }

private:
    Geometry geometry_;
    std::vector<T> zeros_;
    std::vector<Range> inside_;  // for each tap of a row, the output columns for which it is no padding
};

/// `order` is of [groups, outputs, inputs, taps].
Operand reordered_weights(const Convolution& conv, const Shape& order) {
    const Operand weight = with_flat_taps(conv.planner, conv.weight);
    const Shape& shape = weight.shape();
    const Layout by_group = weight.layout.reshaped({conv.groups, shape[0] / conv.groups, shape[1], shape[2]}).value();
    return in_order(conv.planner, weight.viewed_as(by_group), order);
}

/// See GroupedKernels::by_rotation.
template <class T>
Operand rotated_weights(const Convolution& conv) {
    const Operand weight = with_flat_taps(conv.planner, conv.weight);
    const int64_t channels = weight.shape()[0], width = weight.shape()[1], taps = weight.shape()[2];
    const Layout packed = Layout::contiguous({ceil_div(channels, rotated_channels), taps, width, rotated_channels});
    const auto pack = [=, steps = weight.layout.strides](Arguments arguments) {
        T* next = arguments.at<T>(1);
        for (int64_t run = 0; run < channels; run += rotated_channels) {
            for (int64_t row = 0; row < taps * width; ++row) {
                const T* tap = arguments.at<const T>(0) + row / width * steps[2];
                const int64_t turn = rotation(row % width);
                for (int64_t input = run; input < run + rotated_channels; ++input)
                    *next++ = input < channels ? tap[(input ^ turn) * steps[0] + (input & (width - 1)) * steps[1]] : 0;
            }
        }
    };
    return conv.planner.prepare("rotated_weights", weight, packed, Key(),
                                [&] { return std::make_shared<HostKernel>(pack); });
}

/// `groups` are those that the kernel sees.
template <class T>
void plan_strips(Convolution& conv, const char* name, typename GroupedKernels<T>::Kernel kernel, const Operand& weights,
                 int64_t groups) {
    conv.allow_gaps();
    const Geometry& geometry = conv.geometry;
    const GroupedStrip<T> common{.taps = geometry.taps(),
                                 .inputs = geometry.channels / conv.groups,
                                 .outputs = conv.output_channels() / conv.groups,
                                 .channels = conv.output_channels(),
                                 .result_stride = conv.result_stride(),
                                 .epilogue = epilogue_for<T>(conv.activation)};
    const int64_t pixels = geometry.rows() * geometry.output[2];
    const int64_t strips = ceil_div(pixels, strip_pixels);

    // All strips pass one block of groups after another, so that its weights stay in the second-level cache. A small
    // image has too few strips for all threads.
    const int64_t elements = conv.weight.shape().numel();
    const int64_t fitting = second_level_cache_bytes() / 4 / static_cast<int64_t>(sizeof(T));
    const int64_t for_threads = strips < tasks_per_thread * conv.threads() ? conv.threads() : 1;
    const int64_t blocks = std::min(round_up(ceil_div(elements, fitting), for_threads), groups);
    const Split split(blocks * strips, elements / blocks * strip_pixels / 8, conv.threads());

    launch(conv.planner, name, {conv.image, weights, conv.bias, conv.residual}, {conv.result},
           [=, table = TapTable<T>(geometry)](Arguments arguments) {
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
                       table.locate({first, first + strip.pixels}, arguments.at<const T>(op::matmul_data), sources);
                       kernel(strip);
                   }
               });
           });
}

/// With each channel repeated for all its outputs, the layer is depthwise.
void plan_multiplier(Convolution conv) {
    const int64_t pixels = conv.image.shape().numel() / conv.groups;
    const Shape repeats{pixels * conv.groups, conv.output_channels() / conv.groups};
    Shape shape = conv.image.shape();
    shape[1] = conv.groups = conv.geometry.channels = conv.output_channels();
    const Operand repeated = conv.planner.allocate(conv.image.dtype, Layout::channels_last(shape));
    plan_copy(conv.planner, conv.image.viewed_as({repeats, {1, 0}, conv.image.layout.offset}),
              repeated.viewed_as(Layout::contiguous(repeats)));
    conv.image = repeated;
    plan_depthwise(conv);
}

template <class T>
bool plan_narrow_as(Convolution& conv) {
    const GroupedKernels<T> kernels = grouped_kernels<T>();
    const int64_t inputs = conv.geometry.channels / conv.groups;
    const int64_t outputs = conv.output_channels() / conv.groups;
    // A wider group uses each patch often enough to pay for gathering it.
    constexpr int64_t widest = 32;
    if (inputs >= kernels.lanes && 2 * outputs <= kernels.lanes) {
        plan_strips<T>(conv, "conv_by_dots", kernels.by_inputs, reordered_weights(conv, {0, 1, 3, 2}), conv.groups);
    } else if (conv.groups == 1 || inputs == 0 || outputs > widest || !needs_patches(conv.geometry)) {
        return false;
    } else if (inputs == outputs && inputs <= kernels.lanes && (inputs == 2 || inputs == 4 || inputs == 8)) {
        plan_strips<T>(conv, "rotated_conv", kernels.by_rotation, rotated_weights<T>(conv),
                       ceil_div(conv.output_channels(), rotated_channels));
    } else if (inputs == 1 && outputs < kernels.lanes) {
        plan_multiplier(conv);
    } else {
        plan_strips<T>(conv, "grouped_conv", kernels.by_outputs, reordered_weights(conv, {0, 3, 2, 1}), conv.groups);
    }
    return true;
}

}  // namespace

bool plan_narrow(Convolution& conv) {
    return visit_float(conv.result.dtype, [&]<class T>(T) { return plan_narrow_as<T>(conv); });
}

}  // namespace muster::cpu
