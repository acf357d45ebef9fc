#include "base/text.hpp"
#include <fmt/core.h>
#include <bit>
#include <cstdint>

namespace muster {
namespace {

struct Character {
    std::uint32_t code;
    std::size_t length;
};

/// A byte that begins no UTF-8 sequence stands for itself, as it does on a terminal of 8-bit characters.
Character first_character(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text.front());
    const auto length = static_cast<std::size_t>(std::countl_one(lead));
    if (length < 2 || length > 4 || length > text.size()) return {lead, 1};
    std::uint32_t code = lead & (0x7fU >> length);
    for (const char byte : text.substr(1, length - 1)) {
        if ((byte & 0xc0) != 0x80) return {lead, 1};
        code = code << 6U | (static_cast<unsigned char>(byte) & 0x3fU);
    }
    return {code, length};
}

/// Unicode's general categories Cc, Zl and Zp, and its property Bidi_Control.
bool is_control(std::uint32_t code) {
    const auto within = [&](std::uint32_t first, std::uint32_t last) { return code >= first && code <= last; };
    return code < 0x20 || within(0x7f, 0x9f) || code == 0x61c || within(0x200e, 0x200f) || within(0x2028, 0x202e) ||
           within(0x2066, 0x2069);
}

}  // namespace

std::string printable(std::string_view text) {
    std::string result;
    while (!text.empty()) {
        const auto [code, length] = first_character(text);
        if (!is_control(code)) {
            result += text.substr(0, length);
        } else if (length > 1) {
            result += fmt::format("\\u{:04x}", code);
        } else {
            result += code == '\n' ? "\\n" : code == '\t' ? "\\t" : fmt::format("\\x{:02x}", code);
        }
        text.remove_prefix(length);
    }
    return result;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> parts;
    for (;;) {
        const std::size_t end = text.find(separator);
        parts.push_back(text.substr(0, end));
        if (end == std::string_view::npos) return parts;
        text.remove_prefix(end + 1);
    }
}

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view blanks = " \t\r\n";
    const std::size_t first = text.find_first_not_of(blanks);
    if (first == std::string_view::npos) return {};
    return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string duration_in_words(double seconds) {
    if (seconds >= 1) return fmt::format("{:.2f} s", seconds);
    return fmt::format("{:.{}f} ms", seconds * 1e3, seconds < 1e-3 ? 3 : seconds < 1e-2 ? 2 : 1);
}

}  // namespace muster
