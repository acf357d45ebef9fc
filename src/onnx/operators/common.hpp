#pragma once

// What most files of rows need.

#include "base/error.hpp"
#include "base/layout.hpp"
#include "onnx/operator.hpp"
#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/reducing.hpp"
#include "ops/shaping.hpp"
#include "ops/window.hpp"

namespace muster::onnx {

inline Value less(Value x, Value y) { return binary(Function::less, x, y); }
inline Value less(Value x, double y) { return less(x, scalar_like(x, y)); }
inline Value greater(Value x, double y) { return less(scalar_like(x, y), x); }

inline Value int64_scalar(op::Builder& builder, int64_t value) { return integers(builder, {&value, 1}, {}); }

/// Integers and booleans as f64, half floats as f32.
inline Value as_real(Value x) { return is_float(x.dtype()) ? widened(x) : cast(x, DType::f64); }

/// The axes from `first` to the last.
inline Shape axes_from(int first, int rank) { return identity_axes(rank).sub(std::min(first, rank), rank); }

/// The sizes of `x` from axis `first` on, if it has any.
inline Shape sizes_from(int first, Value x) { return x.shape().sub(std::min(first, x.rank()), x.rank()); }

/// For each element of a matrix, its column less its row.
inline Value diagonals(op::Builder& builder, int64_t rows, int64_t columns) {
    return arange(builder, columns) - unsqueeze(arange(builder, rows), 1);
}

/// As int64. The run fails at one that is not from 0 to `most`.
Value checked_counts(Value given, int64_t most);

/// With zeros. A negative count crops.
Value pad_end(Value x, int64_t axis, int64_t count);

/// Makes two axes of one, the second of size `block`. Zeros fill the last block.
Value in_blocks(Value x, int64_t axis, int64_t block);

/// Each element along the axis, so many times in a row.
Value repeated(Value x, int64_t axis, int64_t times);

Value with_channels_last(Value image);

// The attributes that convolutions and pools share.

inline constexpr std::string_view convolution_attributes =
    "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations group kernel_shape pads strides";

/// A list attribute that must have `count` elements, each `fallback` if it is missing.
Ints per_axis(const Call& call, std::string_view name, size_t count, int64_t fallback);

/// From strides, dilations and pads.
op::Window explicit_window(const Call& call, const Shape& kernel);

/// The same, with the padding that auto_pad gives for the first input.
op::Window sliding_window(const Call& call, const Shape& kernel);

/// The spatial sizes of a convolution's weight, which is its second input.
Shape kernel_of(const Call& call);

/// From kernel_shape. As in ONNX Runtime, a kernel that is larger than its input, by less than a stride, has one
/// position.
op::Window pool_window(const Call& call);

/// The same, with the overhang that ceil_mode allows turned into padding.
op::Window padded_pool_window(const Call& call);

/// Whether auto_pad asks for a result of the input's size, but for the stride.
bool pads_to_same(const Call& call);

/// Pads both ends by half of `total`, if that is positive. auto_pad says which gets an odd element.
void share_padding(const Call& call, op::WindowAxis& axis, int64_t total);

}  // namespace muster::onnx
