#pragma once

#include <string_view>

#include "muster/value_info.hpp"

namespace muster {

/// Null if there is no such input.
const ValueInfo* find_input(const std::vector<ValueInfo>& inputs, std::string_view name);

/// For messages: "'ids' int64[batch, length], 'mask' bool[batch, length]", or "no inputs".
std::string list_inputs(const std::vector<ValueInfo>& inputs);

}  // namespace muster
