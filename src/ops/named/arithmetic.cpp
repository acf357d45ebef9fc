// Elementwise ops of several operands.

#include <cmath>

#include "base/error.hpp"
#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/named/define.hpp"
#include "ops/named/promotion.hpp"

namespace muster::op::named {
namespace arithmetic_topic {
namespace {

using enum Function;

/// Two operands, ready for arithmetic, and the dtype of its result.
struct Pair {
    Pair(const Operand& input, const Operand& other, DType result)
        : dtype(result), x(for_arithmetic(input, result)), y(for_arithmetic(other, result)) {}
    Pair(const Operand& input, const Operand& other) : Pair(input, other, promoted({input, other})) {}

    Value apply(Function function) const {
        if (dtype == DType::boolean) function = function == add ? bit_or : function == mul ? bit_and : function;
        return op::cast(binary(function, x, y), dtype);
    }

    DType dtype;
    Value x;
    Value y;
};

template <Function F>
Value promoting(const Operand& input, const Operand& other) {
    return Pair(input, other).apply(F);
}

template <Function F>
Value add_scaled(const Operand& input, const Operand& other, const Number& alpha) {
    require(F == add || (input.value.dtype() != DType::boolean && other.value.dtype() != DType::boolean),
            "bool input cannot be subtracted: use logical_xor or logical_not");
    Pair pair(input, other);
    pair.y = scaled(pair.y, alpha, pair.dtype);
    return pair.apply(F);
}

Value floor_divide(const Operand& input, const Operand& other) {
    const auto [dtype, x, y] = Pair(input, other);
    const Value rest = binary(fmod, x, y);
    const Value rounds_down = op::cast(invert(binary(equal, rest, binary(remainder, x, y))), x.dtype());
    if (!is_float(dtype)) return x / y - rounds_down;
    // floor(x / y) would be one too high where the division rounds up to a whole number.
    const Value quotient = unary(round, (x - rest) / y) - rounds_down;
    return op::cast(op::where(binary(equal, y, scalar_like(y, 0)), x / y, quotient), dtype);
}

Value divide(const Operand& input, const Operand& other, const std::optional<std::string>& rounding_mode) {
    if (!rounding_mode) return Pair(input, other, float_for(promoted({input, other}))).apply(div);
    if (rounding_mode == "floor") return floor_divide(input, other);
    require(rounding_mode == "trunc", "rounding_mode must be None, 'trunc' or 'floor', not '{}'", *rounding_mode);
    const Value quotient = Pair(input, other).apply(div);
    return is_float(quotient.dtype()) ? unary(trunc, quotient) : quotient;
}

Value power(const Operand& input, const Operand& exponent) {
    const Pair pair(input, exponent);
    const double known = exponent.constant.value_or(NAN);
    require(is_float(pair.dtype) || !(known < 0), "integers cannot be raised to the negative power {}", known);
    const Value x = pair.x;
    const double size = std::abs(known);
    if (size != 0.5 && size != 2 && size != 3 && known != -1) return pair.apply(pow);
    const Value raised = size == 0.5 ? unary(sqrt, x) : size == 2 ? x * x : size == 3 ? x * x * x : x;
    return op::cast(known < 0 ? scalar_like(x, 1) / raised : raised, pair.dtype);
}

template <Function F>
Value compare(const Operand& input, const Operand& other) {
    const DType dtype = promoted({input, other});
    return binary(F, input.as(dtype), other.as(dtype));
}

template <Function F>
Value compare_reversed(const Operand& first, const Operand& second) {
    return compare<F>(second, first);
}

Value not_equal(const Operand& input, const Operand& other) { return invert(compare<equal>(input, other)); }

template <Function F>
Value logical(Value input, Value other) {
    return binary(F, op::cast(input, DType::boolean), op::cast(other, DType::boolean));
}

Value choose(Value condition, const Operand& input, const Operand& other) {
    const DType dtype = promoted({input, other});
    return op::where(condition, input.as(dtype), other.as(dtype));
}

Value masked_fill(Value input, Value mask, const Operand& value) {
    require(value.value.rank() == 0, "value must have no axes, not shape {}", value.value.shape());
    return op::where(mask, value.as(input.dtype()), input);
}

Value bound(Value input, const Operand& low, const Operand& high) {
    require(low || high, "at least one of min and max must be given");
    const DType dtype = promoted({{input}, low, high});
    require(dtype != DType::boolean, "bool input is not supported");
    Value x = op::cast(input, dtype);
    if ((!low || low.constant) && (!high || high.constant)) {
        const Value result = op::clamp(x, low.constant.value_or(-INFINITY), high.constant.value_or(INFINITY));
        return result == input ? copy(input) : result;
    }
    // A number beyond a narrow integer's range must not wrap around.
    if (is_integer(dtype) && size_of(dtype) < 8 && (low.is_number || high.is_number)) x = op::cast(x, DType::i64);
    if (low) x = binary(max, x, low.as(x.dtype()));
    if (high) x = binary(min, x, high.as(x.dtype()));
    return op::cast(x, dtype);
}

constexpr std::array entries{
    define<add_scaled<add>>("add(input, other, *, alpha=1, out=None)"),
    define<add_scaled<sub>>("sub(input, other, *, alpha=1, out=None)"),
    define<promoting<mul>>("mul(input, other, *, out=None)"),
    define<divide>("div(input, other, *, rounding_mode=None, out=None)"),
    define<floor_divide>("floor_divide(input, other)"),
    define<promoting<remainder>>("remainder(input, other)"),
    define<promoting<fmod>>("fmod(input, other)"),
    define<power>("pow(input, exponent)"),
    define<promoting<min>>("minimum(input, other)"),
    define<promoting<max>>("maximum(input, other)"),
    define<compare<equal>>("eq(input, other)"),
    define<not_equal>("ne(input, other)"),
    define<compare<less>>("lt(input, other)"),
    define<compare<less_equal>>("le(input, other)"),
    define<compare_reversed<less>>("gt(input, other)"),
    define<compare_reversed<less_equal>>("ge(input, other)"),
    define<promoting<bit_and>>("bitwise_and(input, other)"),
    define<promoting<bit_or>>("bitwise_or(input, other)"),
    define<promoting<bit_xor>>("bitwise_xor(input, other)"),
    define<logical<bit_and>>("logical_and(input, other)"),
    define<logical<bit_or>>("logical_or(input, other)"),
    define<logical<bit_xor>>("logical_xor(input, other)"),
    define<choose>("where(condition, input, other)"),
    define<masked_fill>("masked_fill(input, mask, value)"),
    define<bound>("clamp(input, min=None, max=None)"),
};

}  // namespace
}  // namespace arithmetic_topic

std::span<const Entry> arithmetic_ops() { return arithmetic_topic::entries; }

}  // namespace muster::op::named
