#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/layout.hpp"
#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/named/define.hpp"
#include "ops/named/promotion.hpp"
#include "ops/reducing.hpp"
#include "ops/shaping.hpp"

namespace muster::op::named {
namespace reduction_topic {
namespace {

using Dims = std::optional<Ints>;

/// A tensor without axes may still be reduced along axis 0 or -1.
Value with_an_axis(Value x) { return x.rank() == 0 ? flatten(x) : x; }

/// The input of a reduction, and the axes it goes along: all of them if none are named.
struct Reduction {
    Reduction(Value input, const Dims& dim, bool keepdim)
        : x(with_an_axis(input)),
          axes(dim && !dim->empty() ? Shape(*dim) : identity_axes(x.rank())),
          keeps_axes(keepdim && input.rank() > 0) {}

    Value combine(Function function, Value values) const { return reduce(function, values, axes, keeps_axes); }

    int64_t count() const {
        Shape sizes;
        for (const int64_t axis : axes) sizes.push_back(x.size(axis));
        return sizes.numel();
    }

    Value x;
    Shape axes;
    bool keeps_axes;
};

DType total_dtype(Value input, std::optional<DType> asked) {
    return asked.value_or(is_float(input.dtype()) ? input.dtype() : DType::i64);
}

template <Function F>
Value total(Value input, const Dims& dim, bool keepdim, std::optional<DType> dtype) {
    const Reduction along(input, dim, keepdim);
    const Function on_booleans = F == Function::add ? Function::max : Function::min;
    return along.combine(dtype == DType::boolean ? on_booleans : F, cast(along.x, total_dtype(input, dtype)));
}

Value average(Value input, const Dims& dim, bool keepdim, std::optional<DType> dtype) {
    const Reduction along(input, dim, keepdim);
    const DType result = dtype.value_or(input.dtype());
    require(is_float(result), "the result must be floating point, not {}: give a dtype", result);
    return mean(cast(along.x, result), along.axes, along.keeps_axes);
}

template <Function F>
Value extreme(Value input, const Dims& dim, bool keepdim) {
    const Reduction along(input, dim, keepdim);
    require(along.count() > 0, "there is nothing to choose from along axes {} of {}", along.axes, input.shape());
    return along.combine(F, along.x);
}

template <Function F>
Value truth(Value input, const Dims& dim, bool keepdim) {
    const Reduction along(input, dim, keepdim);
    const bool reduces_nothing = dim && dim->empty();
    const Value result =
        reduces_nothing ? copy(cast(input, DType::boolean)) : along.combine(F, cast(along.x, DType::boolean));
    return input.dtype() == DType::u8 ? cast(result, DType::u8) : result;
}

template <bool Root>
Value spread(Value input, const Dims& dim, double correction, bool keepdim) {
    require_float(input);
    const Reduction along(widened(input), dim, keepdim);
    const Value deviation = along.x - mean(along.x, along.axes);
    const double freedom = std::max(static_cast<double>(along.count()) - correction, 0.0);
    const Value variance = along.combine(Function::add, deviation * deviation) / freedom;
    return cast(Root ? unary(Function::sqrt, variance) : variance, input.dtype());
}

Value logsumexp(Value input, const Ints& dim, bool keepdim) {
    const DType dtype = float_for(input.dtype());
    const Reduction along(widened(cast(input, dtype)), dim, keepdim);
    const Value largest = reduce(Function::max, along.x, along.axes);
    const Value is_finite = binary(Function::less, unary(Function::abs, largest), scalar_like(largest, INFINITY));
    const Value shift = where(is_finite, largest, scalar_like(largest, 0));
    const Value sum = along.combine(Function::add, unary(Function::exp, along.x - shift));
    return cast(unary(Function::log, sum) + reshape(shift, sum.shape()), dtype);
}

template <bool Largest>
Value position_of_extreme(Value input, std::optional<int64_t> dim, bool keepdim) {
    require(input.dtype() != DType::boolean, "bool input is not supported");
    const Value x = dim ? with_an_axis(input) : flatten(input);
    const int64_t axis = dim.value_or(0);
    require(x.size(axis) > 0, "there is nothing to choose from in a tensor of shape {}", input.shape());
    // NaN wins either way, but ranks as the largest: so the smallest float is found as the largest of their negatives.
    const bool negates = !Largest && is_float(x.dtype());
    const Value position = top_k_indices(negates ? -x : x, axis, 1, Largest || negates);
    if (!keepdim || input.rank() == 0) return squeeze(position, axis);
    return dim ? position : reshape(position, Shape::filled(input.rank(), 1));
}

Values topk(Value input, int64_t k, int64_t dim, bool largest, bool /*sorted*/) {
    const Value x = with_an_axis(input);
    const Value indices = top_k_indices(x, dim, input.rank() == 0 && k == 0 ? 1 : k, largest);
    const Shape shape = input.rank() == 0 ? Shape{} : indices.shape();
    return {reshape(gather_elements(x, indices, dim), shape), reshape(indices, shape)};
}

Values sort(Value input, int64_t dim, bool descending, bool /*stable*/) {
    return topk(input, with_an_axis(input).size(dim), dim, descending, true);
}

Value argsort(Value input, int64_t dim, bool descending, bool stable) {
    return sort(input, dim, descending, stable)[1];
}

Value running_sum(Value input, int64_t dim, std::optional<DType> dtype) {
    return reshape(cumsum(cast(with_an_axis(input), total_dtype(input, dtype)), dim), input.shape());
}

constexpr std::array entries{
    define<total<Function::add>>("sum(input, dim=None, keepdim=False, *, dtype=None)"),
    define<total<Function::mul>>("prod(input, dim=None, keepdim=False, *, dtype=None)"),
    define<average>("mean(input, dim=None, keepdim=False, *, dtype=None)"),
    define<extreme<Function::max>>("amax(input, dim=None, keepdim=False)"),
    define<extreme<Function::min>>("amin(input, dim=None, keepdim=False)"),
    define<truth<Function::max>>("any(input, dim=None, keepdim=False)"),
    define<truth<Function::min>>("all(input, dim=None, keepdim=False)"),
    define<spread<false>>("var(input, dim=None, *, correction=1.0, keepdim=False)"),
    define<spread<true>>("std(input, dim=None, *, correction=1.0, keepdim=False)"),
    define<logsumexp>("logsumexp(input, dim, keepdim=False)"),
    define<position_of_extreme<true>>("argmax(input, dim=None, keepdim=False)"),
    define<position_of_extreme<false>>("argmin(input, dim=None, keepdim=False)"),
    define<topk>("topk(input, k, dim=-1, largest=True, sorted=True)"),
    define<sort>("sort(input, dim=-1, descending=False, *, stable=False)"),
    define<argsort>("argsort(input, dim=-1, descending=False, *, stable=False)"),
    define<running_sum>("cumsum(input, dim, *, dtype=None)"),
};

}  // namespace
}  // namespace reduction_topic

std::span<const Entry> reduction_ops() { return reduction_topic::entries; }

}  // namespace muster::op::named
