#include "ops/shaping.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/primitive.hpp"
#include "ops/value.hpp"

namespace muster::op {
namespace {

Value as_indices(Value indices) {
    require(is_integer(indices.dtype()), "indices must be integers, not {}", indices.dtype());
    return cast(indices, DType::i64);
}

}  // namespace

Value reshape(Value x, Shape shape) {
    if (auto* rest = std::ranges::find(shape, -1); rest != shape.end()) {
        const Shape asked = shape;
        *rest = 1;
        const bool is_positive = std::ranges::all_of(shape, [](int64_t size) { return size > 0; });
        require(is_positive && x.shape().numel() % shape.numel() == 0, "cannot reshape {} to {}", x.shape(), asked);
        *rest = x.shape().numel() / shape.numel();
    }
    return shape == x.shape() ? x : emit(Reshape{shape}, {x});
}

Value flatten(Value x, int64_t first, int64_t last) {
    if (x.rank() == 0) x = reshape(x, {1});
    const int begin = normalize_axis(first, x.rank());
    const int end = normalize_axis(last, x.rank()) + 1;
    require(begin < end, "the first axis to flatten, {}, comes after the last, {}", first, last);
    Shape shape = x.shape();
    shape[begin] = x.shape().sub(begin, end).numel();
    for (int axis = end - 1; axis > begin; --axis) shape.erase(axis);
    return reshape(x, shape);
}

Value unsqueeze(Value x, int64_t axis) {
    Shape shape = x.shape();
    shape.insert(normalize_axis(axis, x.rank() + 1), 1);
    return reshape(x, shape);
}

Value squeeze(Value x, int64_t axis) {
    require(x.size(axis) == 1, "axis {} of {} does not have size 1", axis, x.shape());
    Shape shape = x.shape();
    shape.erase(normalize_axis(axis, x.rank()));
    return reshape(x, shape);
}

Value permute(Value x, Shape axes) {
    for (int64_t& axis : axes) axis = normalize_axis(axis, x.rank());
    return axes == identity_axes(x.rank()) ? x : emit(Permute{axes}, {x});
}

Value transpose(Value x, int64_t axis_a, int64_t axis_b) {
    Shape axes = identity_axes(x.rank());
    std::swap(axes[normalize_axis(axis_a, x.rank())], axes[normalize_axis(axis_b, x.rank())]);
    return permute(x, axes);
}

Value expand(Value x, const Shape& shape) { return shape == x.shape() ? x : emit(Expand{shape}, {x}); }

Value slice(Value x, int64_t axis, int64_t start, int64_t count, int64_t step) {
    if (start == 0 && count == x.size(axis) && step == 1) return x;
    return emit(Slice{normalize_axis(axis, x.rank()), start, count, step}, {x});
}

Value flip(Value x, int64_t axis) { return slice(x, axis, x.size(axis) - 1, x.size(axis), -1); }

Value concat(const Values& parts, int64_t axis) {
    require(!parts.empty(), "there is nothing to concatenate");
    const int along = normalize_axis(axis, parts[0].rank());
    Concat whole{parts[0].shape()};
    whole.shape[along] = 0;
    for (const Value& part : parts) {
        Shape across = part.shape();
        if (across.rank() == whole.shape.rank()) across[along] = whole.shape[along];
        require(across == whole.shape, "shapes {} and {} differ outside axis {}", parts[0].shape(), part.shape(),
                along);
        whole.corners.push_back(Shape::filled(across.rank(), 0));
        whole.corners.back()[along] = whole.shape[along];
        whole.shape[along] += part.size(along);
        require(whole.shape[along] <= max_elements, "the result has too many elements");
    }
    return parts.size() == 1 ? parts[0] : emit(std::move(whole), parts);
}

Value gather(Value x, Value indices, int64_t axis) {
    const int along = normalize_axis(axis, x.rank());
    Shape shape = x.shape();
    shape.erase(along);
    for (int i = 0; i < indices.rank(); ++i) shape.insert(along + i, indices.shape()[i]);

    indices = as_indices(indices);
    if (indices.shape().numel() == 1 && indices.is_constant()) {
        return reshape(slice(x, along, checked_index(indices.read_integer(), x.size(along)), 1), shape);
    }
    return reshape(emit(Gather{along}, {x, flatten(indices)}), shape);
}

Value gather_elements(Value x, Value indices, int64_t axis) {
    return emit(GatherElements{normalize_axis(axis, x.rank())}, {x, as_indices(indices)});
}

Value update_slice(Value x, Value update, int64_t axis, Value offsets) {
    return emit(UpdateSlice{normalize_axis(axis, x.rank())}, {x, update, flatten(as_indices(offsets))});
}

Value scatter_elements(Value x, Value indices, Value updates, int64_t axis, Function combine) {
    result_dtype(combine, std::array{&x.type(), &updates.type()});
    return emit(ScatterElements{normalize_axis(axis, x.rank()), combine}, {x, as_indices(indices), updates});
}

Value positions_along(Value x, int64_t axis) {
    Shape shape = Shape::filled(x.rank(), 1);
    shape[normalize_axis(axis, x.rank())] = x.size(axis);
    return reshape(arange(x.builder(), x.size(axis)), shape);
}

Value fill_tail(Value x, int64_t axis, Value length, double fill) {
    return where(binary(Function::less, positions_along(x, axis), length), x, scalar_like(x, fill));
}

Value resample(Value x, int64_t axis, int64_t taps, const Ints& indices, const std::vector<double>& weights) {
    const Shape table{std::ssize(indices) / taps, taps};
    const DType dtype = x.dtype() == DType::f64 ? DType::f64 : DType::f32;
    require_one_float_dtype(std::array{&x.type()});
    const Values inputs{cast(x, dtype), integers(x.builder(), indices, table),
                        reals(x.builder(), weights, table, dtype)};
    return cast(emit(Resample{normalize_axis(axis, x.rank())}, inputs), x.dtype());
}

}  // namespace muster::op
