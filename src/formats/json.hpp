#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace muster::formats {

using Json = nlohmann::json;

inline constexpr int max_json_depth = 64;

/// NaN and the infinities become strings. Throws ErrorCode::invalid_file, saying where the text goes wrong.
Json parse_json(std::string_view text);

}  // namespace muster::formats
