#include <algorithm>

#include "base/elements.hpp"
#include "onnx/operators/common.hpp"
#include "ops/primitives/indexing.hpp"

namespace muster::onnx {
namespace indexing_topic {
namespace {

/// Of each element and its updates. Integers round down.
Value scattered_mean(Value data, Value indices, Value updates, int64_t axis) {
    const DType dtype = is_float(data.dtype()) ? widened(data).dtype() : DType::i64;
    const auto total = [&](Value first, Value terms) {
        return scatter_elements(cast(first, dtype), indices, cast(terms, dtype), axis, Function::add);
    };
    const auto ones = [&](Value like) { return full(like.builder(), like.shape(), 1, dtype); };
    const Value counts = total(ones(data), ones(updates));
    Value sums = total(data, updates);
    if (!is_float(dtype)) sums = sums - binary(Function::remainder, sums, counts);
    return cast(sums / counts, data.dtype());
}

Value scattered(const Call& call, Value data, Value indices, Value updates, int64_t axis) {
    constexpr Function functions[] = {Function::cast, Function::add, Function::mul, Function::min, Function::max};
    const int reduction = call.choice("reduction", {"none", "add", "mul", "min", "max", "mean"});
    if (reduction == std::ssize(functions)) return scattered_mean(data, indices, updates, axis);
    return scatter_elements(data, indices, updates, axis, functions[reduction]);
}

Value scatter(const Call& call) { return scattered(call, call[0], call[1], call[2], call.integer("axis", 0)); }

/// Looking a coordinate up checks its range and counts a negative one from the end. A single constant is read while
/// planning, which must not take a table as long as the axis.
Value checked_coordinates(Value given, int64_t size) {
    if (given.shape().numel() != 1 || !given.is_constant() || !is_integer(given.dtype())) {
        return gather(arange(given.builder(), size), given, 0);
    }
    const int64_t coordinate = op::checked_index(given.read_integer(), size);
    return op::integers(given.builder(), {&coordinate, 1}, given.shape());
}

/// For GatherND and ScatterND: `data` with the axes that are indexed joined into one, and the row of it that each
/// index names.
struct Rows {
    Value data;
    Value indices;
};

Rows as_rows(Value data, Value indices, int64_t batch_axes) {
    const int64_t depth = indices.size(-1);
    require(batch_axes >= 0 && batch_axes < indices.rank() && batch_axes + depth <= data.rank(),
            "indices of shape {} with {} batch axes do not suit data of shape {}", indices.shape(), batch_axes,
            data.shape());
    const auto indexed = static_cast<int>(batch_axes + depth);
    Shape one_each = indices.shape();
    one_each[-1] = 1;
    Value row = full(data.builder(), one_each, 0, DType::i64);
    for (int axis = 0; axis < indexed; ++axis) {
        require(axis >= batch_axes || indices.size(axis) == data.size(axis), "shapes {} and {} differ in the batch",
                data.shape(), indices.shape());
        const Value coordinate = axis < batch_axes
                                     ? positions_along(indices, axis)
                                     : checked_coordinates(slice(indices, -1, axis - batch_axes, 1), data.size(axis));
        row = row * static_cast<double>(data.size(axis)) + coordinate;
    }
    Shape shape = sizes_from(indexed, data);
    shape.insert(0, data.shape().sub(0, indexed).numel());
    return {reshape(data, shape), squeeze(row, -1)};
}

Value gather_nd(const Call& call) {
    const Rows rows = as_rows(call[0], call[1], call.integer("batch_dims", 0));
    return gather(rows.data, rows.indices, 0);
}

Value scatter_nd(const Call& call) {
    const Rows rows = as_rows(call[0], call[1], 0);
    Shape expected = rows.indices.shape();
    for (const int64_t size : sizes_from(1, rows.data)) expected.push_back(size);
    require(call[2].shape() == expected, "updates must have shape {}, not {}", expected, call[2].shape());

    const Shape matrix{rows.indices.shape().numel(), sizes_from(1, rows.data).numel()};
    const Value result = scattered(call, reshape(rows.data, {rows.data.size(0), matrix[1]}),
                                   expand(reshape(rows.indices, {matrix[0], 1}), matrix), reshape(call[2], matrix), 0);
    return reshape(result, call[0].shape());
}

Value one_hot(const Call& call) {
    const int64_t axis = call.integer("axis", -1);
    const int64_t depth = call[1].read_integer();
    require(call[2].shape() == Shape{2}, "values must have shape [2], not {}", call[2].shape());
    const Value given = unsqueeze(cast(call[0], DType::i64), axis);
    const Value indices = where(less(given, 0), given + static_cast<double>(depth), given);
    Shape classes = Shape::filled(given.rank(), 1);
    classes[axis] = depth;
    const Value is_hot = binary(Function::equal, indices, reshape(arange(call.builder, depth), classes));
    return where(is_hot, slice(call[2], 0, 1, 1), slice(call[2], 0, 0, 1));
}

Value triangle(const Call& call) {
    const Value x = call[0];
    const Value diagonal = diagonals(call.builder, x.size(-2), x.size(-1));
    const Value k = call[1] ? reshape(call[1], {}) : int64_scalar(call.builder, 0);
    return where(call.flag("upper", true) ? less(diagonal, k) : less(k, diagonal), scalar_like(x, 0), x);
}

Value flat_flags(Value x) { return cast(cast(flatten(x), DType::boolean), DType::i64); }

template <size_t Input>
constexpr Operator count_of_true{
    "", {}, [](const Call& call) { return reduce(Function::add, flat_flags(call[Input]), {0}); }};

/// The row-major positions of the `count` elements that are not zero. All others are sent to one spare place.
Value true_positions(Value x, int64_t count) {
    const Value flags = flat_flags(x);
    const Value places = where(greater(flags, 0), cumsum(flags, 0) - 1, int64_scalar(x.builder(), count));
    const Value table = full(x.builder(), {count + 1}, 0, DType::i64);
    return slice(scatter_elements(table, places, positions_along(flags, 0), 0), 0, 0, count);
}

Value non_zero(const Call& call) {
    Shape sizes = call[0].shape();
    for (int64_t& size : sizes) size = std::max<int64_t>(size, 1);
    const auto column = [&](const Shape& values) { return integers(call.builder, values, {values.rank(), 1}); };
    const Value positions = true_positions(call[0], call[1].read_integer());
    return binary(Function::remainder, positions / column(Layout::contiguous(sizes).strides), column(sizes));
}

Value compress(const Call& call) {
    const Value x = call.attributes.has("axis") ? call[0] : flatten(call[0]);
    return gather(x, true_positions(call[1], call[2].read_integer()), call.integer("axis", 0));
}

/// Writes new keys or values into a cache, in place where nothing else reads that.
Value write_cache(const Call& call) {
    const Value cache = call[0];
    const int axis = normalize_axis(call.integer("axis", -2), cache.rank());
    require(axis > 0, "the axis of the sequence cannot be that of the batch");
    // Were the update left in f32, the whole cache would be widened to match.
    const Value update = is_half_float(call[1].dtype()) ? copy(call[1]) : call[1];
    const Value offsets = call[2] ? call[2] : int64_scalar(call.builder, 0);
    if (call.choice("mode", {"linear", "circular"}) == 0) return update_slice(cache, update, axis, offsets);

    Shape column = Shape::filled(update.rank(), 1);
    column[0] = offsets.shape().numel();
    const Value positions = reshape(cast(offsets, DType::i64), column) + positions_along(update, axis);
    const Value wrapped = binary(Function::remainder, positions, int64_scalar(call.builder, cache.size(axis)));
    return scatter_elements(cache, expand(wrapped, update.shape()), update, axis);
}

Value gather_slices(const Call& call) { return gather(call[0], call[1], call.integer("axis", 0)); }
Value gather_each(const Call& call) { return gather_elements(call[0], call[1], call.integer("axis", 0)); }

constexpr Operator rows[] = {
    {"Compress", {2}, compress, "axis", &count_of_true<1>},
    {"Gather", {2}, gather_slices, "axis"},
    {"GatherElements", {2}, gather_each, "axis"},
    {"GatherND", {2}, gather_nd, "batch_dims"},
    {"NonZero", {}, non_zero, "", &count_of_true<0>},
    {"OneHot", {3}, one_hot, "axis"},
    {"Scatter", {3}, scatter, "axis"},
    {"ScatterElements", {3}, scatter, "axis reduction=none|add|mul|min|max|mean"},
    {"ScatterND", {3}, scatter_nd, "reduction=none|add|mul|min|max|mean"},
    {"TensorScatter", {2, 3}, write_cache, "axis mode=linear|circular"},
    {"Trilu", {1, 2}, triangle, "upper"},
};

}  // namespace
}  // namespace indexing_topic

Operators indexing_operators() { return indexing_topic::rows; }

}  // namespace muster::onnx
