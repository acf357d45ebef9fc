#include <numbers>

#include "ops/elementwise.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace muster::passes {
namespace {

using op::Function;
using op::Value;

/// The c for which the value is c * x.
std::optional<Scalar> multiple_of(Value value, Value x) {
    if (value == x) return Scalar{};
    const auto [rest, scale] = split_scale(value);
    return rest == x ? std::optional(scale) : std::nullopt;
}

/// Whether the value is sqrt(2 / pi) * (x + 0.044715 * x^3).
bool is_gelu_cubic(Value value, Value x) {
    const auto [sum, scale] = split_scale(value);
    if (!scale.is_about(std::numbers::sqrt2 * std::numbers::inv_sqrtpi) || !argument_of(sum, Function::add))
        return false;
    if (input_of(sum, 0) != x && input_of(sum, 1) != x) return false;
    const Product cube = split_product(input_of(sum, input_of(sum, 0) == x ? 1 : 0));
    return cube.coefficient.is_about(0.044715) && cube.factors == op::Values{x, x, x};
}

/// Every activation here has the form coefficient * x * gate(x).
Value gated_activation(Scalar coefficient, Value x, Value gate) {
    if (const auto [curve, offset] = split_offset(gate); curve && offset.value == 1 && coefficient.value == 0.5) {
        const auto slope = multiple_of(argument_of(curve, Function::erf), x);
        if (slope && slope->is_about(1 / std::numbers::sqrt2)) return op::unary(Function::gelu, x);
        if (is_gelu_cubic(argument_of(curve, Function::tanh), x)) return op::unary(Function::gelu_tanh, x);
    }
    const op::Formula* formula = formula_of(gate);
    if (formula == nullptr) return {};
    if (const auto slope = multiple_of(argument_of(gate, Function::sigmoid), x); slope && coefficient.value == 1) {
        return op::unary(Function::silu, x, slope->value);
    }
    if (argument_of(gate, Function::hard_sigmoid) == x && coefficient.value == 1) {
        return op::unary(Function::hard_swish, x, formula->alpha, formula->beta);
    }
    if (*formula == op::Formula{Function::clamp, 0, 6} && coefficient.is_about(1.0 / 6)) {
        const auto [rest, offset] = split_offset(input_of(gate));
        if (rest == x) return op::unary(Function::hard_swish, x, 1.0 / 6, offset.value / 6);
    }
    return {};
}

}  // namespace

Value recognize_activation(Graph& /*graph*/, Value value) {
    // The constants are matched only to f32's precision.
    if (value.dtype() != DType::f32 || formula_of(value) == nullptr) return {};
    const auto [coefficient, factors] = split_product(value);
    if (factors.size() != 2) return {};
    const Value activation = gated_activation(coefficient, factors[0], factors[1]);
    return activation ? activation : gated_activation(coefficient, factors[1], factors[0]);
}

}  // namespace muster::passes
