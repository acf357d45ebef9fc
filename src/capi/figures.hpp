#pragma once

// How C is given figures that may be unknown, and texts in its own buffers.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace muster::capi {

template <class T>
std::int64_t or_unknown(const std::optional<T>& figure) {
    return figure ? static_cast<std::int64_t>(*figure) : -1;
}

inline double or_unknown(const std::optional<double>& figure) {
    return figure.value_or(std::numeric_limits<double>::quiet_NaN());
}

inline const char* or_unknown(const std::optional<std::string>& text) { return text ? text->c_str() : nullptr; }

/// Copies as many whole UTF-8 characters as fit before the terminator. The buffer must not be empty.
inline void copy_text(std::string_view text, std::span<char> buffer) {
    std::size_t length = std::min(text.size(), buffer.size() - 1);
    while (length > 0 && length < text.size() && (text[length] & 0xc0) == 0x80) --length;
    buffer[text.copy(buffer.data(), length)] = '\0';
}

}  // namespace muster::capi
