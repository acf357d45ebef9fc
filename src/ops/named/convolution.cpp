#include <algorithm>

#include "base/error.hpp"
#include "ops/elementwise.hpp"
#include "ops/layers.hpp"
#include "ops/named/arguments.hpp"
#include "ops/named/define.hpp"
#include "ops/named/promotion.hpp"
#include "ops/shaping.hpp"

namespace muster::op::named {
namespace convolution_topic {
namespace {

Shape kernel_size_of(const Images& images, Value weight, int64_t groups) {
    require(weight.rank() == images.x.rank(), "weight must have {} axes, not shape {}", images.x.rank(),
            weight.shape());
    require(groups >= 1 && weight.size(0) >= groups && weight.size(0) % groups == 0,
            "cannot divide a weight of shape {} into {} groups", weight.shape(), groups);
    require(images.size().numel() > 0 || images.x.size(0) == 0 || images.x.size(1) == 0,
            "only the batch or the channels may be empty, but input has shape {}", images.x.shape());
    return weight.shape().sub(2, weight.rank());
}

void pad_as_named(Window& window, const std::string& padding) {
    if (padding == "valid") return;
    require(padding == "same", "padding must be integers, 'valid' or 'same', not '{}'", padding);
    for (WindowAxis& axis : window) {
        require(axis.stride == 1, "padding 'same' needs a stride of 1, not {}", axis.stride);
        axis.pad_begin = (axis.span() - 1) / 2;
        axis.pad_end = axis.span() - 1 - axis.pad_begin;
    }
}

template <int Axes>
Value convolve(Value input, Value weight, Value bias, const Ints& stride, const IntsOrText& padding,
               const Ints& dilation, int64_t groups) {
    const Images images(input, Axes);
    const Ints* amounts = std::get_if<Ints>(&padding);
    Window window = window_of(kernel_size_of(images, weight, groups), stride, amounts ? *amounts : Ints{0}, dilation);
    if (amounts == nullptr) pad_as_named(window, std::get<std::string>(padding));
    const Value result = conv(images.x, weight, bias, window, groups);
    // PyTorch makes no channels out of none.
    return images.like_input(images.x.size(1) == 0 ? slice(result, 1, 0, 0) : result);
}

template <int Axes>
Value convolve_transposed(Value input, Value weight, Value bias, const Ints& stride, const Ints& padding,
                          const Ints& output_padding, int64_t groups, const Ints& dilation) {
    const Images images(input, Axes);
    const Window window = window_of(kernel_size_of(images, weight, groups), stride, padding, dilation);
    require(weight.size(1) > 0, "weight of shape {} has no output channels", weight.shape());
    const Shape extra = per_axis(output_padding, Axes, "output_padding");
    Shape size = images.size();
    for (int i = 0; i < Axes; ++i) {
        const WindowAxis& axis = window[i];
        require(extra[i] >= 0 && extra[i] < std::max(axis.stride, axis.dilation),
                "output_padding must be from 0 to less than the stride or the dilation, not {}", extra[i]);
        require(size[i] <= max_elements / axis.stride, "the result has too many elements");
        size[i] = (size[i] - 1) * axis.stride + axis.span() + extra[i] - 2 * axis.pad_begin;
        require(size[i] > 0, "padding of {} leaves nothing of the result", axis.pad_begin);
    }
    return images.like_input(conv_transpose(images.x, weight, bias, window, size, groups));
}

Value im2col(Value input, const Ints& kernel_size, const Ints& dilation, const Ints& padding, const Ints& stride) {
    require_float(input);
    const Images images(input, 2);
    images.require_elements();
    const Window window = window_of(per_axis(kernel_size, 2, "kernel_size"), stride, padding, dilation);
    // Copied while taps and positions are still apart, so that the reshapes are free.
    return images.like_input(flatten(flatten(copy(unfold(images.x, window)), 3), 1, 2));
}

Value col2im(Value input, const Ints& output_size, const Ints& kernel_size, const Ints& dilation, const Ints& padding,
             const Ints& stride) {
    const Images columns(input, 1);
    columns.require_elements();
    const Window window = window_of(per_axis(kernel_size, 2, "kernel_size"), stride, padding, dilation);
    const Shape size = per_axis(output_size, 2, "output_size");
    size.numel();  // throws if it is negative or too large
    const int64_t taps = window_sizes(window).numel();
    const Value x = columns.x;
    require(x.size(1) % taps == 0, "{} rows are no multiple of the kernel's {} elements", x.size(1), taps);
    const Shape positions{window[0].positions(size[0]), window[1].positions(size[1])};
    require(positions.numel() == x.size(2), "the kernel fits at {} positions of an output of size {}, but input has {}",
            positions.numel(), size, x.size(2));
    return columns.like_input(
        fold(reshape(x, {x.size(0), x.size(1) / taps, taps, positions[0], positions[1]}), window, size));
}

#define CONV_PARAMETERS "(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)"
#define TRANSPOSED_PARAMETERS "(input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1)"

constexpr std::array entries{
    define<convolve<1>>("conv1d" CONV_PARAMETERS),
    define<convolve<2>>("conv2d" CONV_PARAMETERS),
    define<convolve<3>>("conv3d" CONV_PARAMETERS),
    define<convolve_transposed<1>>("conv_transpose1d" TRANSPOSED_PARAMETERS),
    define<convolve_transposed<2>>("conv_transpose2d" TRANSPOSED_PARAMETERS),
    define<convolve_transposed<3>>("conv_transpose3d" TRANSPOSED_PARAMETERS),
    define<im2col>("unfold(input, kernel_size, dilation=1, padding=0, stride=1)"),
    define<im2col>("im2col(input, kernel_size, dilation=1, padding=0, stride=1)"),
    define<col2im>("fold(input, output_size, kernel_size, dilation=1, padding=0, stride=1)"),
    define<col2im>("col2im(input, output_size, kernel_size, dilation=1, padding=0, stride=1)"),
};

}  // namespace
}  // namespace convolution_topic

std::span<const Entry> convolution_ops() { return convolution_topic::entries; }

}  // namespace muster::op::named
