#pragma once

// What the parsers share. They see only bytes, so their messages begin with a verb ("is truncated") and whoever knows
// the file's name puts it in front.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>
#include "base/error.hpp"
#include "base/text.hpp"
#include "sys/input_file.hpp"

namespace muster::formats {

static_assert(std::endian::native == std::endian::little, "lengths and elements are copied as they are stored");

using Bytes = std::span<const std::byte>;

/// Deflate spends at least 2 bits on a run of 258 bytes, which bounds what a small file can really hold.
inline constexpr std::uint64_t max_deflate_ratio = 1032;

/// Throws ErrorCode::invalid_file unless the condition holds.
template <class... Args>
void expect(bool condition, fmt::format_string<const Args&...> format, const Args&... arguments) {
    if (!condition) throw_formatted(ErrorCode::invalid_file, format, fmt::make_format_args(arguments...));
}

/// Returns parse(), and puts `subject` before the message of any error.
template <class Parse>
auto about(std::string_view subject, const Parse& parse) {
    try {
        return parse();
    } catch (const Error& error) {
        rethrow_with(subject, error);
    }
}

/// Returns read(). If that fails and the file has been rewritten, the error says so, whatever the reader made of it.
template <class Read>
auto blaming_rewrites(const InputFile& file, const Read& read) {
    try {
        return read();
    } catch (const Error&) {
        file.check_unchanged();
        throw;
    }
}

/// Returns parse(the file's bytes). Errors name the file.
template <class Parse>
auto parse_file(const std::filesystem::path& path, const Parse& parse) {
    const InputFile file(path);
    const std::string subject = fmt::format("'{}'", path.string());
    const auto bytes = blaming_rewrites(file, [&] { return about(subject, [&] { return file.read_all(); }); });
    return about(subject, [&] { return parse(Bytes(bytes)); });
}

/// The shape that a file declares. Throws ErrorCode::invalid_file if no tensor can have it.
Shape declared_shape(std::span<const std::int64_t> sizes);

/// A UTF-8 file's text, without its byte-order mark. Throws, naming the line, if the file is anything else.
std::string decode_text(Bytes bytes);

/// Lines that end in LF, CRLF or CR, without their ends.
std::vector<std::string_view> split_lines(std::string_view text);

/// What a line in a list of paths may mean, the most literal first: lists come from editors, spreadsheets and Windows.
std::vector<std::string> path_spellings(std::string_view line);

/// The value of a text that consists of decimal digits alone.
std::optional<std::int64_t> parse_natural(std::string_view text);

}  // namespace muster::formats
