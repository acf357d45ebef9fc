#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "kernels/gpu/conv.hpp"
#include "kernels/gpu/tensor_cores.hpp"

namespace muster::gpu {
namespace {

#include "kernels/gpu/source/image.cl"
#include "kernels/gpu/source/patches.cl"
// They need the files above.
#include "kernels/gpu/source/coded.cl"
#include "kernels/gpu/source/convolution.cl"
#include "kernels/gpu/source/depthwise.cl"

/// An image as a matrix of pixels by channels, if it can be seen so.
std::optional<Layout> as_pixels(const Layout& image) {
    const Layout last = image.permuted(channels_last_axes(image.rank()));
    return last.reshaped({last.shape.sub(0, last.rank() - 1).numel(), image.shape[1]});
}

/// Likewise, copied if need be. An absent operand never steps, so it never needs that.
Operand pixels_of(Planner& planner, const Operand& image) {
    if (const std::optional<Layout> layout = as_pixels(image.layout)) return image.viewed_as(*layout);
    const Operand copy = in_order(planner, image, channels_last_axes(image.layout.rank()));
    return copy.viewed_as(as_pixels(copy.layout).value());
}

/// A volume with its channels as two axes: the groups, and those of one group.
Layout in_groups(const Layout& image, int64_t groups) {
    Layout layout = as_volume(image);
    layout.shape[1] /= groups;
    layout.shape.insert(1, groups);
    layout.strides.insert(1, layout.strides[1] * layout.shape[2]);
    return layout;
}

Operand plan_depthwise(const Request& request, const op::Conv& conv) {
    Planner& planner = request.planner;
    const Operand& image = request.inputs[op::matmul_data];
    const Operand result = request.allocate_result(image.layout.order());
    const Epilogue epilogue(planner, request.inputs, conv.activation, result.layout, 1);
    const int rank = image.layout.rank();
    Shape taps_first = identity_axes(rank).sub(2, rank);
    taps_first.push_back(1);
    taps_first.push_back(0);
    const Operand weights = in_order(planner, request.inputs[op::matmul_weight], taps_first);

    const int64_t channels = weights.shape()[1];
    const int64_t gap = ceil_div(result.shape()[-1], depthwise_run);
    const auto first_pixels = [&](const Layout& layout) { return in_groups(layout, conv.groups).sliced(-1, 0, gap); };
    const Layout to = first_pixels(result.layout);
    DepthwiseParameters parameters{
        .iterator = iterate_over({to, leading_axes(in_groups(image.layout, conv.groups), 2, to.shape),
                                  first_pixels(coordinate_along(result.shape(), 1)), first_pixels(epilogue.bias.layout),
                                  first_pixels(epilogue.residual.layout), coordinate_along(to.shape, 3),
                                  coordinate_along(to.shape, 4), coordinate_along(to.shape, 5)}),
        .gap = gap,
        .channels = channels,
        .channel_step = step_along(image.layout, 1),
        .weight_step = weights.shape()[0],
        .result_step = step_along(result.layout, -1),
        .residual_step = step_along(epilogue.residual.layout, -1),
        .activation = epilogue.parameters(result.dtype)};
    const int64_t reach = describe_sliding(as_volume(conv.window), as_volume(image.layout),
                                           as_volume(result.layout).shape, parameters.axes);

    Source source("depthwise");
    const StoredTypes types = epilogue.types(image.dtype, result.dtype);
    include_epilogue(planner, source.compute_for(types).include("windows"), types.computed(), {epilogue.activation});
    launch_for_each(planner, "depthwise_conv", source, parameters.iterator.count, parameters,
                    {image, weights, epilogue.bias, epilogue.residual}, {result}, reach);
    return result;
}

/// Returns how far a kernel may count.
int64_t describe_image(const op::Conv& conv, const Layout& pixels, const Layout& result, Image& image) {
    image = {.channels = divisor_of(pixels.shape[1] / conv.groups),
             .real_channels = pixels.shape[1] / conv.groups,
             .channel_step = step_along(pixels, 1),
             .image_step = step_along(pixels, 0)};
    return describe_sliding(as_volume(conv.window), as_volume(pixels), as_volume(result).shape, image.axes);
}

/// With its operands as matrices of pixels by channels.
Epilogue for_pixels(Planner& planner, const Epilogue& epilogue) {
    return {pixels_of(planner, epilogue.bias), pixels_of(planner, epilogue.residual), epilogue.activation};
}

/// All but the right operand's.
Gemm steps_of(const GemmLaunch& job) {
    const auto step = [](const Operand& operand, int axis) { return operand ? step_along(operand.layout, axis) : 0; };
    return {.result_row_step = job.result.shape()[1],
            .bias_step = step(job.epilogue.bias, 1),
            .residual_row_step = step(job.epilogue.residual, 0),
            .residual_column_step = step(job.epilogue.residual, 1)};
}

/// Two small images with padding and a stride, whose channels end within a chunk.
Trial convolution_trial(const Planner& planner, op::GpuForm form, const GemmLaunch& job) {
    const auto [rows, columns, depth] = mma_trial_size(planner, form, job);
    const op::Window window{{3, 1, 1, 1, 1}, {2, 2, 1, 1, 0}};
    const Shape image{2, depth / 12 * 2 + 1, ceil_div(rows, 10), 9};
    Shape result = op::window_positions(window, image);
    result[1] = columns;
    return job.epilogue.trial(form, op::Conv{window, 1, job.epilogue.activation}, job.work.types, image,
                              {columns, image[1], 3, 2}, result, 1);
}

Operand plan_tiled(const Request& request, const op::Conv& conv) {
    Planner& planner = request.planner;
    const Shape channels_last = channels_last_axes(request.result.shape.rank());
    const Operand result = request.allocate_result(channels_last);
    const Operand to = pixels_of(planner, result);
    const Epilogue epilogue = for_pixels(planner, {planner, request.inputs, conv.activation, result.layout, 1});
    const Operand& image = request.inputs[op::matmul_data];
    const Operand& weights = request.inputs[op::matmul_weight];
    const int64_t columns = weights.shape()[0] / conv.groups;
    const int64_t channels = weights.shape()[1];
    const int64_t taps = op::window_sizes(conv.window).numel();
    if (conv.groups == 1 && op::is_pointwise(conv.window)) {
        const Operand dense = in_order(planner, weights, channels_last);
        const Operand matrix = dense.viewed_as({{channels, columns}, {1, channels}, dense.layout.offset});
        multiply(planner, op::Conv::name, pixels_of(planner, image), matrix, epilogue, to);
        return result;
    }

    ConvolutionParameters parameters{};
    const int64_t reach = std::max(describe_image(conv, image.layout, result.layout, parameters.image),
                                   reach_of({weights, epilogue.bias, epilogue.residual, to}));
    GemmLaunch job{.name = op::Conv::name,
                   .work = {"convolution", epilogue.types(image.dtype, result.dtype), conv.groups, to.shape()[0],
                            columns, taps * channels, reach, false, corner_indices},
                   .epilogue = epilogue,
                   .result = to};
    const int64_t whole_chunks = round_up(channels, chunk_elements(image.dtype));
    std::optional<op::GpuForm> form =
        conv.groups == 1 || whole_chunks == channels ? mma_form(planner, job.work) : std::nullopt;
    if (form && !is_sound(planner, convolution_trial(planner, *form, job))) form.reset();

    job.left = form ? in_chunks(planner, image, 1) : with_innermost(planner, image, 1);
    job.right = form ? padded_to_chunks(planner, weights, channels_last) : in_order(planner, weights, channels_last);
    job.needed_files = {"windows", "image", form ? "mma_patches" : "patches"};
    job.work.reach = std::max({reach, describe_image(conv, job.left.layout, result.layout, parameters.image),
                               reach_of({job.left, job.right})});
    if (form) {
        job.work.depth = taps * whole_chunks;
        parameters.image.channels = divisor_of(whole_chunks);
        parameters.image.channel_step = 1;
    }
    parameters.gemm = steps_of(job);
    parameters.gemm.right = {.line = job.work.depth, .depth = 1, .is_along_depth = 1};
    parameters.weight_group_step = columns * job.work.depth;
    form ? launch_mma(planner, *form, job, parameters.gemm, parameters)
         : launch_gemm(planner, job, parameters.gemm, parameters);
    return result;
}

}  // namespace

void convolve_codes(Planner& planner, const char* name, const op::Conv& conv, const Operand& data,
                    const CodedWeights& weights, const Epilogue& epilogue, const Operand& result) {
    const Operand image = with_innermost(planner, data, 1);
    const Operand to = pixels_of(planner, result);
    const int64_t depth = op::window_sizes(conv.window).numel() * image.shape()[1] / conv.groups;
    const bool is_signed = weights.codes.dtype == DType::i8;
    CodedParameters parameters{.coding = {.block = divisor_of(std::min(weights.block, depth)),
                                          .blocks = ceil_div(depth, weights.block),
                                          .column_bytes = weights.codes.shape().numel() / to.shape()[1],
                                          .bits = weights.bits,
                                          .flip = is_signed ? 0x80 : 0,
                                          .default_zero = is_signed || weights.scales ? 1 << (weights.bits - 1) : 0}};
    const int64_t reach = std::max(describe_image(conv, image.layout, result.layout, parameters.image),
                                   reach_of({image, weights.codes, epilogue.residual, to}));
    const GemmLaunch job{name,
                         {"coded",
                          {result.dtype},
                          conv.groups,
                          to.shape()[0],
                          to.shape()[1] / conv.groups,
                          depth,
                          reach,
                          false,
                          corner_indices},
                         image,
                         weights.codes,
                         epilogue,
                         to,
                         {"windows", "image", "patches"},
                         {weights.scales, weights.zeros}};
    parameters.gemm = steps_of(job);
    launch_gemm(planner, job, parameters.gemm, parameters);
}

// The smallest tile is 32 channels wide, and would be mostly idle.
bool has_narrow_groups(int64_t groups, const Shape& weights) {
    return groups > 1 && (weights[1] == 1 || std::max(weights[0] / groups, weights[1]) <= 8);
}

Operand plan(const Request& request, const op::Conv& conv) {
    const bool is_narrow = has_narrow_groups(conv.groups, request.inputs[op::matmul_weight].shape());
    return with_activation(request, conv.activation, [&](const Request& sums) {
        return is_narrow ? plan_depthwise(sums, conv) : plan_tiled(sums, conv);
    });
}

Operand plan(const Request& /*request*/, const op::TransposedConv& /*conv*/) {
    fail(ErrorCode::internal, "{} is only made for the CPU", op::TransposedConv::name);
}

Operand plan(const Request& /*request*/, const op::GroupNorm& /*norm*/) {
    fail(ErrorCode::internal, "{} is only made for the CPU", op::GroupNorm::name);
}

Operand plan(const Request& request, const op::SeparableConv& chain) {
    Operand image = request.inputs[0];
    for (size_t stage = 0; stage < chain.stages.size(); ++stage) {
        const auto inputs = op::SeparableConv::inputs_of(stage, image, request.inputs);
        op::Type type{image.dtype, op::window_positions(chain.stages[stage].window, image.shape())};
        type.shape[1] = inputs[op::matmul_weight].shape()[0];
        image = type.shape.numel() == 0 ? request.planner.allocate(type.dtype, Layout::contiguous(type.shape))
                                        : plan(Request{{}, request.planner, inputs, type}, chain.stages[stage]);
    }
    return image;
}

}  // namespace muster::gpu
