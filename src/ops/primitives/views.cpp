#include "ops/primitives/views.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "ops/window.hpp"

namespace muster::op {

Type Reshape::infer(Types inputs) const {
    require(shape.numel() == inputs[0]->shape.numel(), "cannot reshape {} to {}", inputs[0]->shape, shape);
    return {inputs[0]->dtype, shape};
}

Type Permute::infer(Types inputs) const {
    const Shape& shape = inputs[0]->shape;
    require(std::ranges::is_permutation(axes, identity_axes(shape.rank())),
            "{} is not an order of the axes of a tensor of shape {}", axes, shape);
    return {inputs[0]->dtype, Layout{shape, shape}.permuted(axes).shape};
}

Type Slice::infer(Types inputs) const {
    Type type = *inputs[0];
    const int64_t size = type.shape[axis];
    const bool starts_inside = start >= 0 && start < size;
    const bool fits = count == 0 || (count > 0 && step != 0 && starts_inside &&
                                     count - 1 <= (step > 0 ? size - 1 - start : -start) / step);
    require(fits, "{} elements from {} in steps of {} do not fit axis {} of {}", count, start, step, axis, type.shape);
    type.shape[axis] = count;
    return type;
}

Type Expand::infer(Types inputs) const {
    require(broadcasts_to(inputs[0]->shape, shape), "cannot broadcast {} to {}", inputs[0]->shape, shape);
    return {inputs[0]->dtype, shape};
}

Type Windows::infer(Types inputs) const {
    Type type = *inputs[0];
    type.shape[axis] = WindowAxis{size, stride, dilation}.positions(type.shape[axis]);
    type.shape.push_back(size);
    return type;
}

std::optional<Layout> Windows::view(const Layout& input) const {
    Layout result = input.sliced(axis, 0, WindowAxis{size, stride, dilation}.positions(input.shape[axis]), stride);
    result.shape.push_back(size);
    result.strides.push_back(input.sliced(axis, 0, size, dilation).strides[axis]);
    return result;
}

/// From one row to the next is as many elements before as after.
Places Reshape::for_one_row(const RowSplit& split) {
    shape = split.one_row();
    const Shape& from = split.input(0);
    int64_t inner = split.place.inner * split.result.sub(split.place.axis + 1, split.result.rank()).numel();
    for (int axis = from.rank() - 1; axis >= 0; --axis) {
        if (from[axis] % (inner * split.rows) == 0) return {{Place{axis, inner}}};
        if (inner % from[axis] != 0) break;
        inner /= from[axis];
    }
    return std::nullopt;
}

Places Slice::for_one_row(const RowSplit& split) {
    if (axis != split.place.axis) return split.only({0});
    if (step != 1 || !split.keeps_rows_together(start) || !split.keeps_rows_together(split.input(0)[axis]))
        return std::nullopt;
    start /= split.rows;
    count /= split.rows;
    return split.only({0});
}

Places Expand::for_one_row(const RowSplit& split) {
    shape = split.one_row();
    return split.all_broadcast();
}

}  // namespace muster::op
