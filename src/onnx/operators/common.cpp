#include "onnx/operators/common.hpp"

#include "ops/primitives/indexing.hpp"

namespace muster::onnx {

Value checked_counts(Value given, int64_t most) {
    require(is_integer(given.dtype()), "lengths and indices must be integers, not {}", given.dtype());
    const Value counts = cast(given, DType::i64);
    const Value refused = counts + int64_scalar(given.builder(), op::refused_index_shift);
    return gather(arange(given.builder(), most + 1), where(less(counts, 0), refused, counts), 0);
}

Value pad_end(Value x, int64_t axis, int64_t count) {
    if (count <= 0) return slice(x, axis, 0, x.size(axis) + count);
    const Shape none = Shape::filled(x.rank(), 0);
    Shape after = none;
    after[normalize_axis(axis, x.rank())] = count;
    return pad(x, none, after);
}

Value in_blocks(Value x, int64_t axis, int64_t block) {
    const int along = normalize_axis(axis, x.rank());
    Shape shape = x.shape();
    shape[along] = ceil_div(shape[along], block);
    shape.insert(along + 1, block);
    return reshape(pad_end(x, along, shape[along] * block - x.size(along)), shape);
}

Value repeated(Value x, int64_t axis, int64_t times) {
    const int along = normalize_axis(axis, x.rank());
    Shape shape = x.shape();
    shape.insert(along + 1, times);
    return flatten(expand(unsqueeze(x, along + 1), shape), along, along + 1);
}

Value with_channels_last(Value image) {
    Shape order = axes_from(2, image.rank());
    order.insert(0, 0);
    order.push_back(1);
    return permute(image, order);
}

}  // namespace muster::onnx
