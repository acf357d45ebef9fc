#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace muster {

inline std::string_view as_text(std::span<const std::byte> bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// A name from a file, cut after a whole character if it is far longer than any real one.
inline std::string shortened(std::string_view name) {
    std::size_t length = 1000;
    if (name.size() <= length) return std::string(name);
    while (length > 0 && (name[length] & 0xc0) == 0x80) --length;
    return std::string(name.substr(0, length)) + "...";
}

}  // namespace muster
