#pragma once

// From logits to tokens. It is made of ops, so it is part of the decoder's plan and runs on its device.

#include <array>
#include <random>

#include "base/elements.hpp"
#include "ir/function.hpp"
#include "runtime/registry.hpp"
#include "tasks/generation/config.hpp"

namespace muster::tasks {

/// Each is left out where its step is.
enum SamplerInput : std::uint8_t {
    sampler_history,  ///< int64 [rows, any]: the tokens so far, some of them again to fill it
    sampler_penalty,
    sampler_banned,      ///< int64 [n]
    sampler_bans,        ///< [rows, n]: minus infinity for those that are banned now, otherwise 0
    sampler_candidates,  ///< [0, k]: the number is its shape, since the plan depends on it
    sampler_temperature,
    sampler_top_p,
    sampler_dice,  ///< [rows, 1], from 0 up to 1
    sampler_inputs,
};

using SamplerInputs = std::array<ir::Object, sampler_inputs>;

/// Takes logits [rows, positions, vocabulary] and the inputs above, and gives the int64 [rows, 1] that follow the last
/// position. One is -1 where the logits are not numbers.
op::Values choose_tokens(op::Builder& builder, std::span<const op::Value> inputs);

/// A prompt, and what has been chosen after it.
struct Sequence {
    int64_t length() const { return std::ssize(tokens); }

    TokenIds tokens;
    int64_t prompt = 0;
    int64_t first_free = 0;  ///< the first position after the prompt and all forced tokens
    std::mt19937_64 dice;
};

/// It throws each sequence's dice only if `counts`. Otherwise the plan is the same, but the choice means nothing.
SamplerInputs sampler_inputs_for(std::span<Sequence* const> sequences, const GenerationConfig& config, bool counts);

template <class T>
StridedTensor host_tensor(const std::vector<T>& values, const Shape& shape) {
    return StridedTensor::from_host(runtime::host_device(), dtype_of<T>(), shape, std::as_bytes(std::span(values)));
}

}  // namespace muster::tasks
