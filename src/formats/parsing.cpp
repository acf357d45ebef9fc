#include "formats/parsing.hpp"
#include <iconv.h>
#include <algorithm>
#include <charconv>
#include "base/text.hpp"

namespace muster::formats {
namespace {

/// How many bytes from the start are valid UTF-8.
std::size_t valid_utf8_length(std::string_view text) {
    iconv_t converter = ::iconv_open("UTF-8", "UTF-8");
    if (reinterpret_cast<std::intptr_t>(converter) == -1) fail(ErrorCode::io, "cannot be decoded: iconv lacks UTF-8");
    std::string copy(text.size(), '\0');
    char* source = const_cast<char*>(text.data());
    char* target = copy.data();
    std::size_t unread = text.size();
    std::size_t room = copy.size();
    ::iconv(converter, &source, &unread, &target, &room);
    ::iconv_close(converter);
    return text.size() - unread;
}

}  // namespace

Shape declared_shape(std::span<const std::int64_t> sizes) {
    try {
        const Shape shape(sizes);
        shape.numel();
        return shape;
    } catch (const Error& error) {
        fail(ErrorCode::invalid_file, "declares an impossible tensor: {}", error.what());
    }
}

std::string decode_text(Bytes bytes) {
    std::string_view text = as_text(bytes);
    expect(text.find('\0') == std::string_view::npos,
           "is not a text file in UTF-8: it has zero bytes, as UTF-16 and binary files do; save it as UTF-8");
    if (const std::size_t valid = valid_utf8_length(text); valid < text.size()) {
        fail(ErrorCode::invalid_file, "is not UTF-8: line {} has the byte 0x{:02x}; save it as UTF-8",
             split_lines(text.substr(0, valid + 1)).size(), static_cast<unsigned char>(text[valid]));
    }
    while (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
    if (text.ends_with('\x1a')) text.remove_suffix(1);  // DOS's end of file, which `copy a+b` still appends
    return std::string(text);
}

std::vector<std::string_view> split_lines(std::string_view text) {
    // Where there is any LF, only that ends a line: text written twice through Windows has CR CR LF.
    const char end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
    std::vector<std::string_view> lines;
    while (!text.empty()) {
        std::string_view line = text.substr(0, text.find(end));
        text.remove_prefix(std::min(line.size() + 1, text.size()));
        while (line.ends_with('\r')) line.remove_suffix(1);
        lines.push_back(line);
    }
    return lines;
}

std::vector<std::string> path_spellings(std::string_view line) {
    std::string_view bare = trimmed(line);
    if (bare.size() > 2 && bare.front() == bare.back() && (bare.front() == '"' || bare.front() == '\'')) {
        bare = bare.substr(1, bare.size() - 2);
    }
    std::string from_windows(bare);
    std::ranges::replace(from_windows, '\\', '/');
    return {std::string(line), std::string(bare), from_windows};
}

std::optional<std::int64_t> parse_natural(std::string_view text) {
    std::int64_t value = 0;
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value);
    if (error != std::errc{} || stop != end || text.starts_with('-')) return std::nullopt;
    return value;
}

}  // namespace muster::formats
