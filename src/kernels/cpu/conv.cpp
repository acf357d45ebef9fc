// Convolution as a product of patches and weights. Each task gathers the patches of its own few pixels.

#include "kernels/cpu/conv.hpp"

#include <algorithm>
#include <cmath>

#include "base/key.hpp"
#include "kernels/cpu/patches.hpp"
#include "kernels/cpu/planes.hpp"
#include "kernels/cpu/strassen.hpp"

namespace muster::cpu {
namespace {

/// `layout` is that of with_flat_taps.
template <class T>
void pack_panel(const Gemm<T>& gemm, const T* weight, const Layout& layout, Range columns, T* panel) {
    const Strides& strides = layout.strides;
    const int64_t channels = layout.shape[1];
    for (int64_t tap = 0; tap < layout.shape[2]; ++tap) {
        gemm.pack(weight + columns.begin * strides[0] + tap * strides[2], {strides[1], strides[0]}, channels,
                  columns.size(), panel + tap * channels * gemm.panel_width());
    }
}

void plan_strassen_conv(const Convolution& conv) {
    const Geometry& geometry = conv.geometry;
    const Patches<float> patches(geometry, geometry.channels);
    Layer layer{.rows = geometry.rows() * geometry.output[2],
                .depth = patches.depth(),
                .columns = conv.output_channels(),
                .activation = conv.activation,
                .data = conv.image,
                .weight = with_flat_taps(conv.planner, conv.weight),
                .bias = conv.bias,
                .residual = conv.residual,
                .result = conv.result,
                .data_stride = geometry.channels};
    layer.pack = [layout = layer.weight.layout](const Gemm<float>& gemm, const float* weight, Range columns,
                                                float* panel) { pack_panel(gemm, weight, layout, columns, panel); };
    if (needs_patches(geometry)) layer.gather = [patches](auto... arguments) { patches.gather(arguments...); };
    plan_strassen(conv.planner, layer);
}

template <class T>
void plan_direct(Convolution& conv) {
    conv.allow_gaps();
    const Geometry& geometry = conv.geometry;
    const int64_t channels = geometry.channels / conv.groups;
    const int64_t columns = conv.output_channels() / conv.groups;
    const Patches<T> patches(geometry, channels);
    const int64_t depth = patches.depth();
    const Gemm<T> gemm(depth, columns);
    const Operand weights = pack_conv_weights(conv.planner, conv.weight, conv.groups, gemm);

    const bool gathers = needs_patches(geometry);
    // Patches should stay in the second-level cache, unless so few rows would not pay for fetching the weights.
    const int64_t fitting =
        second_level_cache_bytes() / 4 / static_cast<int64_t>(sizeof(T)) / std::max<int64_t>(depth, 1);
    const int64_t most_rows = gathers ? std::clamp<int64_t>(fitting, 96, 384) : 384;
    const GemmTasks tasks(
        {conv.groups, geometry.rows() * geometry.output[2], columns, depth, gemm.panel_width(), most_rows, gathers},
        conv.threads());
    const Scratch scratch(conv.planner, conv.result.dtype, gathers ? tasks.most_rows() * depth : 0, tasks.count());

    launch(conv.planner, op::Conv::name, {conv.image, weights, conv.bias, conv.residual},
           {conv.result, scratch.operand},
           [=, lane_stride = scratch.stride, input_stride = geometry.channels, output_stride = conv.result_stride(),
            epilogue = epilogue_for<T>(conv.activation)](Arguments arguments) {
               const auto weights_of = [&](const GemmTasks::Task& task) {
                   return arguments.at<const T>(op::matmul_weight) + task.batch * gemm.packed_elements(columns) +
                          gemm.packed_elements(task.columns.begin);
               };
               tasks.run([&](const GemmTasks::Task& task, const GemmTasks::Task& next, int lane) {
                   const T* image = arguments.at<const T>(op::matmul_data) + task.batch * channels;
                   T* gathered = arguments.at<T>(matmul_scratch) + lane * lane_stride;
                   if (gathers) patches.gather(image, task.rows, gathered, depth);
                   const int64_t column = task.batch * columns + task.columns.begin;
                   const int64_t corner = task.rows.begin * output_stride + column;
                   gemm.multiply(GemmOperands<T>{.rows = task.rows.size(),
                                                 .columns = task.columns.size(),
                                                 .a = gathers ? gathered : image + task.rows.begin * input_stride,
                                                 .a_stride = gathers ? depth : input_stride,
                                                 .b = weights_of(task),
                                                 .c = arguments.at<T>(matmul_result) + corner,
                                                 .c_stride = output_stride,
                                                 .epilogue = with_operands(epilogue, arguments).shifted(column, corner),
                                                 .next_b = weights_of(next)});
               });
           });
}

/// Only then is a weight times the padding zero.
bool are_known_finite(Planner& planner, const Operand& weight) {
    const Range extent = weight.layout.extent();
    return planner.is_constant(weight) && planner.inspect("is_finite", weight, [&](const std::byte* first) {
        const float* lowest = reinterpret_cast<const float*>(first) + (extent.begin - weight.layout.offset);
        return int64_t{std::all_of(lowest, lowest + extent.size(), [](float value) { return std::isfinite(value); })};
    }) != 0;
}

/// A window that is one frame deep, as in the factored layers of video networks, sees a batch of plain images. Plans
/// nothing, and returns false, unless Winograd's algorithm pays on those.
bool plan_winograd_on_frames(const Convolution& conv) {
    const auto& [depth, height, width] = conv.geometry.window;
    if (conv.image.layout.rank() != 5 || depth.fields() != op::WindowAxis{}.fields()) return false;
    Convolution frames = conv;
    for (Operand* video : {&frames.image, &frames.residual, &frames.result}) {
        if (!*video) continue;
        const Shape shape{video->shape()[0] * video->shape()[2], video->shape()[1], video->shape()[3],
                          video->shape()[4]};
        video->layout = {shape, Layout::channels_last(shape).strides, video->layout.offset};
    }
    const Shape& taps = conv.weight.shape();
    frames.weight.layout = conv.weight.layout.reshaped({taps[0], taps[1], taps[3], taps[4]}).value();
    frames.geometry = Geometry({height, width}, frames.image.shape(), frames.result.shape());
    const int64_t tile = choose_winograd_tile(frames);
    if (tile > 0) plan_winograd(frames, tile);
    return tile > 0;
}

/// For one group in f32.
void plan_dense(Convolution& conv) {
    const Geometry& geometry = conv.geometry;
    if (const int64_t tile = choose_winograd_tile(conv); tile > 0) {
        conv.allow_gaps();
        return plan_winograd(conv, tile);
    }

    if (plan_winograd_on_frames(conv)) return;

    // Going tap by tap adds up each product apart, which takes a long one to pay for.
    const double inside = geometry.channels >= 64 ? share_inside(geometry) : 1;
    if (inside > 0.6 && plan_winograd_on_phases(conv)) return;
    if (inside < 0.8 && are_known_finite(conv.planner, conv.weight)) return plan_tap_by_tap(conv);
    if (suits_strassen(conv.planner, conv.weight, geometry.rows() * geometry.output[2],
                       geometry.taps() * geometry.channels, conv.output_channels()))
        return plan_strassen_conv(conv);
    plan_direct<float>(conv);
}

}  // namespace

Operand with_flat_taps(Planner& planner, Operand weight) {
    const Shape shape{weight.shape()[0], weight.shape()[1], weight.shape().sub(2, weight.layout.rank()).numel()};
    if (!weight.layout.reshaped(shape)) weight = contiguous(planner, weight);
    return weight.viewed_as(weight.layout.reshaped(shape).value());
}

template <class T>
Operand pack_conv_weights(Planner& planner, Operand weight, int64_t groups, const Gemm<T>& gemm) {
    weight = with_flat_taps(planner, weight);
    const int64_t columns = weight.shape()[0] / groups;
    const Layout packed = Layout::contiguous({groups, gemm.packed_elements(columns)});
    return planner.prepare("pack_conv", weight, packed, Key() << gemm.panel_width(), [&] {
        const int64_t width = gemm.panel_width();
        const int64_t panels = ceil_div(columns, width);
        const Split split(groups * panels, gemm.packed_elements(width), planner.options().threads);
        return std::make_shared<HostKernel>([=](Arguments arguments) {
            split.run([&](Range range, int) {
                for (int64_t panel = range.begin; panel < range.end; ++panel) {
                    const int64_t column = panel % panels * width;
                    const int64_t first = panel / panels * columns + column;
                    pack_panel(gemm, arguments.at<const T>(0), weight.layout,
                               {first, first + std::min(width, columns - column)},
                               arguments.at<T>(1) + gemm.packed_elements(panel * width));
                }
            });
        });
    });
}

template Operand pack_conv_weights(Planner&, Operand, int64_t, const Gemm<float>&);

Operand plan(const Request& request, const op::Conv& attributes) {
    if (const Operand result = plan_on_planes(request, attributes)) return result;
    Planner& planner = request.planner;
    const Operand& image = request.inputs[op::matmul_data];
    Convolution conv{.planner = planner,
                     .geometry = Geometry(attributes.window, image.shape(), request.result.shape),
                     .groups = attributes.groups,
                     .activation = attributes.activation,
                     .image = channels_last(planner, image),
                     .weight = request.inputs[op::matmul_weight],
                     .bias = contiguous(planner, request.inputs[op::matmul_bias]),
                     .residual = channels_last(planner, request.inputs[op::matmul_residual]),
                     .result = request.allocate_result(channels_last_axes(image.layout.rank())),
                     .is_intermediate = request.is_intermediate};
    if (attributes.is_depthwise(conv.geometry.channels, conv.output_channels())) {
        plan_depthwise(conv);
        return conv.result;
    }
    if (plan_narrow(conv)) return conv.result;
    if (conv.groups == 1 && conv.result.dtype == DType::f32) {
        plan_dense(conv);
    } else {
        visit_float(conv.result.dtype, [&]<class T>(T) { plan_direct<T>(conv); });
    }
    return conv.result;
}

}  // namespace muster::cpu
