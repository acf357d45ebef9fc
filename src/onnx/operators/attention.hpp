#pragma once

// What the attention operators of both domains are made of. Tensors are [batch, heads, length, features].

#include "onnx/operators/common.hpp"

namespace muster::onnx {

/// From that form, or from [batch, length, heads * features].
Value split_heads(Value x, int64_t heads);

/// The reverse, for a result that takes the form and the dtype of `like`.
Value join_heads(Value x, Value like);

struct Scoring {
    double scale;
    bool is_causal = false;  ///< query i sees keys 0 to i; not with the next two
    double softcap = 0;

    /// Also gives the scores: 0 as multiplied, 1 once capped, 2 once masked, 3 as weights.
    std::optional<int64_t> shown;

    bool may_hide = true;  ///< whether the mask can hold minus infinity

    bool is_fused() const { return softcap <= 0 && !shown; }
};

/// The result, and the scores if they are shown. Several query heads may share a key head. The mask is added. A query
/// sees only as many keys as its length says, if there are lengths.
Values attend(const Scoring& scoring, Value query, Value key, Value value, Value mask, Value lengths = {});

/// Keys or values after their past, which may be absent.
Value after_past(const Call& call, Value past, Value fresh);

/// How many positions came before so many new ones, as an int64.
Value past_length(const Call& call, Value past, int64_t fresh);

/// Turns pairs of the first features by angles that broadcast to [batch, length, pairs].
Value rotated(Value x, Value cosine, Value sine, bool is_interleaved);

}  // namespace muster::onnx
