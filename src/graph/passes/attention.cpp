#include "graph/passes/match.hpp"
#include "graph/passes/passes.hpp"
#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/layers.hpp"
#include "ops/shaping.hpp"

namespace muster::graph {
namespace {

using op::Function;
using op::Value;

/// Scores as scale * query * keys + mask.
struct Scores {
    Value product;
    double scale = 1;
    Value mask;
};

/// Filling with a number that swallows any score is the same as adding it.
bool is_masking(Value fill) { return fill.dtype() == DType::f32 && scalar_of(fill).value_or(0) <= -1e30; }

Scores split_scores(Value value, int depth = 0) {
    constexpr int most_masks = 3;
    if (!is_used_once(value) || depth > most_masks) return {};
    if (made_by<op::MatMul>(value) != nullptr) return {value};

    const auto within = [&](Value scores) {
        return scores.shape() == value.shape() ? split_scores(scores, depth + 1) : Scores{};
    };
    if (const auto [rest, scale] = split_scale(value); rest != value) {
        return is_used_once(rest) && made_by<op::MatMul>(rest) != nullptr ? Scores{rest, scale} : Scores{};
    }
    for (const size_t side : {0, 1}) {
        const Value mask = argument_of(value, Function::add, 1 - side);
        Scores scores = mask ? within(input_of(value, side)) : Scores{};
        if (!scores.product) continue;
        scores.mask = scores.mask ? scores.mask + mask : mask;
        return scores;
    }
    if (const Value condition = argument_of(value, Function::where)) {
        const bool fills_if_true = is_masking(input_of(value, 1));
        const Value fill = input_of(value, fills_if_true ? 1 : 2);
        Scores scores = is_masking(fill) ? within(input_of(value, fills_if_true ? 2 : 1)) : Scores{};
        if (!scores.product) return {};
        // The fill replaces an earlier mask too. Their sum could be infinite, and a row of that gives NaN.
        const Value kept = scores.mask ? scores.mask : op::scalar_like(fill, 0);
        scores.mask = fills_if_true ? op::where(condition, fill, kept) : op::where(condition, kept, fill);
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
    if (!scores.product) return {};
    const auto [query, query_scale] = split_scale(input_of(scores.product, 0));
    const auto [keys, key_scale] = split_scale(input_of(scores.product, 1));
    // Constant keys or values make these ordinary layers, which are better off with packed weights.
    if (keys.is_constant() || input_of(value, 1).is_constant()) return {};
    const op::Attention options{.scale = scores.scale * query_scale * key_scale, .masked_rows_are_nan = !cleared};
    return op::attention(options, query, op::transpose(keys), input_of(value, 1), scores.mask);
}

}  // namespace muster::graph
