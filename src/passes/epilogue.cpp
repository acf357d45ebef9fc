#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/reducing.hpp"
#include "ops/shaping.hpp"
#include "ops/value.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace muster::passes {
namespace {

using op::Function;
using op::Value;

/// A copy of a convolution, matmul or norm that is about to take on more work. All have their weight
/// and bias in the same places.
struct Host {
    op::Primitive primitive;
    op::Values inputs;

    op::Formula* activation() {
        if (auto* conv = std::get_if<op::Conv>(&primitive)) return &conv->activation;
        if (auto* conv = std::get_if<op::TransposedConv>(&primitive)) return &conv->activation;
        if (auto* norm = std::get_if<op::GroupNorm>(&primitive)) return &norm->activation;
        if (auto* blocks = std::get_if<op::BlockMatMul>(&primitive)) return &blocks->activation;
        auto* matmul = std::get_if<op::MatMul>(&primitive);
        return matmul != nullptr ? &matmul->activation : nullptr;
    }

    bool has_residual() const { return inputs.size() > op::matmul_residual && inputs[op::matmul_residual]; }
    Value emit() { return op::emit(std::move(primitive), std::move(inputs)); }
};

bool is_convolution(Value value) { return made_by<op::Conv>(value) || made_by<op::TransposedConv>(value); }
bool has_channels_second(Value value) { return is_convolution(value) || made_by<op::GroupNorm>(value); }

/// Nothing can follow an activation.
std::optional<Host> host_of(Value value) {
    if (!is_used_once(value) || !is_float(value.dtype())) return std::nullopt;
    if (!has_channels_second(value) && !made_by<op::MatMul>(value) && !made_by<op::LayerNorm>(value) &&
        !made_by<op::BlockMatMul>(value))
        return std::nullopt;
    Host host{node_of(value).primitive, node_of(value).inputs};
    if (const op::Formula* activation = host.activation(); activation && *activation != op::Formula{})
        return std::nullopt;
    return host;
}

/// `operand` as one value per channel of `layer`, if it varies along no other axis.
Value as_channels(Value operand, Value layer) {
    return along_axis(operand, layer, has_channels_second(layer) ? 1 : layer.rank() - 1);
}

Value add_bias(Value layer, Value operand) {
    auto host = host_of(layer);
    const Value offset = host ? as_channels(operand, layer) : Value{};
    if (!offset) return {};
    Value& bias = host->inputs[op::matmul_bias];
    bias = bias ? bias + offset : offset;
    return host->emit();
}

bool is_finite(Value constant) {
    const Value is_in_range =
        op::binary(Function::less, op::unary(Function::abs, constant), op::scalar_like(constant, INFINITY));
    return op::reduce(Function::min, is_in_range, {0}).read_integer() != 0;
}

/// Folds into constant weights, which is how batch norm disappears.
Value scale_weights(Value layer, Value operand) {
    auto host = host_of(layer);
    if (!host || host->has_residual() || made_by<op::BlockMatMul>(layer)) return {};
    Value& weight = host->inputs[op::matmul_weight];
    Value& bias = host->inputs[op::matmul_bias];
    const bool is_bare_norm = made_by<op::GroupNorm>(layer) != nullptr && !weight && !bias;
    const bool folds = is_bare_norm || (operand.is_constant() && (!weight || weight.is_constant()));
    const Value scale = folds ? as_channels(operand, layer) : Value{};
    // Terms of both signs times an infinity would add up to NaN.
    if (!scale || ((weight || bias) && !is_finite(scale))) return {};

    Shape along_outputs = scale.shape();
    while (is_convolution(layer) && along_outputs.rank() < weight.rank()) along_outputs.push_back(1);
    weight = weight ? weight * op::reshape(scale, along_outputs) : scale;
    if (bias) bias = bias * scale;
    return host->emit();
}

/// Applies `change` to the layer behind a chain of reshapes and permutations, and repeats the chain on the result.
/// `other` has the value's shape, or is absent, and is taken back through the chain.
Value behind_views(Value value, Value other, FunctionRef<void(Host&, Value other)> change, int depth = 0) {
    if (auto host = host_of(value); host && host->activation() != nullptr) {
        if (other && host->has_residual()) return {};
        change(*host, other);
        return host->emit();
    }
    constexpr int most_views = 4;
    const auto* permute = made_by<op::Permute>(value);
    if (depth == most_views || !is_used_once(value) || (!permute && !made_by<op::Reshape>(value))) return {};
    if (other && permute != nullptr) {
        Shape inverse = permute->axes;
        for (int axis = 0; axis < inverse.rank(); ++axis) inverse[permute->axes[axis]] = axis;
        other = op::permute(other, inverse);
    } else if (other) {
        other = op::reshape(other, input_of(value).shape());
    }
    const Value changed = behind_views(input_of(value), other, change, depth + 1);
    return changed ? op::emit(node_of(value).primitive, {changed}) : changed;
}

Value add_residual(Value layer, Value operand) {
    if (operand.shape() != layer.shape()) return {};
    return behind_views(layer, operand,
                        [](Host& host, Value residual) { host.inputs[op::matmul_residual] = residual; });
}

}  // namespace

Value fuse_epilogue(Graph& /*graph*/, Value value) {
    const op::Formula* formula = formula_of(value);
    if (formula == nullptr) return {};
    if (op::takes_only_floats(formula->function)) {
        return behind_views(input_of(value), {}, [&](Host& host, Value) { *host.activation() = *formula; });
    }
    if (formula->function != Function::add && formula->function != Function::mul) return {};

    for (const size_t side : {0, 1}) {
        const Value layer = input_of(value, side);
        const Value operand = input_of(value, 1 - side);
        if (layer.shape() != value.shape()) continue;
        Value fused = formula->function == Function::mul ? scale_weights(layer, operand) : add_bias(layer, operand);
        if (!fused && formula->function == Function::add) fused = add_residual(layer, operand);
        if (fused) return fused;
    }
    return {};
}

}  // namespace muster::passes
