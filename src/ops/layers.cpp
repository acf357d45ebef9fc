#include "ops/layers.hpp"

#include <algorithm>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/primitive.hpp"
#include "ops/reducing.hpp"
#include "ops/shaping.hpp"
#include "ops/value.hpp"

namespace muster::op {
namespace {

Shape joined(Shape first, const Shape& second) {
    for (const int64_t size : second) first.push_back(size);
    return first;
}

Value normalize(const LayerNorm& norm, Value x, int64_t first_axis, Value weight, Value bias) {
    const int first = normalize_axis(first_axis, x.rank());
    const Shape row = x.shape().sub(first, x.rank());
    const Value rows = flatten(widened(x), first);
    for (Value* affine : {&weight, &bias}) {
        if (!*affine) continue;
        require(broadcasts_to(affine->shape(), x.shape()), "weight or bias of shape {} does not suit input of shape {}",
                affine->shape(), x.shape());
        *affine = cast(*affine, rows.dtype());
    }
    const auto is_per_row = [&](Value affine) { return !affine || affine.shape() == row; };
    if (is_per_row(weight) && is_per_row(bias)) {
        const Value result = emit(norm, {rows, weight ? flatten(weight) : weight, bias ? flatten(bias) : bias});
        return cast(reshape(result, x.shape()), x.dtype());
    }
    Value result = reshape(emit(norm, {rows, {}, {}}), x.shape());
    if (weight) result = result * weight;
    return cast(bias ? result + bias : result, x.dtype());
}

/// A max pool for the integers that no float can hold.
Value largest_in_windows(Value x, Window window, bool ceil_mode) {
    const Shape positions = window_positions(window, x.shape(), ceil_mode);
    for (int i = 2; i < x.rank(); ++i) {
        WindowAxis& axis = window[i - 2];
        axis.pad_end = std::max<int64_t>(axis.coordinate(positions[i] - 1, axis.size - 1) + 1 - x.size(i), 0);
    }
    return reduce(Function::max, unfold(x, window, scalar_like(x, -INFINITY)), {2}, false);
}

}  // namespace

Value matmul(Value a, Value b) {
    require(a.rank() >= 1 && b.rank() >= 1, "inputs must have at least one axis, not shapes {} and {}", a.shape(),
            b.shape());
    if (b.rank() == 1) return squeeze(matmul(a, unsqueeze(b, 1)), -1);
    if (a.rank() == 1) return squeeze(matmul(unsqueeze(a, 0), b), -2);
    return emit(MatMul{}, {a, b, {}, {}});
}

Value attention(const Attention& options, Value query, Value key, Value value, Value mask, Value seed, Value visible,
                Value lengths) {
    require_one_float_dtype(std::array{&query.type(), &key.type(), &value.type()});
    const Value wide = widened(query);
    if (mask && mask.dtype() == DType::boolean) mask = where(mask, scalar_like(wide, 0), scalar_like(wide, -INFINITY));
    return cast(emit(options, {wide, widened(key), widened(value), widened(mask), seed, visible, lengths}),
                query.dtype());
}

Value rotate_pairs(Value x, Value cosine, Value sine, int64_t pair_axis) {
    Shape along = Shape::filled(static_cast<int>(-pair_axis), 1);
    along[0] = 2;
    return x * cosine + flip(x, pair_axis) * (sine * reals(x.builder(), std::array{-1.0, 1.0}, along, sine.dtype()));
}

Value conv(Value x, Value weight, Value bias, const Window& window, int64_t groups) {
    weight.builder();  // throws if absent
    return emit(Conv{window, groups, {}}, {x, weight, bias, {}});
}

Value conv_transpose(Value x, Value weight, Value bias, const Window& window, const Shape& size, int64_t groups) {
    require_one_float_dtype(std::array{&x.type(), &weight.type(), bias ? &bias.type() : nullptr});
    require(x.shape().size() == window.size() + 2 && weight.rank() == x.rank(),
            "input and weight must have {} axes, not shapes {} and {}", window.size() + 2, x.shape(), weight.shape());
    require(weight.size(0) == x.size(1), "weight has {} input channels, input has {}", weight.size(0), x.size(1));
    require(groups >= 1 && groups <= std::max<int64_t>(x.size(1), 1) && x.size(1) % groups == 0,
            "cannot divide {} input channels into {} groups", x.size(1), groups);
    const int64_t batch = x.size(0);
    const int64_t depth = x.size(1) / groups;
    const int64_t width = weight.size(1);
    const Shape positions = x.shape().sub(2, x.rank());
    const int64_t pixels = positions.numel();
    const int64_t taps = weight.shape().sub(2, x.rank()).numel();

    // One product gives each pixel's share for every tap, channels innermost; fold then adds the shares up.
    const Value rows = transpose(reshape(widened(x), {batch, groups, depth, pixels}));
    const Value kernels = transpose(reshape(widened(weight), {groups, depth, width, taps}));
    const Value shares = reshape(matmul(rows, flatten(kernels, 2)), {batch, groups, pixels, taps, width});
    const Value columns = reshape(permute(shares, {0, 1, 4, 3, 2}), joined({batch, groups * width, taps}, positions));
    const Value image = fold(columns, window, size);
    return cast(bias ? image + per_channel(widened(bias), image) : image, x.dtype());
}

Value unless_zero(Value x) {
    const auto is_zero = [](double value) { return value == 0; };
    return x && x.is_constant() && std::ranges::all_of(x.read_reals(), is_zero) ? Value{} : x;
}

Value integer_sums(const QuantizedLayer& layer, Value data, Value data_zero, Value weight, Value weight_zero) {
    Values inputs(quantized_inputs);
    inputs[matmul_data] = data;
    inputs[matmul_weight] = weight;
    inputs[quantized_data_zero] = data_zero;
    if (weight_zero && weight_zero.rank() == 0 && weight.rank() > 0)
        weight_zero = expand(weight_zero, {weight.size(0)});
    inputs[quantized_weight_zero] = weight_zero;
    layer.infer(types_of(inputs));  // before zero points that do not suit could be dropped
    inputs[quantized_weight_zero] = unless_zero(weight_zero);
    return emit(layer, inputs);
}

Value pool(Pooling kind, Value x, const Window& window, bool ceil_mode) {
    if (kind == Pooling::max && is_integer(x.dtype()) && !is_byte(x.dtype())) {
        if (size_of(x.dtype()) == 8) return largest_in_windows(x, window, ceil_mode);
        return cast(pool(kind, cast(x, size_of(x.dtype()) <= 2 ? DType::f32 : DType::f64), window, ceil_mode),
                    x.dtype());
    }
    return emit(Pool{kind, window, ceil_mode}, {x});
}

Value unfold(Value x, const Window& window, Value fill) {
    window_positions(window, x.shape());  // throws if they do not suit
    Shape before{0, 0};
    Shape after{0, 0};
    for (const WindowAxis& axis : window) {
        before.push_back(axis.pad_begin);
        after.push_back(axis.pad_end);
    }
    const int rank = x.rank();
    x = pad(x, before, after, Padding::constant, fill);
    Shape taps_first{0, 1};
    for (int axis = 2; axis < rank; ++axis) {
        x = emit(Windows{axis, window[axis - 2].size, window[axis - 2].stride, window[axis - 2].dilation}, {x});
        taps_first.insert(axis, rank + axis - 2);
        taps_first.push_back(axis);
    }
    return flatten(permute(x, taps_first), 2, rank - 1);
}

Value fold(Value columns, const Window& window, const Shape& size) { return emit(Fold{window, size}, {columns}); }

Value layer_norm(Value x, int64_t first_axis, Value weight, Value bias, double epsilon) {
    return normalize({epsilon}, x, first_axis, weight, bias);
}

Value rms_norm(Value x, int64_t first_axis, Value weight, double epsilon) {
    return normalize({epsilon, false}, x, first_axis, weight, {});
}

Value group_norm(Value x, int64_t groups, Value weight, Value bias, double epsilon) {
    require(groups >= 1 && x.size(1) % groups == 0, "cannot divide {} channels into {} groups", x.size(1), groups);
    const Value rows = reshape(widened(x), {x.size(0), groups, x.shape().sub(1, x.rank()).numel() / groups});
    Value result = reshape(layer_norm(rows, -1, {}, {}, epsilon), x.shape());
    if (weight) result = result * per_channel(cast(weight, result.dtype()), x);
    if (bias) result = result + per_channel(cast(bias, result.dtype()), x);
    return cast(result, x.dtype());
}

Value batch_norm(Value x, Value mean, Value variance, Value weight, Value bias, double epsilon) {
    require_one_float_dtype(std::array{&x.type()});
    const Value wide = widened(x);
    const auto along_channels = [&](Value values) { return per_channel(cast(values, wide.dtype()), x); };
    const Value deviation = unary(Function::sqrt, along_channels(variance) + epsilon);
    const Value scale = (weight ? along_channels(weight) : scalar_like(wide, 1)) / deviation;
    const Value shift = (bias ? along_channels(bias) : scalar_like(wide, 0)) - along_channels(mean) * scale;
    return cast(wide * scale + shift, x.dtype());
}

Value per_channel(Value values, Value image) {
    const int64_t channels = image.size(1);
    require(values.shape() == Shape{channels}, "expected one value for each of {} channels, not shape {}", channels,
            values.shape());
    Shape shape = Shape::filled(image.rank() - 1, 1);
    shape[0] = channels;
    return reshape(values, shape);
}

}  // namespace muster::op
