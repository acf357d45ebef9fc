// Elementwise functions of one tensor.

#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "base/layout.hpp"
#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/named/define.hpp"
#include "ops/named/promotion.hpp"
#include "ops/reducing.hpp"

namespace muster::op::named {
namespace maths_topic {
namespace {

using enum Function;

template <Function F>
Value plain(Value x) {
    return unary(F, x);
}

/// Integers and booleans give f32.
template <Value (*Compute)(Value)>
Value of_floats(Value input) {
    const DType dtype = float_for(input.dtype());
    return op::cast(Compute(widened(op::cast(input, dtype))), dtype);
}

template <Function F>
Value rounded(Value input) {
    return is_integer(input.dtype()) ? copy(input) : unary(F, input);
}

Value sign_of(Value input) {
    if (input.dtype() == DType::boolean) return copy(input);
    const Value signs = unary(sign, input);
    return is_float(input.dtype()) ? op::where(is_nan(input), scalar_like(input, 0), signs) : signs;
}

Value square(Value input) {
    const Value x = input.dtype() == DType::boolean ? op::cast(input, DType::i64) : input;
    return x * x;
}

Value reciprocal(Value x) { return scalar_like(x, 1) / x; }
Value rsqrt(Value x) { return reciprocal(unary(sqrt, x)); }
Value log2(Value x) { return unary(log, x) / std::numbers::ln2; }
Value log10(Value x) { return unary(log, x) / std::numbers::ln10; }

template <Function F>
Value magnitude_against_infinity(Value input) {
    const Value x = op::cast(input, float_for(input.dtype()));
    return binary(F, unary(abs, x), scalar_like(x, INFINITY));
}

Value all_finite(Value input) {
    if (!is_float(input.dtype())) return copy(full(input.builder(), {}, 1, DType::boolean));
    // Two passes that only read are quicker than one that writes a flag for each element.
    const Value x = widened(input);
    const Shape axes = identity_axes(x.rank());
    return binary(bit_and, binary(less, reduce(max, x, axes, false), scalar_like(x, INFINITY)),
                  binary(less, scalar_like(x, -INFINITY), reduce(min, x, axes, false)));
}

Value logical_not(Value input) { return invert(op::cast(input, DType::boolean)); }

constexpr std::array entries{
    define<plain<neg>>("neg(input)"),
    define<plain<abs>>("abs(input)"),
    define<sign_of>("sign(input)"),
    define<square>("square(input)"),
    define<rounded<floor>>("floor(input)"),
    define<rounded<ceil>>("ceil(input)"),
    define<rounded<round>>("round(input)"),
    define<rounded<trunc>>("trunc(input)"),
    define<of_floats<reciprocal>>("reciprocal(input)"),
    define<of_floats<plain<sqrt>>>("sqrt(input)"),
    define<of_floats<rsqrt>>("rsqrt(input)"),
    define<of_floats<plain<exp>>>("exp(input)"),
    define<of_floats<expm1>>("expm1(input)"),
    define<of_floats<plain<log>>>("log(input)"),
    define<of_floats<log2>>("log2(input)"),
    define<of_floats<log10>>("log10(input)"),
    define<of_floats<log1p>>("log1p(input)"),
    define<of_floats<plain<sin>>>("sin(input)"),
    define<of_floats<plain<cos>>>("cos(input)"),
    define<of_floats<plain<tan>>>("tan(input)"),
    define<of_floats<plain<asin>>>("asin(input)"),
    define<of_floats<plain<acos>>>("acos(input)"),
    define<of_floats<plain<atan>>>("atan(input)"),
    define<of_floats<plain<sinh>>>("sinh(input)"),
    define<of_floats<plain<cosh>>>("cosh(input)"),
    define<of_floats<plain<tanh>>>("tanh(input)"),
    define<of_floats<plain<asinh>>>("asinh(input)"),
    define<of_floats<plain<acosh>>>("acosh(input)"),
    define<of_floats<plain<atanh>>>("atanh(input)"),
    define<of_floats<plain<erf>>>("erf(input)"),
    define<of_floats<plain<sigmoid>>>("sigmoid(input)"),
    define<is_nan>("isnan(input)"),
    define<magnitude_against_infinity<equal>>("isinf(input)"),
    define<magnitude_against_infinity<less>>("isfinite(input)"),
    define<all_finite>("all_finite(input)"),
    define<logical_not>("logical_not(input)"),
    define<invert>("bitwise_not(input)"),
};

}  // namespace
}  // namespace maths_topic

std::span<const Entry> maths_ops() { return maths_topic::entries; }

}  // namespace muster::op::named
