// Finds the convolutions and matmuls of a file that spells them as float ops between dequantising and quantising.

#include "passes/quantization.hpp"

#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/layers.hpp"
#include "ops/shaping.hpp"
#include "passes/passes.hpp"

namespace muster::passes {
namespace {

using op::Function;
using op::Value;

bool is_step(double scale) { return std::isnormal(static_cast<float>(scale)) && scale > 0; }

bool is_rearranged(Value value) {
    return made_by<op::Reshape>(value) || made_by<op::Permute>(value) || made_by<op::Slice>(value);
}

/// Bytes with one scale and zero point, which may have been rearranged after they were dequantised.
Dequantized quantized_data(Value value, int views_left = 4) {
    if (is_rearranged(value) && views_left > 0) {
        Dequantized data = quantized_data(input_of(value), views_left - 1);
        if (data.codes) data.codes = op::emit(node_of(value).primitive, {data.codes});
        return data;
    }
    const Dequantized data = split_dequantized(value);
    if (!data.per_tensor()) return {};
    return {data.codes, op::reshape(data.scale, {}), data.zero ? op::reshape(data.zero, {}) : data.zero};
}

/// One value for each index of the first axis of `weight`, if `parameter` varies along no other.
Value per_output(Value parameter, Value weight) {
    const int64_t count = parameter.shape().numel();
    const bool fits = count == 1 || (parameter.rank() == weight.rank() && parameter.size(0) == count);
    return fits ? op::expand(op::reshape(parameter, {count}), {weight.size(0)}) : Value{};
}

/// Constant bytes whose finite scales and zero points are one for each output, or for all.
Dequantized quantized_weight(Value value, bool is_transposed) {
    if (!value.is_constant()) return {};
    // Transposing a constant only changes the view, and the expression is that of the stored order.
    const bool is_stored_so = !is_transposed || !node_of(value).constant.layout.is_contiguous();
    Dequantized weight = split_dequantized(is_transposed && is_stored_so ? op::transpose(value) : value);
    if (!weight.codes || !op::is_byte(weight.codes.dtype())) return {};
    for (Value* part : {&weight.codes, &weight.scale, &weight.zero}) {
        if (*part && !is_stored_so && part->shape().numel() > 1) {
            *part = op::transpose(part->rank() == 1 ? op::unsqueeze(*part, 0) : *part);
        }
    }
    if (weight.codes.shape() != (is_transposed ? op::transpose(value) : value).shape()) return {};
    weight.scale = per_output(weight.scale, weight.codes);
    if (weight.zero && !(weight.zero = per_output(weight.zero, weight.codes))) return {};
    const auto is_finite = [](double scale) { return std::isfinite(scale); };
    return weight.scale && std::ranges::all_of(weight.scale.read_reals(), is_finite) ? weight : Dequantized{};
}

/// The int32 that a quantiser made of a bias, if that is in the units of the sums.
Value integer_bias(Value bias, Value scale) {
    const Dequantized split = bias && bias.is_constant() ? split_dequantized(bias) : Dequantized{};
    if (!split.codes || split.codes.dtype() != DType::i32 || op::unless_zero(split.zero)) return {};
    const auto is_alike = [](double one, double other) { return Scalar{one}.is_about(other); };
    const std::vector<double> scales = op::expand(split.scale, bias.shape()).read_reals();
    return std::ranges::equal(scales, scale.read_reals(), is_alike) ? split.codes : Value{};
}

/// The bytes that rounding `real` would give, if there is a way to them that moves only bytes.
Value rounded_first(Value real, DType dtype, const op::Quantization& rounding, int depth) {
    constexpr int most_depth = 4;
    if (const Dequantized source = split_dequantized(real); const auto own = source.per_tensor()) {
        if (source.codes.dtype() == dtype && own->fields() == rounding.fields()) return source.codes;
        if (depth == 0) return {};
        const Value steps = op::unary(Function::round, real / rounding.step);
        return op::cast(op::clamp(steps + rounding.zero, rounding.low, rounding.high), dtype);
    }
    // Rounding keeps the order, so it may come before a maximum.
    const auto* pool = made_by<op::Pool>(real);
    const bool only_picks = is_rearranged(real) || (pool != nullptr && pool->kind == op::Pooling::max) ||
                            (made_by<op::Concat>(real) != nullptr && node_of(real).inputs.size() <= 64);
    if (!only_picks || !is_used_once(real) || depth == most_depth) return {};
    op::Values inputs;
    for (const Value input : node_of(real).inputs) {
        if (!inputs.emplace_back(rounded_first(input, dtype, rounding, depth + 1))) return {};
    }
    return op::emit(node_of(real).primitive, inputs);
}

Value quantized_layer(Value value, const op::QuantizedLayer& layer) {
    const Dequantized data = quantized_data(input_of(value, op::matmul_data));
    const Value real_weight = input_of(value, op::matmul_weight);
    if (!data.codes || (layer.window.empty() && real_weight.rank() != 2)) return {};
    // Floats do not wrap, so the sums must not.
    constexpr int64_t most_depth = INT32_MAX / 2 / (255 * 255);
    if (real_weight.shape().numel() > most_depth * value.size(layer.channel_axis(value.rank()))) return {};
    const Dequantized weight = quantized_weight(real_weight, layer.window.empty());
    if (!weight.codes) return {};

    const auto along_channels = [&](Value each) { return layer.window.empty() ? each : op::per_channel(each, value); };
    const Value scale = data.scale * weight.scale;
    const Value bias = input_of(value, op::matmul_bias);
    Value whole_bias = integer_bias(bias, scale);
    if (whole_bias) {
        const auto is_large = [](int64_t each) { return std::abs(each) > INT32_MAX / 2; };
        if (std::ranges::any_of(whole_bias.read_integers(), is_large)) whole_bias = {};
    }
    Value sums = op::integer_sums(layer, data.codes, data.zero, weight.codes, weight.zero);
    if (whole_bias) sums = sums + along_channels(whole_bias);
    const Value real = op::cast(sums, DType::f32) * along_channels(scale);
    return bias && !whole_bias ? real + along_channels(bias) : real;
}

}  // namespace

Value operand_of(Value value, Function function, size_t index) {
    if (!value || !value.is_constant()) return argument_of(value, function, index);
    const auto [primitive, inputs] = ir::ConstantPool::recipe_of(node_of(value).constant);
    const auto* map = primitive != nullptr ? primitive->as<op::Map>() : nullptr;
    if (map == nullptr || map->steps.size() != 1 || map->steps[0].formula.function != function) return {};
    return static_cast<Graph&>(value.builder()).add_constant(inputs[index]);
}

std::optional<op::Quantization> Dequantized::per_tensor() const {
    const std::optional<double> step = scalar_of(scale);
    if (!step || !is_step(*step) || !op::is_byte(codes.dtype())) return std::nullopt;
    if (zero && (!zero.is_constant() || zero.shape().numel() != 1)) return std::nullopt;
    const double low = codes.dtype() == DType::u8 ? 0 : -128;
    return op::Quantization{*step, zero ? zero.read_real() : 0, low, low + 255};
}

Dequantized split_dequantized(Value value) {
    const Value centred = operand_of(value, Function::mul);
    if (!centred || value.dtype() != DType::f32) return {};
    const Value minuend = operand_of(centred, Function::sub);
    const Value codes = operand_of(minuend ? minuend : centred, Function::cast);
    if (!codes || !is_integer(codes.dtype()) || codes.shape() != value.shape()) return {};
    const Value zero = minuend ? operand_of(operand_of(centred, Function::sub, 1), Function::cast) : Value{};
    if (minuend && (!zero || zero.dtype() != codes.dtype())) return {};
    return {codes, operand_of(value, Function::mul, 1), zero};
}

Quantized split_quantized(Value value) {
    const Value bounded = op::is_byte(value.dtype()) ? argument_of(value, Function::cast) : Value{};
    const Value shifted = argument_of(bounded, Function::clamp);
    if (!shifted || shifted.dtype() != DType::f32) return {};
    const WithScalar offset = split_offset(shifted);
    const Value whole = offset.rest ? offset.rest : shifted;
    const Value steps = argument_of(whole, Function::round);
    if (!std::ranges::all_of(std::array{bounded, shifted, whole, steps}, is_used_once)) return {};

    const op::Formula& bounds = *formula_of(bounded);
    const double lowest = value.dtype() == DType::u8 ? 0 : -128;
    Quantized split{steps, {1, offset.rest ? offset.scalar.value : 0, bounds.alpha, bounds.beta}};
    for (const double byte : {split.rounding.zero, bounds.alpha, bounds.beta}) {
        if (byte != std::floor(byte) || byte < lowest || byte > lowest + 255 || bounds.alpha > bounds.beta) return {};
    }
    const std::optional<double> step = scalar_of(argument_of(steps, Function::div, 1));
    if (step && is_step(*step) && input_of(steps).shape() == steps.shape()) {
        split.real = input_of(steps);
        split.rounding.step = *step;
    }
    return split;
}

Value recognize_quantized(Graph& /*graph*/, Value value) {
    if (value.shape().numel() == 0) return {};
    if (const Quantized split = split_quantized(value); split.real) {
        const bool is_whole_range = split.rounding.high - split.rounding.low == 255;
        return is_whole_range ? rounded_first(split.real, value.dtype(), split.rounding, 0) : Value{};
    }
    const auto* conv = made_by<op::Conv>(value);
    const auto* matmul = made_by<op::MatMul>(value);
    if ((!conv && !matmul) || input_of(value, op::matmul_residual)) return {};
    if ((conv != nullptr ? conv->activation : matmul->activation) != op::Formula{}) return {};
    return quantized_layer(value,
                           conv != nullptr ? op::QuantizedLayer{conv->window, conv->groups} : op::QuantizedLayer{});
}

}  // namespace muster::passes
