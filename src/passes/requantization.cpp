// Moves what follows the integer sums of a quantised layer into it, in the order in which QuantizedLayer applies that.

#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"
#include "passes/passes.hpp"
#include "passes/quantization.hpp"

namespace muster::passes {
namespace {

using op::Function;
using op::Value;

/// A copy of a layer that is about to take on more work.
struct Sums {
    op::QuantizedLayer layer;
    op::Values inputs;

    bool has(size_t input) const { return bool(inputs[input]); }
    bool is_linear() const {
        return layer.dtype == DType::f32 && layer.activation == op::Formula{} && !has(op::matmul_residual);
    }

    Value with(size_t input, Value operand) {
        inputs[input] = operand;
        return operand ? emit() : operand;
    }
    Value emit() const { return op::emit(layer, inputs); }
};

std::optional<Sums> sums_of(Value value) {
    const auto* layer = made_by<op::QuantizedLayer>(value);
    if (layer == nullptr || !is_used_once(value)) return std::nullopt;
    return Sums{*layer, node_of(value).inputs};
}

/// `operand` as one value for each channel of the layer's result, if it varies along no other axis.
Value for_each_channel(Value operand, Value result) {
    const int axis = made_by<op::QuantizedLayer>(result)->channel_axis(result.rank());
    return operand.shape().numel() == 1 ? op::expand(op::reshape(operand, {1}), {result.size(axis)})
                                        : along_axis(operand, result, axis);
}

Value fuse_operand(Value result, Function function, Value operand) {
    std::optional<Sums> sums = sums_of(result);
    if (!sums) return {};
    const Value each = for_each_channel(operand, result);
    if (sums->layer.dtype == DType::i32)
        return function == Function::add && !sums->has(op::matmul_bias) ? sums->with(op::matmul_bias, each) : Value{};
    if (!sums->is_linear()) return {};
    if (each && !sums->has(op::quantized_offset)) {
        if (function == Function::add) return sums->with(op::quantized_offset, each);
        if (!sums->has(op::quantized_scale)) return sums->with(op::quantized_scale, each);
    }
    const bool is_residual = function == Function::add && operand.shape() == result.shape();
    return is_residual ? sums->with(op::matmul_residual, operand) : Value{};
}

/// A clamp before rounding is one after it, between rounded bounds.
op::Quantization after_clamp(op::Quantization rounding, const op::Formula& clamp) {
    if (clamp.function != Function::clamp) return rounding;
    const auto rounded = [&](double bound) {
        const float steps = static_cast<float>(bound) / static_cast<float>(rounding.step);
        return op::Quantization{1, rounding.zero, rounding.low, rounding.high}.round(steps);
    };
    return {rounding.step, rounding.zero, rounded(std::min(clamp.alpha, clamp.beta)), rounded(clamp.beta)};
}

Value fuse_rounding(const Quantized& split, DType dtype) {
    std::optional<Sums> sums = sums_of(split.real);
    if (!sums || sums->layer.dtype != DType::f32 || sums->has(op::matmul_residual) || !sums->has(op::quantized_scale))
        return {};
    const op::Formula activation = std::exchange(sums->layer.activation, {});
    if (activation.function != Function::cast && activation.function != Function::clamp) return {};
    sums->layer.dtype = dtype;
    sums->layer.rounding = after_clamp(split.rounding, activation);
    const double step = std::exchange(sums->layer.rounding.step, 1);
    for (const size_t input : {op::quantized_scale, op::quantized_offset}) {
        if (sums->has(input) && step != 1) sums->inputs[input] = sums->inputs[input] / step;
    }
    return sums->emit();
}

/// The rounded sum of a layer's bytes and others, such as a residual block ends with.
Value fuse_rounded_sum(const Quantized& split, DType dtype) {
    const bool is_clamped = is_used_once(split.real) && argument_of(split.real, Function::clamp);
    const Value sum = is_clamped ? input_of(split.real) : split.real;
    if (!is_used_once(sum) || !argument_of(sum, Function::add)) return {};
    for (const size_t side : {0, 1}) {
        const Dequantized own = split_dequantized(input_of(sum, side));
        const Dequantized other = split_dequantized(input_of(sum, 1 - side));
        std::optional<Sums> sums = sums_of(own.codes);
        if (!sums || sums->has(op::matmul_residual) || !is_used_once(input_of(sum, side))) continue;
        const auto own_term = own.per_tensor();
        const auto other_term = other.per_tensor();
        if (!own_term || !other_term || own.codes.type() != other.codes.type() || own.codes.dtype() != dtype) continue;
        sums->layer.own_term = *own_term;
        sums->layer.residual_term = *other_term;
        sums->layer.sum_rounding = after_clamp(split.rounding, is_clamped ? *formula_of(split.real) : op::Formula{});
        return sums->with(op::matmul_residual, other.codes);
    }
    return {};
}

}  // namespace

Value fuse_requantization(Graph& /*graph*/, Value value) {
    const op::Formula* formula = formula_of(value);
    if (formula == nullptr) return {};
    if (const Quantized split = split_quantized(value); split.real) {
        const Value fused = fuse_rounding(split, value.dtype());
        return fused ? fused : fuse_rounded_sum(split, value.dtype());
    }
    if (formula->function == Function::add || formula->function == Function::mul) {
        for (const size_t side : {0, 1}) {
            if (input_of(value, side).shape() != value.shape()) continue;
            if (const Value fused = fuse_operand(input_of(value, side), formula->function, input_of(value, 1 - side)))
                return fused;
        }
        return {};
    }
    std::optional<Sums> sums = sums_of(input_of(value));
    if (!sums || value.dtype() != DType::f32) return {};
    if (formula->function == Function::cast && sums->layer.dtype == DType::i32) {
        sums->layer.dtype = DType::f32;
        return sums->emit();
    }
    // Rounding is left for split_quantized to find.
    const bool is_activation = op::takes_only_floats(formula->function) && formula->function != Function::round;
    if (!is_activation || sums->layer.activation != op::Formula{}) return {};
    sums->layer.activation = *formula;
    return sums->emit();
}

}  // namespace muster::passes
