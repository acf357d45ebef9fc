#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/parsing.hpp"

namespace muster::formats {

/// A text file's contents without its byte-order mark. UTF-16 and UTF-32 become UTF-8; other bytes stay as they are.
/// Throws if the file is not text.
std::string decode_text(Bytes bytes);

/// The text itself if it is valid UTF-8, and otherwise what it says in Windows-1252.
std::string as_utf8(std::string_view text);

/// Lines that end in LF, CRLF or CR, without their ends.
std::vector<std::string_view> split_lines(std::string_view text);

/// What a line in a list of paths may mean, the most literal first: lists come from editors, spreadsheets and Windows.
std::vector<std::string> path_spellings(std::string_view line);

/// The value of a text that consists of decimal digits alone.
std::optional<std::int64_t> parse_natural(std::string_view text);

}  // namespace muster::formats
