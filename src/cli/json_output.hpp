#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "cli/console.hpp"

namespace muster::cli {

using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
    return value ? Json(*value) : Json(nullptr);
}

/// The text is ASCII, so no name can steer a terminal. Bytes of a name that are not UTF-8 become U+FFFD; NaN and
/// infinities become null. An `indent` of -1 gives one line.
inline std::string json_text(const Json& value, int indent = -1) {
    return value.dump(indent, ' ', true, Json::error_handler_t::replace);
}

/// Prints an object, led by the version of its format.
inline void print_json(const Json& object, int indent = 2) {
    constexpr int version = 1;  // rises when a key goes or changes its meaning, not when one is added
    Json whole = {{"version", version}};
    whole.update(object);
    print(json_text(whole, indent) + '\n');
}

}  // namespace muster::cli
