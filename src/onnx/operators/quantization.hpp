#pragma once

// What the quantised operators of both domains are made of. Zero points may be absent, and they and scales broadcast.

#include "onnx/operators/common.hpp"

namespace muster::onnx {

/// x - zero, in f32.
Value centred(Value x, Value zero);

/// In f32.
Value dequantized(Value x, Value scale, Value zero);

/// From steps that are not yet whole to `dtype`, or to a narrow type that it carries.
Value saturated(Value steps, Value zero, DType dtype, const NarrowType* narrow = nullptr);

/// The exact int32 product of two centred 8-bit tensors, for the shapes that QuantizedLayer does not take.
Value integer_matmul(Value a, Value b);

/// Gives each element of an axis of `size` the value of its block.
Value repeated_in_blocks(Value values, int64_t axis, int64_t block, int64_t size);

/// A scalar, if there is a single value.
Value per_tensor(Value parameter);

/// DynamicQuantizeLinear: the uint8 tensor, its scale and its zero point.
Values quantized_by_range(Value x);

}  // namespace muster::onnx
