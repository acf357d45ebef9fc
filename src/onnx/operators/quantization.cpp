// Quantised operators. Dequantised weights are constants, which stay expressions over the stored ones for the passes
// to find.

#include "onnx/operators/quantization.hpp"

#include "base/elements.hpp"
#include "onnx/weights.hpp"
#include "ops/layers.hpp"

namespace muster::onnx {
namespace {

/// So many products of two numbers of up to 255 sum to less than 2^24, up to which f32 counts exactly. It is also below
/// the depth at which Strassen's algorithm, which rounds, sets in.
constexpr int64_t exact_depth = 256;

}  // namespace

Value centred(Value x, Value zero) {
    if (!zero) return cast(x, DType::f32);
    require(zero.dtype() == x.dtype(), "the zero point is {}, but its tensor is {}", zero.dtype(), x.dtype());
    require(broadcasts_to(zero.shape(), x.shape()), "zero points of shape {} do not suit a tensor of shape {}",
            zero.shape(), x.shape());
    return cast(x, DType::f32) - cast(zero, DType::f32);
}

Value dequantized(Value x, Value scale, Value zero) {
    require(broadcasts_to(scale.shape(), x.shape()), "scales of shape {} do not suit a tensor of shape {}",
            scale.shape(), x.shape());
    return centred(x, zero) * cast(scale, DType::f32);
}

Value saturated(Value steps, Value zero, DType dtype, const NarrowType* narrow) {
    require(is_integer(dtype) && size_of(dtype) <= 2, "cannot quantise to {}", dtype);
    const double count = size_of(dtype) == 1 ? 1 << 8 : 1 << 16;
    const double lowest = narrow != nullptr ? narrow->lowest() : is_unsigned(dtype) ? 0 : -count / 2;
    Value whole = unary(Function::round, steps);
    if (zero) whole = whole + cast(zero, whole.dtype());
    return cast(clamp(whole, lowest, narrow != nullptr ? narrow->largest : lowest + count - 1), dtype);
}

Value integer_matmul(Value a, Value b) {
    if (b.rank() == 1) return squeeze(integer_matmul(a, unsqueeze(b, 1)), -1);
    if (a.rank() == 1) return squeeze(integer_matmul(unsqueeze(a, 0), b), -2);
    const int64_t depth = a.size(-1);
    if (depth <= exact_depth || depth != b.size(-2)) return cast(matmul(a, b), DType::i32);
    const int64_t part = ceil_div(depth, ceil_div(depth, exact_depth));
    const Value parts = matmul(transpose(in_blocks(a, -1, part), -2, -3), in_blocks(b, -2, part));
    return reduce(Function::add, cast(parts, DType::i32), {-3}, false);
}

Value repeated_in_blocks(Value values, int64_t axis, int64_t block, int64_t size) {
    axis = normalize_axis(axis, values.rank());
    require(block > 0 && values.size(axis) == (size == 0 ? 0 : (size - 1) / block + 1),
            "{} scales do not suit {} elements in blocks of {}", values.size(axis), size, block);
    return slice(repeated(values, axis, std::min(block, size)), axis, 0, size);
}

Value per_tensor(Value parameter) {
    return parameter && parameter.shape().numel() == 1 ? reshape(parameter, {}) : parameter;
}

Values quantized_by_range(Value x) {
    x = cast(x, DType::f32);
    const Shape axes = identity_axes(x.rank());
    const Value low = clamp(reduce(Function::min, x, axes, false), -INFINITY, 0);
    const Value high = relu(reduce(Function::max, x, axes, false));
    const Value scale = where(binary(Function::equal, low, high), scalar_like(x, 1), (high - low) / 255);
    const Value zero = saturated(-low / scale, {}, DType::u8);
    return {saturated(x / scale, zero, DType::u8), scale, zero};
}

namespace quantization_topic {
namespace {

/// A scale or zero point of QuantizeLinear or DequantizeLinear: one for the tensor, for each index or for each block.
Value spread(const Call& call, Value parameter) {
    const Value x = call[0];
    if (!parameter || parameter.shape().numel() == 1) return per_tensor(parameter);
    const int axis = x.rank() == 1 ? 0 : normalize_axis(call.integer("axis", 1), x.rank());
    Shape shape = Shape::filled(x.rank(), 1);
    shape[axis] = x.size(axis);
    const int64_t block = call.integer("block_size", 0);
    const Value each = block != 0 ? repeated_in_blocks(parameter, axis, block, x.size(axis)) : parameter;
    require(each.shape() == (block != 0 ? x.shape() : Shape{x.size(axis)}),
            "scales or zero points of shape {} do not suit axis {} of {}", parameter.shape(), axis, x.shape());
    return block != 0 ? each : reshape(each, shape);
}

Value quantize(const Call& call) {
    const int64_t asked = call.integer("output_dtype", 0);
    const NarrowType* narrow = call[2] ? call.narrow_type(2) : find_narrow_type(asked);
    const Value zero = spread(call, call[2]);
    const Value steps = cast(call[0], DType::f32) / cast(spread(call, call[1]), DType::f32);
    if (narrow != nullptr && !narrow->is_integer())
        return round_to(*narrow, zero ? steps + zero : steps, call.flag("saturate", true));
    return saturated(steps, zero, zero ? zero.dtype() : asked != 0 ? to_dtype(asked) : DType::u8, narrow);
}

Value dequantize(const Call& call) {
    const int64_t asked = call.integer("output_dtype", 0);
    return cast(dequantized(call[0], spread(call, call[1]), spread(call, call[2])),
                asked != 0 ? to_dtype(asked) : call[1].dtype());
}

Value centred_bytes(Value x, Value zero) {
    require(op::is_byte(x.dtype()), "input must be int8 or uint8, not {}", x.dtype());
    return centred(x, zero);
}

/// Several values for a left operand are one for each row.
Value per_row(Value parameter) {
    parameter = per_tensor(parameter);
    return parameter && parameter.rank() == 1 ? unsqueeze(parameter, 1) : parameter;
}

Value matmul_of_integers(const Call& call) {
    const Value a_zero = per_row(call[2]);
    const Value b_zero = per_tensor(call[3]);
    if (call[1].rank() == 2 && (!a_zero || a_zero.rank() == 0) && (!b_zero || b_zero.rank() <= 1))
        return integer_sums({}, call[0], a_zero, transpose(call[1]), b_zero);
    return integer_matmul(centred_bytes(call[0], a_zero), centred_bytes(call[1], b_zero));
}

Value convolution_of_integers(const Call& call) {
    require(call[1].rank() >= 3, "the weight must have at least 3 axes, not shape {}", call[1].shape());
    const op::QuantizedLayer layer{sliding_window(call, kernel_of(call)), call.integer("group", 1)};
    return integer_sums(layer, call[0], per_tensor(call[2]), call[1], per_tensor(call[3]));
}

/// For the operators whose inputs are (a, its scale, its zero point, the same for b, the result's scale and zero
/// point).
Value requantized(const Call& call, Value sums, Value a_scale, Value b_scale) {
    const auto wide = [](Value scale) { return cast(per_tensor(scale), DType::f32); };
    const Value factor = wide(a_scale) * wide(b_scale) / wide(call[6]);
    return saturated(dequantized(sums, factor, {}), per_tensor(call[7]), call[7].dtype());
}

Value quantized_matmul(const Call& call) {
    const Value sums = lower_as("MatMulInteger", call, {call[0], call[3], call[2], call[5]})[0];
    return requantized(call, sums, per_row(call[1]), call[4]);
}

Value quantized_convolution(const Call& call) {
    Value sums = lower_as("ConvInteger", call, {call[0], call[3], call[2], call[5]})[0];
    if (call[8]) sums = sums + per_channel(call[8], sums);
    return requantized(call, sums, call[1], call[4].shape().numel() == 1 ? call[4] : per_channel(call[4], sums));
}

/// How Pack and Unpack lay codes out: `size` digits of a radix make a group, which takes `bits`.
struct Groups {
    explicit Groups(const Call& call) {
        require(call.attributes.has("bits") != (call.attributes.has("radix") || call.attributes.has("group_size")),
                "needs either bits, or radix and group_size");
        radix = call.attributes.has("bits") ? int64_t{1} << call.integer("bits") : call.integer("radix");
        size = call.attributes.has("bits") ? 1 : call.integer("group_size");
        require(radix >= 2 && radix <= 256 && size >= 1, "cannot have groups of {} digits of radix {}", size, radix);
        std::uint64_t count = 1;
        for (int64_t digit = 0; digit < size; ++digit, count *= radix)
            require(count <= static_cast<std::uint64_t>(INT64_MAX / radix), "groups of {} digits are too long", size);
        bits = std::bit_width(count - 1);
    }

    int64_t radix;
    int64_t size;
    int64_t bits;
};

Value place_values(op::Builder& builder, int64_t radix, int64_t count) {
    Ints powers{1};
    while (std::ssize(powers) < count) powers.push_back(powers.back() * radix);
    return integers(builder, powers, {count});
}

Value to_digits(Value numbers, int64_t radix, int64_t count) {
    const Value shifted = unsqueeze(cast(numbers, DType::i64), -1) / place_values(numbers.builder(), radix, count);
    return flatten(binary(Function::remainder, shifted, int64_scalar(numbers.builder(), radix)), -2);
}

Value from_digits(Value digits, int64_t radix, int64_t count) {
    const Value terms = in_blocks(cast(digits, DType::i64), -1, count) * place_values(digits.builder(), radix, count);
    return reduce(Function::add, terms, {-1}, false);
}

Value pack(const Call& call) {
    const Groups groups(call);
    const int64_t axis = call.integer("axis", -1);
    const DType word = to_dtype(call.integer("output_type", 2));
    const Value bits = to_digits(from_digits(transpose(call[0], axis, -1), groups.radix, groups.size), 2, groups.bits);
    return transpose(cast(from_digits(bits, 2, word == DType::u8 ? 8 : 32), word), axis, -1);
}

Value unpack(const Call& call) {
    const Groups groups(call);
    const int64_t axis = call.integer("axis", -1);
    const int64_t count = Shape{call[1].read_integer()}.numel();
    const int64_t word_bits = call[0].dtype() == DType::u8 ? 8 : 32;
    const int64_t used_bits = ceil_div(count, groups.size) * groups.bits;
    require(call[0].size(axis) == ceil_div(used_bits, word_bits), "{} words do not hold exactly {} codes",
            call[0].size(axis), count);
    const Value bits = slice(to_digits(transpose(call[0], axis, -1), 2, word_bits), -1, 0, used_bits);
    const Value codes = to_digits(from_digits(bits, 2, groups.bits), groups.radix, groups.size);
    return transpose(cast(slice(codes, -1, 0, count), DType::u8), axis, -1);
}

constexpr Operator rows[] = {
    {"ConvInteger", {2, 4}, convolution_of_integers, convolution_attributes},
    {"DequantizeLinear", {2, 3}, dequantize, "axis block_size output_dtype=0|1|10|16"},
    {"DynamicQuantizeLinear", {1, 1, 3}, [](const Call& call) { return quantized_by_range(call[0]); }},
    {"MatMulInteger", {2, 4}, matmul_of_integers},
    {"Pack", {}, pack, "axis bits=1|2|3|4|5|6|7|8 group_size output_type=2|12 radix"},
    {"QLinearConv", {8, 9}, quantized_convolution, convolution_attributes},
    {"QLinearMatMul", {8}, quantized_matmul},
    // The division is always in f32, whatever precision is asked for.
    {"QuantizeLinear",
     {2, 3},
     quantize,
     "axis block_size output_dtype=0|2|3|4|5|17|18|19|20|21|22|23|25|26 precision saturate"},
    {"Unpack", {2}, unpack, "axis bits=1|2|3|4|5|6|7|8 group_size radix"},
};

}  // namespace
}  // namespace quantization_topic

Operators quantization_operators() { return quantization_topic::rows; }

}  // namespace muster::onnx
