#pragma once

#include <string_view>

namespace muster::gpu {

/// The text of source/NAME.cl, as Embed.cmake built it in; empty if there is no such file.
std::string_view text_of(std::string_view name);

}  // namespace muster::gpu
