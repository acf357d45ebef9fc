#include <cmath>

#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/layers.hpp"
#include "ops/shaping.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace muster::passes {
namespace {

using op::Function;
using op::Value;

/// Scores as where(visible, scale * query * keys, 0) + mask.
struct Scores {
    Value matmul;
    double scale = 1;
    Value mask;
    Value visible;
};

Scores split_scores(Value value, int depth = 0) {
    constexpr int most_masks = 3;
    if (!is_used_once(value) || depth > most_masks) return {};
    if (made_by<op::MatMul>(value) != nullptr) return {value};

    const auto within = [&](Value scores) {
        return scores.shape() == value.shape() ? split_scores(scores, depth + 1) : Scores{};
    };
    if (const WithScalar scaled = split_scale(value); scaled.rest != value) {
        const bool is_product = is_used_once(scaled.rest) && made_by<op::MatMul>(scaled.rest) != nullptr;
        return is_product ? Scores{scaled.rest, scaled.scalar.value} : Scores{};
    }
    for (const size_t side : {0, 1}) {
        const Value mask = argument_of(value, Function::add, 1 - side);
        Scores scores = mask ? within(input_of(value, side)) : Scores{};
        if (!scores.matmul) continue;
        scores.mask = scores.mask ? scores.mask + mask : mask;
        return scores;
    }
    for (const size_t side : {1, 2}) {
        const Value condition = argument_of(value, Function::where);
        Scores scores = condition ? within(input_of(value, side)) : Scores{};
        if (!scores.matmul) continue;
        // The fill replaces an earlier mask along with the matmul.
        const Value visible = side == 1 ? condition : op::invert(condition);
        const Value fill = input_of(value, 3 - side);
        scores.mask = op::where(visible, scores.mask ? scores.mask : op::scalar_like(fill, 0), fill);
        scores.visible = scores.visible ? op::binary(Function::bit_and, scores.visible, visible) : visible;
        return scores;
    }
    return {};
}

/// The x for which the value is where(is_nan(x), 0, x), as exporters write to clear rows that are all masked.
Value before_clearing_nan(Value value) {
    const Value is_nan = argument_of(value, Function::where);
    const Value is_number = argument_of(is_nan, Function::bit_xor);
    const Value x = argument_of(is_number, Function::equal);
    if (!x || x != input_of(is_number, 1) || x != input_of(value, 2) || scalar_of(input_of(value, 1)) != 0.0) return {};
    const Value flip = input_of(is_nan, 1);
    const bool inverts = flip.is_constant() && flip.rank() == 0 && flip.read_integer() == 1;
    return inverts && x.shape() == value.shape() && node_of(x).uses == 3 ? x : Value{};
}

}  // namespace

Value recognize_attention(Graph& /*graph*/, Value value) {
    if (made_by<op::MatMul>(value) == nullptr || !is_used_once(input_of(value))) return {};
    const Value cleared = before_clearing_nan(input_of(value));
    const Value weights = cleared ? cleared : input_of(value);
    const auto* softmax = made_by<op::Softmax>(weights);
    if (softmax == nullptr || softmax->log || softmax->axis != weights.rank() - 1) return {};

    const Scores scores = split_scores(input_of(weights));
    if (!scores.matmul) return {};
    const auto [query, query_scale] = split_scale(input_of(scores.matmul, 0));
    const auto [keys, key_scale] = split_scale(input_of(scores.matmul, 1));
    // Constant keys or values make these ordinary layers, which are better off with packed weights.
    if (keys.is_constant() || input_of(value, 1).is_constant()) return {};
    // A scale of zero or infinity makes NaN of other things before the matmul than after it.
    const double scale = scores.scale * query_scale.value * key_scale.value;
    if (!std::isnormal(static_cast<float>(scale))) return {};
    using Undefined = op::Attention::Undefined;
    return op::attention({.scale = scale, .undefined = cleared ? Undefined::zero_weights : Undefined::nan}, query,
                         op::transpose(keys), input_of(value, 1), scores.mask, {}, scores.visible);
}

}  // namespace muster::passes
