#include "passes/match.hpp"

#include "ops/shaping.hpp"

namespace muster::passes {

using op::Function;
using op::Value;

namespace {

Scalar stored_in(Value constant, double value) {
    const std::optional<DType> origin = node_of(constant).cast_from;
    if (origin == DType::f16) return {value, 0x1p-11};
    return origin == DType::bf16 ? Scalar{value, 0x1p-8} : Scalar{value};
}

/// Splits a commutative op of a value and a number, unless the number's shape broadcasts the value.
WithScalar split_commutative(Value value, Function function) {
    for (const size_t side : {1, 0}) {
        const auto scalar = scalar_of(argument_of(value, function, side));
        if (scalar && input_of(value, 1 - side).shape() == value.shape())
            return {input_of(value, 1 - side), stored_in(input_of(value, side), *scalar)};
    }
    return {};
}

WithScalar split_one_scale(Value value) {
    const auto divisor = scalar_of(argument_of(value, Function::div, 1));
    if (divisor && input_of(value).shape() == value.shape())
        return {input_of(value), stored_in(input_of(value, 1), 1 / *divisor)};
    return split_commutative(value, Function::mul);
}

}  // namespace

const Node& node_of(Value value) { return static_cast<const Graph&>(value.builder())[value]; }

bool is_matmul(Value value) {
    const auto* quantized = made_by<op::QuantizedLayer>(value);
    return made_by<op::MatMul>(value) || made_by<op::BlockMatMul>(value) || (quantized && quantized->window.empty());
}

const op::Formula* formula_of(Value value) {
    const auto* map = made_by<op::Map>(value);
    return map != nullptr && map->steps.size() == 1 ? &map->steps[0].formula : nullptr;
}

Value argument_of(Value value, Function function, size_t index) {
    const op::Formula* formula = formula_of(value);
    return formula != nullptr && formula->function == function ? input_of(value, index) : Value{};
}

op::Value along_axis(op::Value operand, op::Value whole, int axis) {
    const int from_end = whole.rank() - axis;
    const int64_t size = whole.size(axis);
    const bool fits = operand.shape().numel() == size &&
                      (size == 1 || (operand.rank() >= from_end && operand.size(-from_end) == size));
    return fits ? op::reshape(operand, {size}) : op::Value{};
}

Value with_rank(Value value, int rank) {
    return op::reshape(value, broadcast_shapes(value.shape(), Shape::filled(rank, 1)));
}

std::optional<double> scalar_of(Value value) {
    if (!value || !value.is_constant() || !is_float(value.dtype()) || value.shape().numel() != 1) return std::nullopt;
    return value.read_real();
}

std::optional<double> exponent_of(Value value) {
    const auto exponent = scalar_of(argument_of(value, Function::pow, 1));
    return exponent && input_of(value).shape() == value.shape() ? exponent : std::nullopt;
}

WithScalar split_offset(Value value) { return split_commutative(value, Function::add); }

WithScalar split_scale(Value value) {
    WithScalar result{value, {}};
    for (WithScalar step = split_one_scale(value); step.rest; step = split_one_scale(result.rest)) {
        result = {step.rest, result.scalar * step.scalar};
        if (!is_used_once(result.rest)) break;
    }
    return result;
}

Product split_product(Value value) {
    constexpr int most_parts = 8;  // more than any pattern has, and it keeps long chains from costing quadratic time
    Product product;
    op::Values pending{value};
    for (int parts = 0; !pending.empty(); ++parts) {
        const Value part = pending.back();
        pending.pop_back();
        const bool may_split = parts == 0 || (parts < most_parts && is_used_once(part));
        if (const WithScalar scaled = may_split ? split_one_scale(part) : WithScalar{}; scaled.rest) {
            product.coefficient = product.coefficient * scaled.scalar;
            pending.push_back(scaled.rest);
        } else if (may_split && argument_of(part, Function::mul)) {
            pending.insert(pending.end(), {input_of(part, 0), input_of(part, 1)});
        } else {
            product.factors.push_back(part);
        }
    }
    return product;
}

}  // namespace muster::passes
