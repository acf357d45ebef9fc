#pragma once

// The layers of neural networks. Images are [batch, channels, spatial...]; weights and biases may be absent unless
// they are the point of the op.

#include <string_view>
#include "ops/primitive.hpp"
#include "ops/primitives/matmuls.hpp"
#include "ops/primitives/spatial.hpp"
#include "ops/value.hpp"

namespace muster::op {

/// As NumPy's: vectors count as a row or a column, and leading axes broadcast.
Value matmul(Value a, Value b);

/// The mask may be additive or boolean (true attends). See Attention.
Value attention(const Attention& options, Value query, Value key, Value value, Value mask = {}, Value seed = {},
                Value visible = {}, Value lengths = {});

/// Turns the points whose two coordinates lie along an axis, which counts from the end. It fuses into one pass.
Value rotate_pairs(Value x, Value cosine, Value sine, int64_t pair_axis);

Value conv(Value x, Value weight, Value bias, const Window& window, int64_t groups = 1);

/// The weight is [in channels, out channels / groups, window...]. `size` is the spatial size of the result, which
/// starts `pad_begin` into the full one; the window's pad_end is not used.
Value conv_transpose(Value x, Value weight, Value bias, const Window& window, const Shape& size, int64_t groups = 1);

/// The plain form of QuantizedLayer. Zero points may be absent; the weight's may be one for all outputs.
Value integer_sums(const QuantizedLayer& layer, Value data, Value data_zero, Value weight, Value weight_zero);

/// Absent if it is a constant of zeros.
Value unless_zero(Value x);

Value pool(Pooling kind, Value x, const Window& window, bool ceil_mode = false);

/// Every window of an image, as [batch, channels, taps, positions...]. An absent `fill` pads with zero.
Value unfold(Value x, const Window& window, Value fill = {});

/// The reverse of unfold: see Fold.
Value fold(Value columns, const Window& window, const Shape& size);

/// Over the axes from `first_axis` on. Weight and bias broadcast to x.
Value layer_norm(Value x, int64_t first_axis, Value weight, Value bias, double epsilon);
Value rms_norm(Value x, int64_t first_axis, Value weight, double epsilon);

/// The other inputs have one element per channel. With as many groups as channels, group_norm is instance norm.
Value group_norm(Value x, int64_t groups, Value weight, Value bias, double epsilon);
Value batch_norm(Value x, Value mean, Value variance, Value weight, Value bias, double epsilon);

/// Reshapes one value per channel so that it broadcasts along axis 1 of `image`.
Value per_channel(Value values, Value image);

/// See GridSample. The grid must have the dtype of x.
inline Value grid_sample(const GridSample& options, Value x, Value grid) { return emit(options, {x, grid}); }

/// As NumPy's, such as "bij,bjk->bik". The operands are multiplied from left to right, each pair as one matmul.
Value einsum(std::string_view equation, std::span<const Value> operands);

}  // namespace muster::op
