// Views, and ops that join and pad.

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/layout.hpp"
#include "ops/elementwise.hpp"
#include "ops/named/define.hpp"
#include "ops/named/promotion.hpp"
#include "ops/shaping.hpp"

namespace muster::op::named {
namespace shape_topic {
namespace {

/// A tensor without axes takes 0 and -1 as if it had one.
int axis_of(Value input, int64_t dim) { return normalize_axis(dim, std::max(input.rank(), 1)); }

std::array<bool, max_rank> named_axes(Value input, const Ints& dims) {
    std::array<bool, max_rank> is_named{};
    for (const int64_t dim : dims) {
        require(!std::exchange(is_named[axis_of(input, dim)], true), "axis {} is named twice", dim);
    }
    return is_named;
}

Value reshaped(Value input, const Ints& shape) { return reshape(input, Shape(shape)); }
Value permuted(Value input, const Ints& dims) { return permute(input, Shape(dims)); }

Value transposed(Value input, std::optional<int64_t> dim0, std::optional<int64_t> dim1) {
    require(dim0.has_value() == dim1.has_value(), "give both dim0 and dim1, or neither for the last two axes");
    require(dim0 || input.rank() >= 2, "input must have at least 2 axes, not shape {}", input.shape());
    const int first = axis_of(input, dim0.value_or(-2));
    const int second = axis_of(input, dim1.value_or(-1));
    return first == second ? input : transpose(input, first, second);
}

Value squeezed(Value input, const std::optional<Ints>& dim) {
    const auto is_named = named_axes(input, dim.value_or(Ints{}));
    Shape shape;
    for (int axis = 0; axis < input.rank(); ++axis) {
        if (input.size(axis) != 1 || (dim && !is_named[axis])) shape.push_back(input.size(axis));
    }
    return reshape(input, shape);
}

Value broadcast_to(Value input, const Ints& sizes) {
    Shape shape(sizes);
    for (int axis = -std::min(shape.rank(), input.rank()); axis < 0; ++axis) {
        if (shape[axis] == -1) shape[axis] = input.size(axis);
    }
    return expand(input, shape);
}

Value narrow(Value input, int64_t dim, int64_t start, int64_t length) {
    const int64_t size = input.size(dim);
    require(start >= -size && start <= size, "start {} is out of range for an axis of size {}", start, size);
    return slice(input, dim, start < 0 ? start + size : start, length);
}

Values split(Value tensor, const Ints& sizes, int64_t dim, bool is_repeated) {
    constexpr int64_t most_parts = 1 << 16;
    const int64_t size = tensor.size(dim);
    Values parts;
    int64_t start = 0;
    for (size_t i = 0; is_repeated ? i == 0 || start < size : i < sizes.size(); ++i) {
        require(i < most_parts, "cannot split into more than {} parts", most_parts);
        const int64_t length = is_repeated ? std::min(sizes[0], size - start) : sizes[i];
        parts.push_back(slice(tensor, dim, start, length));
        start += length;
    }
    require(start == size, "the sizes add up to {}, but the axis has size {}", start, size);
    return parts;
}

Values split_by(Value tensor, const Ints& sizes, int64_t dim) {
    require(sizes.size() != 1 || sizes[0] > 0 || (sizes[0] == 0 && tensor.size(dim) == 0),
            "cannot split an axis of size {} into parts of {}", tensor.size(dim), sizes.empty() ? 0 : sizes[0]);
    return split(tensor, sizes, dim, sizes.size() == 1);
}

Values chunk(Value input, int64_t chunks, int64_t dim) {
    require(chunks > 0, "chunks must be positive, not {}", chunks);
    if (input.size(dim) > 0) return split(input, {ceil_div(input.size(dim), chunks)}, dim, true);
    return split(input, Ints(std::min<int64_t>(chunks, 1 << 17)), dim, false);
}

Value flipped(Value input, const Ints& dims) {
    const auto is_named = named_axes(input, dims);
    for (int axis = 0; axis < input.rank(); ++axis) {
        if (is_named[axis]) input = flip(input, axis);
    }
    return copy(input);
}

Value cat(const Values& tensors, int64_t dim) {
    require(!tensors.empty(), "there is nothing to concatenate");
    DType dtype = tensors[0].dtype();
    for (const Value& tensor : tensors) dtype = promoted(dtype, tensor.dtype());
    Values parts;
    for (const Value& tensor : tensors) {
        // A tensor of shape [0] joins anything.
        if (tensor.shape() != Shape{0}) parts.push_back(cast(tensor, dtype));
    }
    if (parts.empty()) return copy(cast(tensors[0], dtype));
    const Value joined = concat(parts, dim);
    return parts.size() == 1 ? copy(joined) : joined;
}

Value stack(const Values& tensors, int64_t dim) {
    Values parts;
    for (const Value& tensor : tensors) {
        require(tensor.shape() == tensors[0].shape(), "shapes {} and {} differ", tensors[0].shape(), tensor.shape());
        parts.push_back(unsqueeze(tensor, dim));
    }
    return cat(parts, dim);
}

Padding parse_padding(const std::string& mode) {
    if (mode == "constant") return Padding::constant;
    if (mode == "reflect") return Padding::reflect;
    if (mode == "replicate") return Padding::edge;
    require(mode == "circular", "mode must be 'constant', 'reflect', 'replicate' or 'circular', not '{}'", mode);
    return Padding::wrap;
}

void check_amounts(Padding mode, int64_t size, int64_t before, int64_t after) {
    const int64_t most = mode == Padding::reflect ? size - 1 : mode == Padding::wrap ? size : max_elements;
    require(std::max(before, after) <= most, "this mode pads an axis of size {} by at most {}, not {}", size, most,
            std::max(before, after));
    require(std::min(before, after) >= -max_elements, "cannot crop by {}", std::min(before, after));
    const int64_t left = mode == Padding::constant ? size + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0)
                                                   : size + before + after - (mode == Padding::wrap ? 0 : 1);
    require(left >= 0, "padding by {} and {} crops away an axis of size {}", before, after, size);
}

Value padded(Value input, const Ints& amounts, const std::string& mode_name, const Number& value) {
    const Padding mode = parse_padding(mode_name);
    const auto axes = static_cast<int>(std::min<size_t>(amounts.size() / 2, max_rank + 1));
    require(amounts.size() % 2 == 0 && axes <= input.rank(), "pad must hold pairs for at most {} axes, not {} numbers",
            input.rank(), amounts.size());
    if (mode != Padding::constant) {
        require(!value || value.constant == 0, "only mode 'constant' takes a value");
        const int leading = input.rank() - axes;
        require(axes >= 1 && axes <= 3 && (leading == 1 || leading == 2),
                "mode '{}' pads the last 1 to 3 axes and leaves 1 or 2, not {} of shape {}", mode_name, axes,
                input.shape());
        require(mode == Padding::wrap || input.shape().sub(leading - 1, input.rank()).numel() > 0,
                "only the batch of shape {} may be empty", input.shape());
    }
    Shape before = Shape::filled(input.rank(), 0);
    Shape after = before;
    for (size_t i = 0; i < amounts.size(); i += 2) {
        const int axis = input.rank() - 1 - static_cast<int>(i / 2);
        check_amounts(mode, input.size(axis), amounts[i], amounts[i + 1]);
        before[axis] = amounts[i];
        after[axis] = amounts[i + 1];
    }
    const Value result = mode == Padding::wrap
                             ? crop_and_pad(input, before, after, mode)
                             : pad(input, before, after, mode, value ? value.as(input.dtype()) : Value{});
    return std::ranges::none_of(amounts, [](int64_t amount) { return amount > 0; }) ? copy(result) : result;
}

constexpr std::array entries{
    define<reshaped>("reshape(input, shape)"),
    define<flatten>("flatten(input, start_dim=0, end_dim=-1)"),
    define<transposed>("transpose(input, dim0=None, dim1=None)"),
    define<permuted>("permute(input, dims)"),
    define<squeezed>("squeeze(input, dim=None)"),
    define<unsqueeze>("unsqueeze(input, dim)"),
    define<broadcast_to>("broadcast_to(input, shape)"),
    define<narrow>("narrow(input, dim, start, length)"),
    define<split_by>("split(tensor, split_size_or_sections, dim=0)"),
    define<chunk>("chunk(input, chunks, dim=0)"),
    define<flipped>("flip(input, dims)"),
    define<copy>("clone(input)"),
    define<cast>("cast(input, dtype)"),
    define<cat>("cat(tensors, dim=0)"),
    define<stack>("stack(tensors, dim=0)"),
    define<padded>("pad(input, pad, mode='constant', value=None)"),
};

}  // namespace
}  // namespace shape_topic

std::span<const Entry> shape_ops() { return shape_topic::entries; }

}  // namespace muster::op::named
