#include "onnx/narrow_types.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "onnx/flat_graph.hpp"
#include "onnx/operators/common.hpp"
#include "onnx/weights.hpp"

namespace muster::onnx {
namespace {

using Kind = NarrowType::Kind;

constexpr NarrowType narrow_types[] = {
    {17, Kind::with_nan, 8, 448, 3, 7},  {18, Kind::unsigned_zero, 8, 240, 3, 8},
    {19, Kind::ieee, 8, 57344, 2, 15},   {20, Kind::unsigned_zero, 8, 57344, 2, 16},
    {21, Kind::unsigned_integer, 4, 15}, {22, Kind::signed_integer, 4, 7},
    {23, Kind::finite, 4, 6, 1, 1},      {24, Kind::power_of_two, 8, 0x1p127, 0, 127},
    {25, Kind::unsigned_integer, 2, 3},  {26, Kind::signed_integer, 2, 1},
};

double float_of_code(const NarrowType& type, int code) {
    if (type.kind == Kind::power_of_two) return code == 255 ? NAN : std::ldexp(1.0, code - type.bias);
    const int sign_bit = 1 << (type.bits - 1);
    if (type.kind == Kind::unsigned_zero && code == sign_bit) return NAN;
    const int unit = 1 << type.mantissa_bits;
    const int exponent = code % sign_bit / unit;
    double size = std::ldexp(code % unit + (exponent > 0 ? unit : 0), std::max(exponent, 1) - type.bias) / unit;
    if (size > type.largest) size = type.kind == Kind::ieee && code % unit == 0 ? INFINITY : NAN;
    return code >= sign_bit ? -size : size;
}

/// Keeps the low bits, in two's complement.
Value wrapped_to(const NarrowType& type, Value x) {
    const Value shifted = cast(x, DType::u8) + -type.lowest();
    const Value code = binary(Function::bit_and, shifted, scalar_like(shifted, (1 << type.bits) - 1));
    return type.lowest() == 0 ? code : cast(code, type.carrier()) + type.lowest();
}

/// Exactly 2 to the power of log2(size), rounded in some way and kept in a range. Near a power it may be the next.
Value power_near(Value size, Function rounding, int lowest, int highest) {
    std::vector<double> powers;
    for (int exponent = lowest; exponent <= highest; ++exponent) powers.push_back(std::ldexp(1.0, exponent));
    const Value exponent = unary(rounding, unary(Function::log, size) * std::numbers::log2e);
    const Value position = cast(clamp(exponent, lowest, highest) - lowest, DType::i64);
    return gather(reals(size.builder(), powers, {std::ssize(powers)}, size.dtype()), position, 0);
}

Value round_to_power(const NarrowType& type, Value x, bool saturates, PowerRounding rounding) {
    const Value given = unary(Function::abs, x);
    const Value size = clamp(given, 1 / type.largest, type.largest);
    const Value near = power_near(size, Function::round, -type.bias, type.bias);
    const Value below = where(less(size, near), near * 0.5, near);
    Value result = below;
    if (rounding == PowerRounding::up) result = where(less(below, size), below * 2, below);
    if (rounding == PowerRounding::nearest) result = where(less(size, below * 1.5), below, below * 2);
    return where(binary(Function::equal, size, saturates ? size : given), result, scalar_like(x, NAN));
}

Value round_to_float(const NarrowType& type, Value x, bool saturates) {
    const Value power = power_near(unary(Function::abs, x), Function::floor, 1 - type.bias, std::ilogb(type.largest));
    const Value spacing = power * std::ldexp(1.0, -type.mantissa_bits);
    const Value zero = scalar_like(x, 0);
    Value rounded = unary(Function::round, x / spacing) * spacing;
    if (type.kind == Kind::unsigned_zero) rounded = where(binary(Function::equal, rounded, zero), zero, rounded);
    if (type.kind == Kind::finite) rounded = where(is_nan(rounded), zero, rounded);
    if (saturates || type.kind == Kind::finite) return clamp(rounded, -type.largest, type.largest);
    return where(greater(unary(Function::abs, rounded), type.largest),
                 rounded * (type.kind == Kind::ieee ? INFINITY : NAN), rounded);
}

}  // namespace

const NarrowType* find_narrow_type(int64_t number) {
    const auto* found = std::ranges::find(narrow_types, number, &NarrowType::number);
    return found == std::end(narrow_types) ? nullptr : found;
}

const NarrowType* narrow_result(const FlatNode& node, const NarrowTypes& inputs) {
    const std::string_view name = node.row->name;
    const auto of_input = [&](size_t index) { return index < inputs.size() ? inputs[index] : nullptr; };
    const auto of_attribute = [&](const char* attribute) {
        const auto* number = std::get_if<int64_t>(node.attributes.find(attribute));
        return number != nullptr ? find_narrow_type(*number) : nullptr;
    };
    if (node.tensor != nullptr) return find_narrow_type(node.tensor->type);
    if (name == "Cast") return of_attribute("to");
    if (name == "QuantizeLinear") return of_input(2) != nullptr ? of_input(2) : of_attribute("output_dtype");
    if (name == "CastLike" || name == "Where") return of_input(1);

    const auto found = std::ranges::find_if(inputs, [](const NarrowType* type) { return type != nullptr; });
    if (found == inputs.end()) return nullptr;
    const auto is_among = [&](std::initializer_list<std::string_view> names) {
        return std::ranges::find(names, name) != names.end();
    };
    if (is_among({"", "DequantizeLinear", "GatherBlockQuantized", "IsInf", "IsNaN", "Shape", "Size"})) return nullptr;
    if (is_among({"Concat", "Expand", "Flatten", "Gather", "Identity", "Pad", "Reshape", "Slice", "Split", "Squeeze",
                  "TensorScatter", "Tile", "Transpose", "Unsqueeze"}))
        return of_input(0);
    fail(ErrorCode::unsupported, "uses what Muster does not support: {} with type {}", name,
         element_type_name((*found)->number));
}

Value unpack_bits(Value bytes, int64_t bits) {
    require(bytes.dtype() == DType::u8, "packed values must be uint8, not {}", bytes.dtype());
    if (bits == 8) return bytes;
    Values fields;
    for (int64_t shift = 0; shift < 8; shift += bits) {
        const Value shifted = binary(Function::shift_right, bytes, scalar_like(bytes, static_cast<double>(shift)));
        fields.push_back(unsqueeze(binary(Function::bit_and, shifted, scalar_like(bytes, (1 << bits) - 1)), -1));
    }
    return flatten(concat(fields, -1), -2);
}

Value decode(const NarrowType& type, Value bytes, const Shape& shape) {
    const Value codes = reshape(slice(unpack_bits(bytes, type.bits), 0, 0, shape.numel()), shape);
    if (type.is_integer()) return wrapped_to(type, codes);  // whose mask also tells the passes how narrow it is
    std::vector<double> values(size_t{1} << type.bits);
    for (int code = 0; code < std::ssize(values); ++code) values[code] = float_of_code(type, code);
    return gather(reals(bytes.builder(), values, {std::ssize(values)}, DType::f32), codes, 0);
}

Value round_to(const NarrowType& type, Value x, bool saturates, PowerRounding rounding) {
    if (type.is_integer() && is_float(x.dtype())) {  // ONNX leaves floats out of range open, but its tests expect 0
        const Value whole = unary(Function::trunc, x);
        x = where(binary(Function::equal, clamp(whole, type.lowest(), type.largest), whole), whole, scalar_like(x, 0));
    }
    if (type.is_integer()) return wrapped_to(type, x);
    x = cast(x, x.dtype() == DType::f64 ? DType::f64 : DType::f32);
    return cast(type.kind == Kind::power_of_two ? round_to_power(type, x, saturates, rounding)
                                                : round_to_float(type, x, saturates),
                DType::f32);
}

}  // namespace muster::onnx
