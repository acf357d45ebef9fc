#pragma once

#include <string>
#include <string_view>

namespace muster {

/// Names come from files. This escapes what could steer a terminal, end a line or reorder it: control characters,
/// Unicode's line separators and its bidirectional controls.
std::string printable(std::string_view text);

}  // namespace muster
