#include "tasks/decoder_ports.hpp"

#include <algorithm>
#include <map>

namespace muster::tasks {
namespace {

/// What follows the prefix, so that "past_key_values.0.key" and "present.0.key" agree.
std::optional<std::string_view> cache_suffix(std::string_view name, std::string_view prefix) {
    if (!name.starts_with(prefix)) return std::nullopt;
    name.remove_prefix(prefix.size());
    constexpr std::string_view optional_part = "_key_values";
    return name.starts_with(optional_part) ? name.substr(optional_part.size()) : name;
}

bool mentions(const std::string& name, std::string_view one, std::string_view other) {
    return name.find(one) != std::string::npos || name.find(other) != std::string::npos;
}

}  // namespace

std::vector<StateLink> present_to_past(std::span<const ValueInfo> inputs, std::span<const ValueInfo> outputs) {
    std::map<std::string_view, size_t> pasts;
    for (size_t i = 0; i < inputs.size(); ++i) {
        if (const auto suffix = cache_suffix(inputs[i].name, "past")) pasts.emplace(*suffix, i);
    }
    std::vector<StateLink> links;
    for (size_t i = 0; i < outputs.size(); ++i) {
        const auto suffix = cache_suffix(outputs[i].name, "present");
        if (suffix && pasts.contains(*suffix)) links.push_back({i, pasts.at(*suffix)});
    }
    return links;
}

bool is_past(const ValueInfo& input) { return input.name.starts_with("past"); }

std::optional<int> length_axis(const ValueInfo& past) {
    if (!past.shape || past.is_sequence) return std::nullopt;
    std::optional<int> last_open;
    for (int axis = 1; axis < std::ssize(*past.shape); ++axis) {
        const Dimension& declared = (*past.shape)[axis];
        if (declared.size || declared.name.starts_with("batch")) continue;
        if (mentions(declared.name, "past", "seq")) return axis;
        last_open = axis;
    }
    return last_open;
}

std::optional<size_t> find_named(std::span<const ValueInfo> values, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
        const auto found = std::ranges::find(values, name, &ValueInfo::name);
        if (found != values.end()) return static_cast<size_t>(found - values.begin());
    }
    return std::nullopt;
}

DecoderPorts::DecoderPorts(std::span<const ValueInfo> inputs, std::span<const ValueInfo> outputs)
    : tokens(find_named(inputs, {"decoder_input_ids", "input_ids", "inputs_embeds"})),
      has_past(find_named(inputs, {"use_cache_branch"})) {
    // Beside the decoder's ids, the plain mask is the encoder's.
    mask = find_named(inputs, {"decoder_attention_mask"});
    if (!mask && !find_named(inputs, {"decoder_input_ids"})) mask = find_named(inputs, {"attention_mask"});
    for (const StateLink link : present_to_past(inputs, outputs)) {
        const std::optional<int> axis = length_axis(inputs[link.input]);
        if (axis && !mentions(inputs[link.input].name, "encoder", "cross")) caches.push_back({link, *axis});
    }
}

}  // namespace muster::tasks
