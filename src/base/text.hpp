#pragma once

#include <cstddef>
#include <exception>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace muster {

inline std::string_view as_text(std::span<const std::byte> bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::vector<std::string_view> split(std::string_view text, char separator);

std::string_view trimmed(std::string_view text);

/// Changes ASCII letters only.
inline std::string lower_case(std::string_view text) {
    std::string result(text);
    for (char& letter : result) {
        if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    }
    return result;
}

inline std::string message_of(const std::exception_ptr& error) {
    try {
        std::rethrow_exception(error);
    } catch (const std::exception& known) {
        return known.what();
    } catch (...) {
        return "an exception of unknown type";
    }
}

/// A name from a file, cut after a whole character if it is far longer than any real one.
inline std::string shortened(std::string_view name) {
    std::size_t length = 1000;
    if (name.size() <= length) return std::string(name);
    while (length > 0 && (name[length] & 0xc0) == 0x80) --length;
    return std::string(name.substr(0, length)) + "...";
}

/// Names come from files. This escapes what could steer a terminal, end a line or reorder it: control characters,
/// Unicode's line separators and its bidirectional controls.
std::string printable(std::string_view text);

/// Such as "0.012 ms", "31.4 ms" or "2.50 s".
std::string duration_in_words(double seconds);

}  // namespace muster
