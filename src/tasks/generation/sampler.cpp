#include "tasks/generation/sampler.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/reducing.hpp"
#include "ops/shaping.hpp"

namespace muster::tasks {
namespace {

using op::Function;
using op::Value;

Value is_below(Value x, Value y) { return binary(Function::less, x, y); }

/// Once for each token, however often it came.
Value penalised(Value logits, Value history, Value penalty) {
    const Value seen = gather_elements(logits, history, 1);
    return scatter_elements(logits, history,
                            where(is_below(seen, scalar_like(seen, 0)), seen * penalty, seen / penalty), 1);
}

/// A config may name tokens that this vocabulary lacks.
Value without_banned(Value logits, Value banned, Value bans) {
    const Value known = clamp(banned, 0, static_cast<double>(logits.size(1) - 1));
    return scatter_elements(logits, expand(known, bans.shape()),
                            where(binary(Function::equal, known, banned), bans, scalar_like(bans, 0)), 1,
                            Function::add);
}

/// With top_p, the logits must descend.
Value drawn(Value logits, Value temperature, Value top_p, Value dice) {
    Value chances = softmax((logits - reduce(Function::max, logits, {1})) / temperature, 1);
    const Value none = scalar_like(chances, 0);
    if (top_p) chances = where(is_below(cumsum(chances, 1) - chances, top_p), chances, none);
    const Value running = cumsum(chances, 1);
    const Value is_past = is_below(dice * slice(running, 1, running.size(1) - 1, 1), running);
    return top_k_indices(cast(binary(Function::bit_and, is_past, is_below(none, chances)), DType::f32), 1, 1);
}

}  // namespace

op::Values choose_tokens(op::Builder& /*builder*/, std::span<const Value> inputs) {
    const Value all = inputs[0];
    const auto given = inputs.subspan(1);
    require(all.rank() == 3 && is_float(all.dtype()) && all.shape().numel() > 0,
            "the logits must be floats [rows, positions, vocabulary], not {}{}", all.dtype(), all.shape());
    Value logits = cast(squeeze(slice(all, 1, all.size(1) - 1, 1), 1), DType::f32);
    if (given[sampler_history]) logits = penalised(logits, given[sampler_history], given[sampler_penalty]);
    if (given[sampler_banned]) logits = without_banned(logits, given[sampler_banned], given[sampler_bans]);

    const int64_t vocabulary = logits.size(1);
    const int64_t asked = !given[sampler_dice]        ? 1
                          : given[sampler_candidates] ? given[sampler_candidates].size(1)
                                                      : vocabulary;
    Value tokens;
    if (asked < vocabulary || given[sampler_top_p] || !given[sampler_dice]) {
        tokens = top_k_indices(logits, 1, std::min(asked, vocabulary));
        logits = gather_elements(logits, tokens, 1);
    }
    if (given[sampler_dice]) {
        const Value place = drawn(logits, given[sampler_temperature], given[sampler_top_p], given[sampler_dice]);
        tokens = tokens ? gather_elements(tokens, place, 1) : place;
    }
    return {where(is_nan(reduce(Function::max, logits, {1})), scalar_like(tokens, -1), tokens)};
}

SamplerInputs sampler_inputs_for(std::span<Sequence* const> sequences, const GenerationConfig& config, bool counts) {
    const int64_t rows = std::ssize(sequences);
    const Sampling& sampling = config.sampling;
    const auto scalar = [](double value) { return host_tensor<float>({static_cast<float>(value)}, {}); };
    SamplerInputs inputs;
    if (sampling.repetition_penalty != 1) {
        size_t width = 256;  // and then doubling, as the caches do
        for (const Sequence* sequence : sequences) width = std::max(width, std::bit_ceil(sequence->tokens.size()));
        TokenIds history;
        for (const Sequence* sequence : sequences) {
            history.insert(history.end(), sequence->tokens.begin(), sequence->tokens.end());
            history.insert(history.end(), width - sequence->tokens.size(), sequence->tokens[0]);
        }
        inputs[sampler_history] = host_tensor(history, {rows, static_cast<int64_t>(width)});
        inputs[sampler_penalty] = scalar(sampling.repetition_penalty);
    }

    TokenIds banned;
    std::vector<float> bans;
    for (const Sequence* sequence : sequences) {
        banned.clear();
        const auto ban = [&](const TokenIds& tokens, bool is_now) {
            banned.insert(banned.end(), tokens.begin(), tokens.end());
            bans.insert(bans.end(), tokens.size(), is_now ? -INFINITY : 0);
        };
        ban(config.suppressed, true);
        ban(config.suppressed_at_first, sequence->length() == sequence->first_free);
        if (config.min_length > 0 || config.min_new_tokens > 0)
            ban(config.stop,
                sequence->length() < std::max(config.min_length, sequence->prompt + config.min_new_tokens));
    }
    if (!banned.empty()) {
        inputs[sampler_banned] = host_tensor(banned, {std::ssize(banned)});
        inputs[sampler_bans] = host_tensor(bans, {rows, std::ssize(banned)});
    }

    if (!config.samples) return inputs;
    std::vector<float> dice;
    for (Sequence* sequence : sequences)
        dice.push_back(counts ? static_cast<float>(sequence->dice() >> 40) * 0x1p-24F : 0);
    inputs[sampler_dice] = host_tensor(dice, {rows, 1});
    inputs[sampler_temperature] = scalar(sampling.temperature);
    if (sampling.top_k > 0)
        inputs[sampler_candidates] = host_tensor<float>({}, {0, std::min<int64_t>(sampling.top_k, INT32_MAX)});
    if (sampling.top_p < 1) inputs[sampler_top_p] = scalar(std::max(sampling.top_p, 0x1p-100));
    return inputs;
}

}  // namespace muster::tasks
