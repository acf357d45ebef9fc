// Layers that carry a state of fixed size along a sequence, in place of a cache.

#include <cmath>

#include "base/cancellation.hpp"
#include "onnx/operators/attention.hpp"
#include "ops/layers.hpp"

namespace muster::onnx {
namespace linear_attention_topic {
namespace {

/// Each token becomes some ten primitives of the plan.
constexpr int64_t most_tokens = 1 << 14;

enum LinearInput : std::uint8_t { past_input = 3, decay_input, rate_input };

Values linear_attention(const Call& call) {
    const int64_t key_heads = call.integer("kv_num_heads");
    const int64_t query_heads = call.integer("q_num_heads");
    const int64_t heads = call.integer("v_num_heads", 0) != 0 ? call.integer("v_num_heads") : key_heads;
    const auto by_head = [&](size_t input, int64_t count) {
        require(call[input].rank() == 3 && call[input].shape().sub(0, 2) == call[0].shape().sub(0, 2),
                "input of shape {} does not suit queries of shape {}", call[input].shape(), call[0].shape());
        return split_heads(cast(call[input], DType::f32), count);
    };
    Value query = by_head(0, query_heads);
    const Value value = by_head(2, heads);
    Value key = by_head(1, key_heads);
    require(heads % key_heads == 0 && query_heads % key_heads == 0 && (heads == key_heads || query_heads == key_heads),
            "there are {} query heads, {} key heads and {} value heads", query_heads, key_heads, heads);
    key = repeated(key, 1, heads / key_heads);
    query = in_blocks(repeated(query, 1, heads / key_heads), 1, query_heads / key_heads);

    const int rule = call.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
    const Value decay = rule <= 1 ? unary(Function::exp, by_head(decay_input, heads)) : Value{};
    const Value rate = rule % 2 == 0 ? by_head(rate_input, call[rate_input].size(-1)) : Value{};
    const Shape shape{value.size(0), heads, key.size(3), value.size(3)};
    Value state = call[past_input] ? cast(call[past_input], DType::f32) : full(call.builder, shape, 0, DType::f32);
    require(state.shape() == shape, "past_state must have shape {}, not {}", shape, state.shape());
    const int64_t tokens = value.size(2);
    if (tokens > most_tokens)
        fail(ErrorCode::unsupported, "takes at most {} tokens in a run, not {}", most_tokens, tokens);

    // Both begin with a part of no tokens, which gives their shape where there are none.
    Values outputs{full(call.builder, {shape[0], 0, heads, query.size(2), shape[3]}, 0, DType::f32)};
    Values states{slice(unsqueeze(state, 1), 1, 0, 0)};
    for (int64_t token = 0; token < tokens; ++token) {
        check_cancelled();
        const auto now = [&](Value x) { return slice(x, -2, token, 1); };
        if (decay) state = state * transpose(now(decay));
        const Value update = rate ? (now(value) - matmul(now(key), state)) * now(rate) : now(value);
        state = state + transpose(now(key)) * update;
        outputs.push_back(unsqueeze(matmul(squeeze(now(query), -2), state), 1));
        if (call.wants(2)) states.push_back(unsqueeze(state, 1));
    }
    const double scale = call.real("scale", 0) != 0 ? call.real("scale") : 1 / std::sqrt(static_cast<double>(shape[2]));
    const DType state_dtype = (call[past_input] ? call[past_input] : call[0]).dtype();
    return {cast(flatten(concat(outputs, 1), 2) * scale, call[0].dtype()), cast(state, state_dtype),
            cast(concat(states, 1), state_dtype)};
}

Values causal_convolution(const Call& call) {
    const Value x = call[0];
    require(x.rank() == 3, "input must have 3 axes, not shape {}", x.shape());
    const op::WindowAxis taps{.size = call[1].size(-1), .dilation = call.integer("dilation", 1)};
    taps.check();
    const Shape kept{x.size(0), x.size(1), taps.span() - 1};
    const Value past = call[3] ? call[3] : full(call.builder, kept, 0, x.dtype());
    require(past.shape() == kept, "past_state must have shape {}, not {}", kept, past.shape());
    if (x.size(2) == 0) return {x, past};

    const Value all = op::concat({past, x}, 2);
    Value result = conv(widened(all), widened(call[1]), widened(call[2]), {taps}, x.size(1));
    if (call.choice("activation", {"none", "silu", "swish"}) != 0) result = unary(Function::silu, result, 1);
    return {cast(result, x.dtype()), slice(all, 2, x.size(2), kept[2])};
}

constexpr Operator rows[] = {
    {"CausalConvWithState", {2, 4, 2}, causal_convolution, "activation=none|silu|swish dilation"},
    {"LinearAttention",
     {3, 6, 3},
     linear_attention,
     "chunk_size kv_num_heads q_num_heads scale update_rule=linear|gated|delta|gated_delta v_num_heads"},
};

}  // namespace
}  // namespace linear_attention_topic

Operators linear_attention_operators() { return linear_attention_topic::rows; }

}  // namespace muster::onnx
