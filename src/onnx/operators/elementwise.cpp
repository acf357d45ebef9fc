#include <cmath>

#include "base/elements.hpp"
#include "onnx/operators/common.hpp"
#include "onnx/weights.hpp"

namespace muster::onnx {
namespace elementwise_topic {
namespace {

template <Function F>
Value of_one(const Call& call) {
    return unary(F, call[0]);
}

template <Function F>
Value of_all(const Call& call) {
    Value result = call[0];
    for (const Value& next : call.inputs.subspan(1)) result = binary(F, result, next);
    return result;
}

template <Function F>
Value swapped(const Call& call) {
    return binary(F, call[1], call[0]);
}

/// The exponent may be of any type; the result has the base's.
Value power(const Call& call) {
    const DType dtype = call[0].dtype();
    const Value base = is_float(call[1].dtype()) || is_float(dtype) ? as_real(call[0]) : cast(call[0], DType::i64);
    return cast(binary(Function::pow, base, cast(call[1], base.dtype())), dtype);
}

Value mean_of_all(const Call& call) {
    Value sum = widened(call[0]);
    for (const Value& next : call.inputs.subspan(1)) sum = sum + widened(next);
    return cast(sum / static_cast<double>(call.inputs.size()), call[0].dtype());
}

Value is_infinite(const Call& call) {
    const Value x = call[0];
    const bool positive = call.flag("detect_positive", true);
    const bool negative = call.flag("detect_negative", true);
    if (!positive && !negative) return full(call.builder, x.shape(), 0, DType::boolean);
    return binary(Function::equal, positive && negative ? unary(Function::abs, x) : x,
                  scalar_like(x, positive ? INFINITY : -INFINITY));
}

Value modulo(const Call& call) {
    return binary(call.flag("fmod") ? Function::fmod : Function::remainder, call[0], call[1]);
}

Value shift(const Call& call) {
    return binary(call.attributes.text("direction") == "LEFT" ? Function::shift_left : Function::shift_right, call[0],
                  call[1]);
}

Value cast_to_narrow(const Call& call, const NarrowType& type) {
    const auto rounding = static_cast<PowerRounding>(call.choice("round_mode", {"up", "down", "nearest"}));
    return round_to(type, call[0], call.flag("saturate", true), rounding);
}

Value cast_to(const Call& call) {
    const NarrowType* narrow = find_narrow_type(call.integer("to"));
    return narrow != nullptr ? cast_to_narrow(call, *narrow) : cast(call[0], to_dtype(call.integer("to")));
}

/// Half floats stay in f32 unless they are copied, and a cast that the model asks for must round.
Value cast_like(const Call& call) {
    if (const NarrowType* narrow = call.narrow_type(1)) return cast_to_narrow(call, *narrow);
    const Value result = cast(call[0], call[1].dtype());
    return result != call[0] && is_half_float(result.dtype()) ? copy(result) : result;
}

Value inverted(const Call& call) { return invert(call[0]); }

// Before operator set 7 a node had to ask for broadcasting.
constexpr std::string_view broadcast = "broadcast";

constexpr Operator rows[] = {
    {"Abs", {}, of_one<Function::abs>},
    {"Acos", {}, of_one<Function::acos>},
    {"Acosh", {}, of_one<Function::acosh>},
    {"Asin", {}, of_one<Function::asin>},
    {"Asinh", {}, of_one<Function::asinh>},
    {"Atan", {}, of_one<Function::atan>},
    {"Atanh", {}, of_one<Function::atanh>},
    {"Ceil", {}, of_one<Function::ceil>},
    {"Cos", {}, of_one<Function::cos>},
    {"Cosh", {}, of_one<Function::cosh>},
    {"Erf", {}, [](const Call& call) { return cast(unary(Function::erf, as_real(call[0])), call[0].dtype()); }},
    {"Exp", {}, of_one<Function::exp>},
    {"Expm1", {}, [](const Call& call) { return expm1(call[0]); }},
    {"Floor", {}, of_one<Function::floor>},
    {"Log", {}, of_one<Function::log>},
    {"Log1p", {}, [](const Call& call) { return log1p(call[0]); }},
    {"Neg", {}, of_one<Function::neg>},
    {"Reciprocal", {}, [](const Call& call) { return scalar_like(call[0], 1) / call[0]; }},
    {"Round", {}, of_one<Function::round>},
    {"Sign", {}, of_one<Function::sign>},
    {"Sin", {}, of_one<Function::sin>},
    {"Sinh", {}, of_one<Function::sinh>},
    {"Sqrt", {}, of_one<Function::sqrt>},
    {"Tan", {}, of_one<Function::tan>},
    {"Tanh", {}, of_one<Function::tanh>},

    {"Add", {2}, of_all<Function::add>, broadcast},
    {"Sub", {2}, of_all<Function::sub>, broadcast},
    {"Mul", {2}, of_all<Function::mul>, broadcast},
    {"Div", {2}, of_all<Function::div>, broadcast},
    {"Pow", {2}, power, broadcast},
    {"Mod", {2}, modulo, "fmod"},
    {"Max", {1, Operator::many}, of_all<Function::max>},
    {"Min", {1, Operator::many}, of_all<Function::min>},
    {"Sum", {1, Operator::many}, of_all<Function::add>},
    {"Mean", {1, Operator::many}, mean_of_all},

    {"Equal", {2}, of_all<Function::equal>, broadcast},
    {"Less", {2}, of_all<Function::less>, broadcast},
    {"LessOrEqual", {2}, of_all<Function::less_equal>},
    {"Greater", {2}, swapped<Function::less>, broadcast},
    {"GreaterOrEqual", {2}, swapped<Function::less_equal>},
    {"IsInf", {}, is_infinite, "detect_negative detect_positive"},
    {"IsNaN", {}, [](const Call& call) { return is_nan(call[0]); }},
    {"Where", {3}, [](const Call& call) { return op::where(call[0], call[1], call[2]); }},

    {"And", {2}, of_all<Function::bit_and>, broadcast},
    {"Or", {2}, of_all<Function::bit_or>, broadcast},
    {"Xor", {2}, of_all<Function::bit_xor>, broadcast},
    {"Not", {}, inverted},
    {"BitwiseAnd", {2}, of_all<Function::bit_and>},
    {"BitwiseOr", {2}, of_all<Function::bit_or>},
    {"BitwiseXor", {2}, of_all<Function::bit_xor>},
    {"BitwiseNot", {}, inverted},
    {"BitShift", {2}, shift, "direction=LEFT|RIGHT"},

    {"Cast", {}, cast_to, "to=TYPE saturate round_mode=up|down|nearest"},
    {"CastLike", {2}, cast_like, "saturate round_mode=up|down|nearest"},
};

}  // namespace
}  // namespace elementwise_topic

Operators elementwise_operators() { return elementwise_topic::rows; }

}  // namespace muster::onnx
