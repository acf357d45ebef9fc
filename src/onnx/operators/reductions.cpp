// Operators whose every output depends on a whole row of the input.

#include <cmath>

#include "onnx/operators/common.hpp"

namespace muster::onnx {
namespace reduction_topic {
namespace {

/// Gets half floats widened, and keeps the reduced axes.
using Reduction = Value (*)(Value x, const Shape& axes);

template <Reduction Reduce>
Value reduction(const Call& call) {
    const Value x = call[0];
    Shape axes(call.list("axes", 1).value_or(Ints{}));
    if (axes.empty() && !call.flag("noop_with_empty_axes")) axes = identity_axes(x.rank());
    const Value result = cast(Reduce(widened(x), axes), x.dtype());
    if (call.flag("keepdims", true)) return result;

    Shape shape = result.shape();
    for (const int64_t axis : axes) shape[axis] = -1;
    Shape kept;
    for (const int64_t size : shape) {
        if (size >= 0) kept.push_back(size);
    }
    return reshape(result, kept);
}

template <Function Combine>
Value combined(Value x, const Shape& axes) {
    return reduce(Combine, x, axes);
}

constexpr Reduction sum = combined<Function::add>;

Value average(Value x, const Shape& axes) { return mean(as_real(x), axes); }
Value sum_of_magnitudes(Value x, const Shape& axes) { return sum(unary(Function::abs, x), axes); }
Value sum_of_squares(Value x, const Shape& axes) { return sum(x * x, axes); }
Value length(Value x, const Shape& axes) { return unary(Function::sqrt, sum_of_squares(as_real(x), axes)); }
Value log_of_sum(Value x, const Shape& axes) { return unary(Function::log, sum(as_real(x), axes)); }

Value log_sum_exp(Value x, const Shape& axes) {
    x = as_real(x);
    // Shifting by the largest keeps exp in range, unless that is infinite.
    const Value largest = reduce(Function::max, x, axes);
    const Value shift = where(less(unary(Function::abs, largest), INFINITY), largest, scalar_like(x, 0));
    return log_of_sum(unary(Function::exp, x - shift), axes) + shift;
}

template <bool Largest>
Value position_of_extreme(const Call& call) {
    const Value x = call[0];
    const int64_t axis = call.integer("axis", 0);
    const Value position = call.flag("select_last_index")
                               ? -top_k_indices(flip(x, axis), axis, 1, Largest) + static_cast<double>(x.size(axis) - 1)
                               : top_k_indices(x, axis, 1, Largest);
    return call.flag("keepdims", true) ? position : squeeze(position, axis);
}

Values top_k(const Call& call) {
    const int64_t axis = call.integer("axis", -1);
    const int64_t k = call[1] ? call[1].read_integer() : call.integer("k");
    const Value indices = top_k_indices(call[0], axis, k, call.flag("largest", true));
    return {gather_elements(call[0], indices, axis), indices};
}

/// A running total for any associative function, in log2(size) steps that each double its reach.
Value running(Value (*combine)(Value, Value), Value x, int64_t axis) {
    const int64_t size = x.size(axis);
    for (int64_t reach = 1; reach < size; reach *= 2) {
        const Value later = combine(slice(x, axis, 0, size - reach), slice(x, axis, reach, size - reach));
        x = op::concat({slice(x, axis, 0, reach), later}, axis);
    }
    return x;
}

template <Function Combine>
Value cumulative(const Call& call) {
    const int axis = normalize_axis(call[1].read_integer(), call[0].rank());
    const auto oriented = [&](Value x) { return call.flag("reverse") ? flip(x, axis) : x; };
    Value x = oriented(call[0]);
    if (call.flag("exclusive")) {
        Shape before = Shape::filled(x.rank(), 0);
        Shape after = before;
        before[axis] = 1;
        after[axis] = -1;
        x = pad(x, before, after, op::Padding::constant, scalar_like(x, Combine == Function::add ? 0 : 1));
    }
    return oriented(Combine == Function::add ? cumsum(x, axis)
                                             : running([](Value a, Value b) { return a * b; }, x, axis));
}

Value log_of_added_powers(Value a, Value b) {
    const Value larger = binary(Function::max, a, b);
    const Value sum_of_both = larger + unary(Function::softplus, -unary(Function::abs, a - b));
    return where(less(unary(Function::abs, larger), INFINITY), sum_of_both, larger);
}

Value log_cumulative_sum(const Call& call) { return running(log_of_added_powers, call[0], call.integer("axis", 0)); }

Value hardmax(Value x, int64_t axis) {
    if (x.size(axis) == 0) return x;
    return cast(binary(Function::equal, top_k_indices(x, axis, 1), positions_along(x, axis)), x.dtype());
}

/// Before operator set 13, these took all axes from `axis` on as one.
template <Value (*Normalize)(Value, int64_t)>
Value along_line(const Call& call) {
    if (call.opset >= 13) return Normalize(call[0], call.integer("axis", -1));
    const int64_t axis = call.integer("axis", call[0].rank() > 1 ? 1 : 0);
    return reshape(Normalize(flatten(call[0], axis), -1), call[0].shape());
}

template <Reduction Reduce>
constexpr Operator reduction_row(std::string_view name) {
    return {name, {1, 2}, reduction<Reduce>, "axes keepdims noop_with_empty_axes"};
}

constexpr Operator rows[] = {
    reduction_row<sum_of_magnitudes>("ReduceL1"),
    reduction_row<length>("ReduceL2"),
    reduction_row<log_of_sum>("ReduceLogSum"),
    reduction_row<log_sum_exp>("ReduceLogSumExp"),
    reduction_row<combined<Function::max>>("ReduceMax"),
    reduction_row<average>("ReduceMean"),
    reduction_row<combined<Function::min>>("ReduceMin"),
    reduction_row<combined<Function::mul>>("ReduceProd"),
    reduction_row<sum>("ReduceSum"),
    reduction_row<sum_of_squares>("ReduceSumSquare"),
    {"ArgMax", {}, position_of_extreme<true>, "axis keepdims select_last_index"},
    {"ArgMin", {}, position_of_extreme<false>, "axis keepdims select_last_index"},
    {"TopK", {1, 2, 2}, top_k, "axis k largest sorted"},
    {"CumProd", {2}, cumulative<Function::mul>, "exclusive reverse"},
    {"CumSum", {2}, cumulative<Function::add>, "exclusive reverse"},
    {"LogCumSumExp", {}, log_cumulative_sum, "axis"},
    {"Hardmax", {}, along_line<hardmax>, "axis"},
    {"LogSoftmax", {}, along_line<op::log_softmax>, "axis"},
    {"Softmax", {}, along_line<op::softmax>, "axis"},
};

}  // namespace
}  // namespace reduction_topic

Operators reduction_operators() { return reduction_topic::rows; }

}  // namespace muster::onnx
