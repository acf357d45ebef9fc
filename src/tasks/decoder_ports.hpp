#pragma once

// What a decoder's inputs and outputs are for, which only their names tell.

#include <optional>
#include <span>

#include "muster/value_info.hpp"

namespace muster::tasks {

/// An output that feeds an input of the next run, by their positions.
struct StateLink {
    size_t output;
    size_t input;

    friend bool operator==(const StateLink&, const StateLink&) = default;
};

/// Pairs "present.0.key" with "past_key_values.0.key", and so on.
std::vector<StateLink> present_to_past(std::span<const ValueInfo> inputs, std::span<const ValueInfo> outputs);

bool is_past(const ValueInfo& input);

/// The open axis of a past that has its positions, if any does.
std::optional<int> length_axis(const ValueInfo& past);

/// The first that has one of these names.
std::optional<size_t> find_named(std::span<const ValueInfo> values, std::initializer_list<std::string_view> names);

struct DecoderPorts {
    /// State that grows by a position for each token. That of cross-attention does not.
    struct Cache : StateLink {
        int axis;
    };

    DecoderPorts(std::span<const ValueInfo> inputs, std::span<const ValueInfo> outputs);

    std::vector<Cache> caches;
    std::optional<size_t> tokens;  ///< or their embeddings
    std::optional<size_t> mask;
    std::optional<size_t> has_past;  ///< the flag of a merged decoder
};

}  // namespace muster::tasks
