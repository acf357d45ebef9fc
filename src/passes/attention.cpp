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

/// A mask that broadcasts to some scores, for the same scores with other leading axes.
Value with_batch_of(Value wanted, Value mask, Value scores) {
    if (!mask || mask.rank() <= 2) return mask;
    const auto with_its_matrix = [&](Shape shape) {
        shape[-2] = mask.size(-2);
        shape[-1] = mask.size(-1);
        return shape;
    };
    if (mask.shape().numel() == mask.size(-2) * mask.size(-1)) return op::reshape(mask, {mask.size(-2), mask.size(-1)});
    return op::reshape(op::expand(mask, with_its_matrix(scores.shape())), with_its_matrix(wanted.shape()));
}

Scores split_scores(Value value, int depth = 0) {
    constexpr int most_steps = 5;
    if (!is_used_once(value) || depth > most_steps) return {};
    if (made_by<op::MatMul>(value) != nullptr) return {value};

    // Older exporters multiply with the batch and the heads as one axis, and part them to add the mask.
    if (made_by<op::Reshape>(value) != nullptr) {
        const Value other = input_of(value);
        const bool keeps_matrices = value.rank() >= 2 && other.rank() >= 2 && other.size(-1) == value.size(-1) &&
                                    other.size(-2) == value.size(-2);
        Scores scores = keeps_matrices ? split_scores(other, depth + 1) : Scores{};
        for (Value* mask : {&scores.mask, &scores.visible}) *mask = with_batch_of(value, *mask, other);
        return scores;
    }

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

/// What op::fill_tail was given.
struct Filled {
    Value rest;
    Value length;  ///< absent if the value is no such thing, and is then the rest itself
};

Filled split_tail(Value value, int64_t axis, double fill) {
    const Value is_inside = argument_of(value, Function::where);
    const Value positions = argument_of(is_inside, Function::less);
    const bool fits = positions && positions.is_constant() && input_of(is_inside, 1).rank() == 0 &&
                      input_of(value, 1).shape() == value.shape() && scalar_of(input_of(value, 2)) == fill &&
                      node_of(positions).constant == node_of(op::positions_along(value, axis)).constant;
    return fits ? Filled{input_of(value, 1), input_of(is_inside, 1)} : Filled{value};
}

/// The [..., groups, 1, length, features] whose heads the value repeats, as exporters spell out grouped queries.
Value before_repeating(Value value) {
    const Value repeats = made_by<op::Reshape>(value) != nullptr ? input_of(value) : Value{};
    if (made_by<op::Expand>(repeats) == nullptr || value.rank() < 3 || repeats.rank() != value.rank() + 1) return {};
    const Value heads = input_of(repeats);
    Shape joined = heads.shape();
    if (joined.rank() != repeats.rank() || joined[-3] != 1) return {};
    joined[-4] *= repeats.size(-3);
    joined.erase(joined.rank() - 3);
    return joined == value.shape() && heads.size(-4) == repeats.size(-4) ? heads : Value{};
}

Value untransposed(Value keys) {
    const auto* permute = made_by<op::Permute>(keys);
    if (permute == nullptr) return op::transpose(keys);
    Shape axes = permute->axes;
    std::swap(axes[-1], axes[-2]);
    return op::permute(input_of(keys), axes);
}

/// Keys and values that are repeated for groups of queries are read where they lie.
Value attention_in_groups(const op::Attention& options, Value query, Value key, Value value, const Scores& scores,
                          Value length) {
    const Value key_heads = before_repeating(key);
    const Value value_heads = before_repeating(value);
    if (!key_heads || !value_heads || key_heads.size(-4) != value_heads.size(-4) || key.size(-3) != value.size(-3))
        return op::attention(options, query, key, value, scores.mask, {}, scores.visible, length);
    const auto in_groups = [groups = key_heads.size(-4), heads = key.size(-3)](Value x) {
        if (!x || x.rank() < 3) return x;
        Shape shape = x.shape();
        shape.insert(shape.rank() - 2, shape[-3] == 1 ? 1 : heads / groups);
        shape[-4] = shape[-4] == 1 ? 1 : groups;
        return op::reshape(x, shape);
    };
    Shape all = key_heads.shape();
    all[-3] = key.size(-3) / all[-4];
    const Value result = op::attention(options, in_groups(query), op::expand(key_heads, all), value_heads,
                                       in_groups(scores.mask), {}, in_groups(scores.visible), length);
    return op::flatten(result, -4, -3);
}

}  // namespace

Value recognize_attention(Graph& /*graph*/, Value value) {
    if (made_by<op::MatMul>(value) == nullptr || !is_used_once(input_of(value))) return {};
    const Filled given = split_tail(input_of(value, 0), -1, 0);
    if (!is_used_once(given.rest)) return {};
    const Value cleared = before_clearing_nan(given.rest);
    const Value weights = cleared ? cleared : given.rest;
    const auto* softmax = made_by<op::Softmax>(weights);
    if (softmax == nullptr || softmax->log || softmax->axis != weights.rank() - 1) return {};

    // Over a padded cache, all three have their tails filled.
    const Filled values = given.length ? split_tail(input_of(value, 1), -2, 0) : Filled{input_of(value, 1)};
    const Filled masked = given.length ? split_tail(input_of(weights), -1, -INFINITY) : Filled{input_of(weights)};
    if (values.length != given.length || masked.length != given.length || !is_used_once(input_of(weights))) return {};

    const Scores scores = split_scores(masked.rest);
    if (!scores.matmul || scores.matmul.shape() != weights.shape()) return {};
    const auto [query, query_scale] = split_scale(input_of(scores.matmul, 0));
    const auto [keys, key_scale] = split_scale(input_of(scores.matmul, 1));
    // Constant keys or values make these ordinary layers, which are better off with packed weights.
    if (keys.is_constant() || values.rest.is_constant()) return {};
    // A scale of zero or infinity makes NaN of other things before the matmul than after it.
    const double scale = scores.scale * query_scale.value * key_scale.value;
    if (!std::isnormal(static_cast<float>(scale))) return {};
    using Undefined = op::Attention::Undefined;
    return attention_in_groups({.scale = scale, .undefined = cleared ? Undefined::zero_weights : Undefined::nan}, query,
                               untransposed(keys), values.rest, scores, given.length);
}

}  // namespace muster::passes
