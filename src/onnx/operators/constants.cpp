// Operators whose result depends only on attributes, shapes and a few numbers.

#include <algorithm>
#include <cmath>

#include "onnx/operators/common.hpp"
#include "onnx/weights.hpp"

namespace muster::onnx {
namespace constant_topic {
namespace {

Value constant(const Call& call) {
    if (call[0]) return call[0];  // an initializer that the caller has replaced
    if (call.tensor) return call.tensor;
    require(call.attributes.entries().size() == 1, "must have exactly one value");
    const std::string& name = call.attributes.entries().front().name;
    const auto shape_for = [&](const auto& list) { return name.ends_with('s') ? Shape{std::ssize(list)} : Shape{}; };
    if (name.starts_with("value_int")) {
        const Ints list = call.attributes.integers(name);
        return integers(call.builder, list, shape_for(list));
    }
    const std::vector<double> list = call.attributes.reals(name);
    return reals(call.builder, list, shape_for(list), DType::f32);
}

Value constant_of_shape(const Call& call) {
    const Value element = call.tensor ? reshape(call.tensor, {}) : full(call.builder, {}, 0, DType::f32);
    return expand(element, Shape(call[0].read_integers()));
}

Value shape(const Call& call) {
    const int rank = call[0].rank();
    const auto bound = [&](int64_t axis) {
        return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
    };
    const int start = bound(call.integer("start", 0));
    const Shape sizes = call[0].shape().sub(start, std::max(start, bound(call.integer("end", rank))));
    return integers(call.builder, sizes, {sizes.rank()});
}

/// How far integers rise from the start to the limit, and how far they fall, modulo 2^64. One of the two is 0.
Value range_distances(const Call& call) {
    if (is_float(call[0].dtype())) return full(call.builder, {0}, 0, DType::i64);
    const Value start = cast(reshape(call[0], {1}), DType::i64);
    const Value limit = cast(reshape(call[1], {1}), DType::i64);
    const Value higher = binary(Function::max, start, limit);
    return concat(Values{higher - start, higher - limit}, 0);
}

constexpr Operator range_measure{"", {}, range_distances};

/// Exact for integers that a double cannot tell apart.
double step_count(const Call& call) {
    const Value delta = call[2];
    require(delta.read_real() != 0, "the step is zero");
    if (is_float(call[0].dtype())) return std::ceil((call[1].read_real() - call[0].read_real()) / delta.read_real());
    const bool rises = delta.read_integer() > 0;
    const auto step = static_cast<std::uint64_t>(delta.read_integer());
    std::uint64_t distance = 0;
    if (call[3]) {
        distance = static_cast<std::uint64_t>(call[3].read_integers()[rises ? 0 : 1]);
    } else {
        const int64_t low = call[rises ? 0 : 1].read_integer();
        const int64_t high = std::max(low, call[rises ? 1 : 0].read_integer());
        distance = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
    }
    const std::uint64_t count = distance == 0 ? 0 : (distance - 1) / (rises ? step : -step) + 1;
    return static_cast<double>(count);
}

Value range(const Call& call) {
    const double count = std::max(step_count(call), 0.0);
    require(count <= max_elements, "a range cannot have {} elements", count);
    const Value start = widened(reshape(call[0], {}));
    const Value steps = cast(arange(call.builder, static_cast<int64_t>(count)), start.dtype());
    return cast(steps * widened(reshape(call[2], {})) + start, call[0].dtype());
}

Value eye_like(const Call& call) {
    const Value x = call[0];
    require(x.rank() == 2, "input must be a matrix, not of shape {}", x.shape());
    const Value is_one = binary(Function::equal, diagonals(call.builder, x.size(0), x.size(1)),
                                int64_scalar(call.builder, call.integer("k", 0)));
    return cast(is_one, call.attributes.has("dtype") ? to_dtype(call.integer("dtype")) : x.dtype());
}

constexpr Operator rows[] = {
    {"Constant", {0}, constant, "value=TENSOR value_float value_floats value_int value_ints"},
    {"ConstantOfShape", {}, constant_of_shape, "value=TENSOR"},
    {"EyeLike", {}, eye_like, "dtype=TYPE k"},
    {"Range", {3}, range, "stash_type", &range_measure, true},
    {"Shape", {}, shape, "start end"},
    {"Size", {}, [](const Call& call) { return int64_scalar(call.builder, call[0].shape().numel()); }},
};

}  // namespace
}  // namespace constant_topic

Operators constant_operators() { return constant_topic::rows; }

}  // namespace muster::onnx
