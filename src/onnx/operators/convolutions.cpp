#include "onnx/operators/common.hpp"
#include "ops/layers.hpp"

namespace muster::onnx {

Shape kernel_of(const Call& call) {
    const Shape kernel = sizes_from(2, call[1]);
    const Shape declared(call.attributes.integers("kernel_shape", Ints{}));
    require(declared.empty() || declared == kernel, "kernel_shape is {}, but the weight has shape {}", declared,
            call[1].shape());
    return kernel;
}

namespace convolution_topic {
namespace {

Value convolution(const Call& call) {
    return conv(call[0], call[1], call[2], sliding_window(call, kernel_of(call)), call.integer("group", 1));
}

Value transposed_convolution(const Call& call) {
    const Shape kernel = kernel_of(call);
    const Shape lengths = sizes_from(2, call[0]);
    require(lengths.rank() == kernel.rank(), "input of shape {} does not suit a weight of shape {}", call[0].shape(),
            call[1].shape());
    op::Window window = explicit_window(call, kernel);
    const Ints extra = per_axis(call, "output_padding", kernel.size(), 0);
    Shape asked(call.attributes.integers("output_shape", Ints{}));
    if (asked.rank() == call[0].rank()) asked = asked.sub(2, asked.rank());
    require(asked.empty() || asked.rank() == kernel.rank(), "output_shape {} does not suit a kernel of size {}", asked,
            kernel);
    asked.numel();  // throws if a size is negative or too large

    Shape size;
    for (int i = 0; i < kernel.rank(); ++i) {
        op::WindowAxis& axis = window[i];
        require(extra[i] >= 0 && extra[i] <= INT32_MAX, "output_padding cannot be {}", extra[i]);
        const int64_t stretched = Shape{lengths[i], axis.stride}.numel();
        const int64_t unpadded = stretched - axis.stride + axis.span() + extra[i];
        if (!asked.empty() || pads_to_same(call)) {
            size.push_back(asked.empty() ? std::min(stretched, unpadded) : asked[i]);
            share_padding(call, axis, unpadded - size[i]);
        } else {
            size.push_back(unpadded - axis.pad_begin - axis.pad_end);
        }
    }
    return conv_transpose(call[0], call[1], call[2], window, size, call.integer("group", 1));
}

Value columns_to_image(const Call& call) {
    const Value columns = call[0];
    const Shape size(call[1].read_integers());
    const Shape kernel(call[2].read_integers());
    size.numel();  // throws if a size is negative or too large
    const op::Window window = explicit_window(call, kernel);
    require(columns.rank() == 3 && size.rank() == kernel.rank() && columns.size(1) % kernel.numel() == 0,
            "input of shape {} does not hold blocks of {} for an image of {}", columns.shape(), kernel, size);
    Shape shape{columns.size(0), columns.size(1) / kernel.numel(), kernel.numel()};
    for (int i = 0; i < size.rank(); ++i) shape.push_back(window[i].positions(size[i]));
    return cast(fold(reshape(as_real(columns), shape), window, size), columns.dtype());
}

constexpr Operator rows[] = {
    {"Col2Im", {3}, columns_to_image, "dilations pads strides"},
    {"Conv", {2, 3}, convolution, convolution_attributes},
    {"ConvTranspose",
     {2, 3},
     transposed_convolution,
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations group kernel_shape output_padding output_shape pads "
     "strides"},
};

}  // namespace
}  // namespace convolution_topic

Operators convolution_operators() { return convolution_topic::rows; }

}  // namespace muster::onnx
