#include "formats/text.hpp"

#include <iconv.h>

#include <algorithm>
#include <charconv>

#include "base/system_files.hpp"

namespace muster::formats {
namespace {

using namespace std::string_view_literals;

/// Nothing if the text is not valid in that encoding.
std::optional<std::string> to_utf8(std::string_view text, const char* encoding) {
    std::string result(3 * text.size(), '\0');  // no byte of these encodings takes more than three
    iconv_t converter = ::iconv_open("UTF-8", encoding);
    if (reinterpret_cast<std::intptr_t>(converter) == -1) return std::nullopt;
    char* source = const_cast<char*>(text.data());
    char* target = result.data();
    std::size_t unread = text.size();
    std::size_t room = result.size();
    ::iconv(converter, &source, &unread, &target, &room);
    ::iconv_close(converter);
    if (unread != 0) return std::nullopt;
    result.resize(result.size() - room);
    return result;
}

/// The encoding of wide text, by its byte-order mark or else by the zero half of a first character that is Latin.
const char* wide_encoding(std::string_view text) {
    if (text.starts_with("\xff\xfe\0\0"sv) || text.starts_with("\0\0\xfe\xff"sv)) return "UTF-32";
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) return "UTF-16";
    if (text.size() < 2 || (text[0] == 0) == (text[1] == 0)) return nullptr;
    return text[0] == 0 ? "UTF-16BE" : "UTF-16LE";
}

}  // namespace

std::string decode_text(Bytes bytes) {
    std::string_view text = as_text(bytes);
    std::optional<std::string> converted;
    if (const char* encoding = wide_encoding(text)) {
        converted = to_utf8(text, encoding);
        if (converted) text = *converted;
    }
    expect(text.find('\0') == std::string_view::npos, "is not a text file");
    while (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
    if (text.ends_with('\x1a')) text.remove_suffix(1);  // DOS's end of file, which `copy a+b` still appends
    return std::string(text);
}

std::string as_utf8(std::string_view text) {
    if (to_utf8(text, "UTF-8")) return std::string(text);
    return to_utf8(text, "WINDOWS-1252").value_or(std::string(text));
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
    std::string from_windows = as_utf8(bare);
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
