#pragma once

// What the parsers share. They see only bytes, so their messages begin with a verb ("is truncated") and whoever knows
// the file's name puts it in front.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

#include "base/error.hpp"
#include "base/mapped_file.hpp"
#include "base/text.hpp"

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

/// Returns parse(the file's bytes). Errors name the file.
template <class Parse>
auto parse_file(const std::filesystem::path& path, const Parse& parse) {
    const MappedFile file(path);
    return about(fmt::format("'{}'", path.string()), [&] { return parse(file.bytes()); });
}

/// The shape that a file declares. Throws ErrorCode::invalid_file if no tensor can have it.
Shape declared_shape(std::span<const std::int64_t> sizes);

}  // namespace muster::formats
