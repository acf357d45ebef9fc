#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/parsing.hpp"

namespace muster::formats {

/// A UTF-8 file's text, without its byte-order mark. Throws, naming the line, if the file is anything else.
std::string decode_text(Bytes bytes);

/// Lines that end in LF, CRLF or CR, without their ends.
std::vector<std::string_view> split_lines(std::string_view text);

/// What a line in a list of paths may mean, the most literal first: lists come from editors, spreadsheets and Windows.
std::vector<std::string> path_spellings(std::string_view line);

/// The value of a text that consists of decimal digits alone.
std::optional<std::int64_t> parse_natural(std::string_view text);

}  // namespace muster::formats
