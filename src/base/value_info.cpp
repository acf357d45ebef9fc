#include "base/value_info.hpp"

#include <algorithm>

namespace muster {

std::string describe(const ValueInfo& value) {
    std::string text(value.is_optional ? "optional " : "");
    text.append(value.is_sequence ? "sequence of " : "").append(value.dtype ? name_of(*value.dtype) : "unknown");
    if (!value.shape) return text + "[...]";
    text += '[';
    for (const Dimension& axis : *value.shape) {
        if (&axis != value.shape->data()) text += ", ";
        text += axis.size ? std::to_string(*axis.size) : axis.name.empty() ? "?" : axis.name;
    }
    return text + ']';
}

const ValueInfo* find_input(const std::vector<ValueInfo>& inputs, std::string_view name) {
    const auto found = std::ranges::find(inputs, name, &ValueInfo::name);
    return found == inputs.end() ? nullptr : &*found;
}

std::string list_inputs(const std::vector<ValueInfo>& inputs) {
    std::string text;
    for (const ValueInfo& input : inputs) text += (text.empty() ? "'" : ", '") + input.name + "' " + describe(input);
    return text.empty() ? "no inputs" : text;
}

}  // namespace muster
