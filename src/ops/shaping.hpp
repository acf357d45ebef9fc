#pragma once

// Ops that rearrange elements. Any axis may be negative, counting from the end.

#include "ops/function.hpp"
#include "ops/value.hpp"

namespace muster::op {

/// One size may be -1, and takes what is left.
Value reshape(Value x, Shape shape);

/// Joins the axes from `first` to `last`, both included.
Value flatten(Value x, int64_t first = 0, int64_t last = -1);
Value unsqueeze(Value x, int64_t axis);
Value squeeze(Value x, int64_t axis);
Value permute(Value x, Shape axes);
Value transpose(Value x, int64_t axis_a = -2, int64_t axis_b = -1);
Value expand(Value x, const Shape& shape);

/// `count` elements from `start`, which must all exist. The step may be negative.
Value slice(Value x, int64_t axis, int64_t start, int64_t count, int64_t step = 1);
Value flip(Value x, int64_t axis);
Value concat(const Values& parts, int64_t axis);

enum class Padding : std::uint8_t { constant, reflect, edge, wrap };

/// One amount per axis on each side; a negative one crops. An absent `fill` is zero.
Value pad(Value x, const Shape& before, const Shape& after, Padding mode = Padding::constant, Value fill = {});

/// Where `pad` takes its borders from all of the input, this takes them from what is left after cropping.
Value crop_and_pad(Value x, Shape before, Shape after, Padding mode);

/// Replaces an axis by the axes of `indices`, which may be of any integer type.
Value gather(Value x, Value indices, int64_t axis);
Value gather_elements(Value x, Value indices, int64_t axis);

/// `combine` is add, mul, min or max; cast overwrites.
Value scatter_elements(Value x, Value indices, Value updates, int64_t axis, Function combine = Function::cast);

/// `x`, with `update` put at an offset along an axis: one for all, or one for each index of the first axis.
Value update_slice(Value x, Value update, int64_t axis, Value offsets);

/// The positions along one axis of `x`, shaped to broadcast against it.
Value positions_along(Value x, int64_t axis);

/// `x`, with a number in place of all from `length` on along an axis. The length is an int64 without axes.
Value fill_tail(Value x, int64_t axis, Value length, double fill);

/// Replaces an axis by indices.size() / taps weighted sums, each of `taps` of its slices.
Value resample(Value x, int64_t axis, int64_t taps, const Ints& indices, const std::vector<double>& weights);

}  // namespace muster::op
