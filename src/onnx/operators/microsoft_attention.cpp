// The attention operators of com.microsoft, as ONNX Runtime's CPU build computes them.

#include <cmath>

#include "onnx/operators/attention.hpp"
#include "onnx/operators/quantization.hpp"
#include "ops/layers.hpp"

namespace muster::onnx {
namespace microsoft_attention_topic {
namespace {

double scale_of(const Call& call, Value query) {
    const double given = call.real("scale", 0);
    return given != 0 ? given : 1 / std::sqrt(static_cast<double>(query.size(3)));
}

/// Which keys count, from flags for each key or each pair, from each row's end, or from its end and its start. A
/// longer list begins with the ends.
Value unmasked(Value mask, int64_t batch, int64_t keys) {
    require(mask.rank() >= 1 && mask.rank() <= 3, "a mask of shape {} is not supported", mask.shape());
    if (mask.rank() > 1) return greater(unsqueeze(mask.rank() == 2 ? unsqueeze(mask, 1) : mask, 1), 0);
    require(mask.size(0) == batch || mask.size(0) == 2 * batch || mask.size(0) == 3 * batch + 2,
            "there are {} lengths for {} rows", mask.size(0), batch);
    const auto bound = [&](int64_t first) {
        return reshape(cast(slice(mask, 0, first, batch), DType::i64), {batch, 1, 1, 1});
    };
    const Value key = arange(mask.builder(), keys);
    const Value is_early = less(key, bound(0));
    return mask.size(0) != 2 * batch ? is_early : binary(Function::bit_and, is_early, invert(less(key, bound(batch))));
}

/// Masked keys get a large negative number, not minus infinity, so a query that has only those attends to them all.
Value masked_attention(const Call& call, Value query, Value key, Value value, Value padding, Value bias, Value past) {
    query = widened(query);
    Value mask = widened(bias);
    const auto add = [&](Value is_seen, double otherwise) {
        const Value terms = where(is_seen, scalar_like(query, 0), scalar_like(query, otherwise));
        mask = mask ? mask + terms : terms;
    };
    if (padding) add(unmasked(padding, query.size(0), key.size(2)), call.real("mask_filter_value", -10000));
    const bool is_causal = call.flag("unidirectional") && query.size(2) > 1;
    const Value lengths =
        is_causal && past ? unsqueeze(arange(call.builder, query.size(2)) + 1, 1) + past : call.key_length;
    return attend({.scale = scale_of(call, query), .is_causal = is_causal && !past, .may_hide = false}, query, key,
                  value, mask, lengths)[0];
}

/// From the projections of queries, keys and values, side by side. The past has the keys and then the values.
Values projected_attention(const Call& call, Value projected, Value padding, Value past, Value bias) {
    const int64_t width = projected.size(-1);
    const Shape sizes(call.attributes.integers("qkv_hidden_sizes", Ints(3, width / 3)));
    sizes.numel();  // throws if one is negative or too large
    require(projected.rank() == 3 && sizes.rank() == 3 && sizes[0] + sizes[1] + sizes[2] == width,
            "cannot divide projections of shape {} into {}", projected.shape(), sizes);
    Values parts;
    for (int64_t start = 0; const int64_t size : sizes) {
        Value part =
            split_heads(slice(projected, 2, std::exchange(start, start + size), size), call.integer("num_heads"));
        if (past && !parts.empty()) part = op::concat({squeeze(slice(past, 0, std::ssize(parts) - 1, 1), 0), part}, 2);
        parts.push_back(part);
    }
    const Value result = masked_attention(call, parts[0], parts[1], parts[2], padding, bias,
                                          past ? int64_scalar(call.builder, past.size(3)) : Value{});
    return {join_heads(result, projected),
            call.wants(1) ? op::concat({unsqueeze(parts[1], 0), unsqueeze(parts[2], 0)}, 0) : Value{}};
}

Values attention(const Call& call) {
    const Value projected = matmul(call[0], call[1]);
    return projected_attention(call, call[2] ? projected + call[2] : projected, call[3], call[4], call[5]);
}

Values quantized_attention(const Call& call) {
    const Values inputs{call[0], call[1], call[3], call[4], call[6], call[7], call[2]};
    return projected_attention(call, lower_as("com.microsoft", "MatMulIntegerToFloat", call, inputs)[0], call[5],
                               call[8], {});
}

Values multi_head_attention(const Call& call) {
    // Queries may hold all three, and keys the values too, as [batch, length, heads, parts, features].
    Values parts;
    for (const Value given : call.inputs.first(std::min<size_t>(call.inputs.size(), 3))) {
        if (given && given.rank() != 5) parts.push_back(given);
        for (int64_t part = 0; given && given.rank() == 5 && part < std::min<int64_t>(given.size(3), 4); ++part)
            parts.push_back(flatten(slice(given, 3, part, 1), 2));
    }
    require(parts.size() == 3, "needs queries, keys and values");
    const Value like = parts[0];
    const int64_t width = like.size(-1);
    for (int64_t i = 0; i < 3; ++i) {
        // Keys and values with an axis of heads come from a cache, and have had their bias.
        if (call[3] && parts[i].rank() == 3) parts[i] = parts[i] + slice(call[3], 0, i * width, parts[i].size(2));
        parts[i] = split_heads(parts[i], call.integer("num_heads"));
    }
    const Value past = call[6] ? past_length(call, call[6], parts[1].size(2)) : Value{};
    for (const size_t i : {1, 2}) parts[i] = after_past(call, call[5 + i], parts[i]);
    const Value result = masked_attention(call, parts[0], parts[1], parts[2], call[4], call[5], past);
    return {join_heads(result, like), parts[1], parts[2]};
}

Value rotated_at(Value x, Value positions, Value cosines, Value sines, bool is_interleaved) {
    const Value rows = checked_counts(positions, cosines.size(0) - 1);
    return cast(rotated(widened(x), gather(cosines, rows, 0), gather(sines, rows, 0), is_interleaved), x.dtype());
}

/// A single position is that of the first token.
Value positions_of(Value given, int64_t length) {
    const Value positions = cast(given, DType::i64);
    return given.shape().numel() == 1 ? reshape(positions, {1, 1}) + arange(given.builder(), length) : positions;
}

Value rotary_embedding(const Call& call) {
    const int64_t asked = call.integer("rotary_embedding_dim", 0);
    const int64_t heads = call.integer("num_heads", 0);
    const Value x =
        split_heads(call[0], asked != 0 ? heads : call[0].size(-1) / std::max<int64_t>(2 * call[2].size(1), 1));
    const int64_t pairs = (asked != 0 ? asked : x.size(3)) / 2;
    require(call[2].size(1) == pairs, "caches of shape {} do not suit {} pairs of features", call[2].shape(), pairs);
    const Value positions = positions_of(call[1], x.size(2));
    return join_heads(rotated_at(x, positions, call[2], call[3], call.flag("interleaved")), call[0]);
}

enum GroupedInput : std::uint8_t {
    past_keys = 3,
    past_values,
    last_positions,
    total_length,
    cosine_cache,
    sine_cache,
    position_ids,
    attention_bias
};

/// Queries, keys and values, which may come side by side in the first input.
Values grouped_heads(const Call& call) {
    const int64_t heads = call.integer("num_heads");
    const int64_t key_heads = call.integer("kv_num_heads");
    Shape{heads, key_heads}.numel();  // throws if one is negative or too large
    if (call[1]) return {split_heads(call[0], heads), split_heads(call[1], key_heads), split_heads(call[2], key_heads)};
    const Value all = split_heads(call[0], heads + 2 * key_heads);
    return {slice(all, 1, 0, heads), slice(all, 1, heads, key_heads), slice(all, 1, heads + key_heads, key_heads)};
}

/// Each row has a length of its own, and its new keys go after it. A cache that is long enough keeps its size.
Values grouped_attention(const Call& call) {
    Values parts = grouped_heads(call);
    const int64_t batch = parts[0].size(0);
    const int64_t length = parts[0].size(2);
    const int64_t total = call[total_length].read_integer();
    require(total >= length, "total_sequence_length is {}, but there are {} new tokens", total, length);
    require(call[last_positions].shape().numel() == batch, "seqlens_k must have one value for each of {} rows", batch);
    const bool is_prompt = total == length;
    const Value last = checked_counts(reshape(call[last_positions], {batch, 1}), total - 1);
    const Value starts = is_prompt ? full(call.builder, {1, 1}, 0, DType::i64) : last + static_cast<double>(1 - length);
    const Value positions = starts + arange(call.builder, length);

    // Of a prompt's position_ids, only the first counts.
    const Value ids =
        call[position_ids] && is_prompt ? slice(flatten(call[position_ids]), 0, 0, 1) : call[position_ids];
    for (size_t i = 0; call.flag("do_rotary") && i < 2; ++i) {
        parts[i] = rotated_at(parts[i], ids ? positions_of(ids, length) : positions, call[cosine_cache],
                              call[sine_cache], call.flag("rotary_interleaved"));
    }
    const auto cached = [&](Value fresh, Value past) {
        const int64_t held = past ? past.size(2) : 0;
        require(held >= total - length, "the cache has {} positions, but {} came before", held, total - length);
        if (held == 0) return fresh;
        return update_slice(pad_end(past, 2, std::max<int64_t>(total - held, 0)), fresh, 2, starts);
    };
    const Value keys = cached(parts[1], call[past_keys]);
    const Value values = cached(parts[2], call[past_values]);

    const Value query = widened(parts[0]);
    const int64_t window = call.integer("local_window_size", -1);
    const Scoring scoring{.scale = scale_of(call, query), .softcap = call.real("softcap", 0)};
    Value mask = call[attention_bias] ? slice(widened(call[attention_bias]), -1, 0, total) : Value{};
    if (window >= 0 && window < total) {
        const Value age = unsqueeze(unsqueeze(positions, -1) - arange(call.builder, total), 1);
        mask = where(less(age, static_cast<double>(window)), mask ? mask : scalar_like(query, 0),
                     scalar_like(query, -INFINITY));
    }
    // The shorter rows of a prompt end in padding.
    const Value lengths =
        reshape((is_prompt ? binary(Function::min, positions, last) : positions) + 1, {batch, 1, length, 1});
    const Value result = attend(scoring, query, slice(keys, 2, 0, total), slice(values, 2, 0, total), mask, lengths)[0];
    return {join_heads(result, call[0]), keys, values};
}

constexpr Operator rows[] = {
    {"Attention",
     {2, 6, 2},
     attention,
     "do_rotary=0 mask_filter_value num_heads past_present_share_buffer=0 qkv_hidden_sizes rotary_embedding_dim scale "
     "unidirectional"},
    {"GroupQueryAttention",
     {7, 11, 3, 5},
     grouped_attention,
     "causal=1 do_rotary k_quant_type=NONE kv_cache_bit_width=0 kv_num_heads local_window_size num_heads qk_output=0 "
     "rotary_interleaved "
     "scale sliding_window_cache=0 smooth_softmax=-1|0 softcap v_quant_type=NONE qk_norm_epsilon"},
    {"MultiHeadAttention", {1, 8, 3}, multi_head_attention, "mask_filter_value num_heads scale unidirectional"},
    {"QAttention",
     {5, 9, 2},
     quantized_attention,
     "do_rotary=0 mask_filter_value num_heads past_present_share_buffer=0 scale unidirectional"},
    {"RotaryEmbedding", {4}, rotary_embedding, "interleaved is_packed_batching=0 num_heads rotary_embedding_dim scale"},
};

}  // namespace
}  // namespace microsoft_attention_topic

Operators microsoft_attention_operators() { return microsoft_attention_topic::rows; }

}  // namespace muster::onnx
