#include "onnx/operators/attention.hpp"

#include <cmath>

#include "ops/layers.hpp"

namespace muster::onnx {
namespace {

/// Splits the axis of heads so that the query heads that share a key head lie along an axis of their own.
Value in_groups(Value x, int64_t key_heads) {
    if (!x) return x;
    Shape shape = x.shape();
    while (shape.rank() < 4) shape.insert(0, 1);
    const int64_t groups = shape[1] == 1 ? 1 : key_heads;
    shape[1] /= groups;
    shape.insert(1, groups);
    return reshape(x, shape);
}

/// Clears the values that no query sees. The unused rows of a cache may hold anything, and zero times NaN is NaN.
Value without_unseen(Value value, Value visible) {
    while (visible.rank() < value.rank()) visible = unsqueeze(visible, 0);
    Shape sharing{-2};  // the axes along which queries have the same values
    for (int axis = 0; axis < value.rank() - 2; ++axis) {
        if (value.size(axis) == 1) sharing.push_back(axis);
    }
    return where(transpose(reduce(Function::max, visible, sharing)), value, scalar_like(value, 0));
}

/// For what the fused primitive cannot do: cap the scores, or show them. Gives the result and the scores asked for.
Values spelled_out_attention(const Scoring& scoring, Value query, Value key, Value value, Value mask, Value visible) {
    const Value product = matmul(query * scoring.scale, transpose(key));
    const double cap = scoring.softcap;
    const Value capped = cap > 0 ? unary(Function::tanh, product / cap) * cap : product;
    const Value masked = visible ? where(visible, capped + mask, mask) : mask ? capped + mask : capped;
    const Value sees_nothing =
        binary(Function::equal, reduce(Function::max, masked, {-1}), scalar_like(query, -INFINITY));
    const Value weights = where(sees_nothing, scalar_like(query, 0), softmax(masked, -1));
    const Value stages[] = {product, capped, masked, weights};
    return {matmul(weights, value), stages[scoring.shown.value_or(0)]};
}

}  // namespace

Value split_heads(Value x, int64_t heads) {
    if (x.rank() == 4) return x;
    require(x.rank() == 3, "input must have 3 or 4 axes, not shape {}", x.shape());
    require(heads > 0 && x.size(2) % heads == 0, "cannot divide {} features among {} heads", x.size(2), heads);
    return transpose(reshape(x, {x.size(0), x.size(1), heads, x.size(2) / heads}), 1, 2);
}

Value join_heads(Value x, Value like) {
    return cast(like.rank() == 4 ? x : flatten(transpose(x, 1, 2), 2), like.dtype());
}

Values attend(const Scoring& scoring, Value query, Value key, Value value, Value mask, Value lengths) {
    if (lengths && !scoring.is_fused()) {
        const Value is_seen = less(arange(key.builder(), key.size(2)), lengths);
        Scoring hiding = scoring;
        hiding.may_hide = true;
        return attend(hiding, query, key, value,
                      where(is_seen, mask ? mask : scalar_like(query, 0), scalar_like(query, -INFINITY)));
    }
    key = widened(key);
    value = cast(value, query.dtype());
    const int64_t key_heads = key.size(1);
    require(key_heads > 0 && query.size(1) % key_heads == 0 && value.size(1) == key_heads,
            "there are {} query heads, {} key heads and {} value heads", query.size(1), key_heads, value.size(1));
    const bool is_grouped = key_heads != query.size(1) && key_heads > 1;
    for (Value* input : {&query, &key, &value, &mask, &lengths})
        *input = is_grouped ? in_groups(*input, key_heads) : *input;
    const Value visible =
        mask && scoring.may_hide ? invert(binary(Function::equal, mask, scalar_like(mask, -INFINITY))) : Value{};
    if (visible) value = without_unseen(value, visible);
    Values results =
        scoring.is_fused()
            ? Values{op::attention({scoring.scale, scoring.is_causal}, query, key, value, mask, {}, visible, lengths)}
            : spelled_out_attention(scoring, query, key, value, mask, visible);
    for (Value& result : results) result = is_grouped ? flatten(result, 1, 2) : result;
    return results;
}

Value after_past(const Call& call, Value past, Value fresh) {
    if (!past) return fresh;
    if (!call.key_length) return op::concat({past, fresh}, 2);
    return update_slice(past, fresh, 2, past_length(call, past, fresh.size(2)));
}

Value past_length(const Call& call, Value past, int64_t fresh) {
    return call.key_length ? call.key_length - static_cast<double>(fresh) : int64_scalar(call.builder, past.size(2));
}

Value rotated(Value x, Value cosine, Value sine, bool is_interleaved) {
    const int64_t pairs = cosine.size(-1);
    require(2 * pairs <= x.size(3), "cannot rotate {} pairs of {} features", pairs, x.size(3));
    const int pair_axis = is_interleaved ? -1 : -2;
    for (Value* angles : {&cosine, &sine}) {
        require(broadcasts_to(angles->shape(), {x.size(0), x.size(2), pairs}),
                "angles of shape {} do not suit {} pairs of features at {} positions", angles->shape(), pairs,
                x.size(2));
        *angles = unsqueeze(unsqueeze(widened(*angles), -3), pair_axis);
    }
    Shape points = x.shape();
    points[3] = pairs;
    points.insert(5 + pair_axis, 2);
    Values parts{flatten(rotate_pairs(reshape(slice(x, 3, 0, 2 * pairs), points), cosine, sine, pair_axis), 3)};
    if (2 * pairs < x.size(3)) parts.push_back(slice(x, 3, 2 * pairs, x.size(3) - 2 * pairs));
    return concat(parts, 3);
}

namespace attention_topic {
namespace {

enum AttentionInput : std::uint8_t { mask_input = 3, past_key_input, past_value_input, key_counts_input };

/// For each query and key, how far the key lies after the query. The queries follow the past, or are the last of the
/// keys that are counted.
Value distances(const Call& call, Value query, int64_t keys) {
    const Value diagonal = diagonals(call.builder, query.size(2), keys);
    if (const Value past = call[past_key_input]) return diagonal - past_length(call, past, call[1].size(-2));
    const Value counts = call[key_counts_input];
    return counts ? diagonal - (reshape(counts, {query.size(0), 1, 1, 1}) - static_cast<double>(query.size(2)))
                  : diagonal;
}

/// All that is added to the scores, or nothing. Hidden keys get minus infinity.
Value additive_mask(const Call& call, Value query, int64_t keys, bool causal) {
    const Value hidden = scalar_like(query, -INFINITY);
    Value mask;
    const auto show_only = [&](Value is_seen) { mask = where(is_seen, mask ? mask : scalar_like(query, 0), hidden); };
    if (const Value given = call[mask_input]) {
        if (given.dtype() == DType::boolean) {
            show_only(given);
        } else {
            mask = cast(given, query.dtype());
        }
        // Keys beyond the mask's end are hidden.
        const Shape none = Shape::filled(mask.rank(), 0);
        Shape after = none;
        if (mask.rank() > 0) after[-1] = std::max<int64_t>(keys - mask.size(-1), 0);
        mask = pad(mask, none, after, op::Padding::constant, hidden);
        const Shape scores{query.size(0), query.size(1), query.size(2), keys};
        require(broadcasts_to(mask.shape(), scores), "mask of shape {} does not broadcast to {}", given.shape(),
                scores);
    }
    const int64_t left = call.integer("left_window_size", -1);
    const int64_t right = call.integer("right_window_size", -1);
    require(left >= -1 && right >= -1, "window sizes must be -1 or more, not {} and {}", left, right);
    const auto show_up_to = [&](Value distance, int64_t most) {
        show_only(binary(Function::less_equal, distance, int64_scalar(call.builder, most)));
    };
    if (causal || right >= 0) show_up_to(distances(call, query, keys), causal ? 0 : right);
    if (left >= 0) show_up_to(-distances(call, query, keys), left);
    if (const Value counts = call[key_counts_input]) {
        show_only(less(arange(call.builder, keys), reshape(counts, {query.size(0), 1, 1, 1})));
    }
    return mask;
}

Values attention(const Call& call) {
    const auto with_past = [&](Value present, Value past) {
        return after_past(call, past, split_heads(present, call.integer("kv_num_heads", 0)));
    };
    const Value keys = with_past(call[1], call[past_key_input]);
    const Value values = with_past(call[2], call[past_value_input]);
    const Value query = widened(split_heads(call[0], call.integer("q_num_heads", 0)));

    Scoring scoring{.scale = call.real("scale", 1 / std::sqrt(static_cast<double>(query.size(3)))),
                    .softcap = call.real("softcap", 0)};
    if (call.wants(3)) scoring.shown = call.integer("qk_matmul_output_mode", 0);
    const bool starts_at_first_key =
        !call[key_counts_input] && (!call[past_key_input] || call[past_key_input].size(2) == 0);
    scoring.is_causal = call.flag("is_causal") && scoring.is_fused() && starts_at_first_key;
    const Value mask = additive_mask(call, query, keys.size(2), call.flag("is_causal") && !scoring.is_causal);
    const Values results = attend(scoring, query, keys, values, mask, call.key_length);
    return {join_heads(results[0], call[0]), keys, values, scoring.shown ? cast(results[1], call[0].dtype()) : Value{}};
}

Value rotary_embedding(const Call& call) {
    const Value x = widened(split_heads(call[0], call.integer("num_heads", 0)));
    const int64_t asked = call.integer("rotary_embedding_dim", 0);
    const int64_t features = asked == 0 ? x.size(3) : asked;
    require(features == 2 * call[1].size(-1), "a cache of shape {} does not suit {} features in pairs", call[1].shape(),
            features);
    const auto per_position = [&](Value cache) { return call[3] ? gather(cache, call[3], 0) : cache; };
    return join_heads(rotated(x, per_position(call[1]), per_position(call[2]), call.flag("interleaved")), call[0]);
}

constexpr Operator rows[] = {
    // The softmax is always in f32 or better, whatever precision is asked for.
    {"Attention",
     {3, 7, 4},
     attention,
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode=0|1|2|3 right_window_size scale "
     "softcap softmax_precision"},
    {"RotaryEmbedding", {3, 4}, rotary_embedding, "interleaved num_heads rotary_embedding_dim"},
};

}  // namespace
}  // namespace attention_topic

Operators attention_operators() { return attention_topic::rows; }

}  // namespace muster::onnx
