#pragma once

// Reading /proc and /sys. Any of these files may be absent or unreadable, so every answer is optional.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace muster {

std::optional<std::string> read_system_file(const std::string& path);

/// The integer that the text begins with, after any blanks.
std::optional<std::int64_t> leading_integer(std::string_view text);

/// The integer that the file begins with.
std::optional<std::int64_t> read_system_integer(const std::string& path);

/// In a file of "name: value" lines, the first value of that name.
std::optional<std::string> read_system_field(const std::string& path, std::string_view name);

// The lists and tables of /proc and /sys. What is absent or unreadable is empty.

/// The paths of the folder's entries whose names begin with `prefix`, sorted.
std::vector<std::string> system_entries(const std::string& folder, std::string_view prefix = "");

/// A file of one line, without the blanks around it.
std::string read_system_line(const std::string& path);

/// The numbers of a list such as "0-3,8".
std::vector<int> listed_numbers(std::string_view list);

/// The rest of the first line that begins with `name` and then `separator`.
std::optional<std::string_view> table_entry(std::string_view table, std::string_view name, char separator);

// The kernel's hardware monitors, which keep their figures as integers in small units.

/// The file's integer divided by `per_unit`.
std::optional<double> read_scaled(const std::string& path, double per_unit);

/// In degrees Celsius. Absent for the impossible values that unconnected sensors give.
std::optional<double> read_temperature(const std::string& path);

/// Among the temperature sensors in one monitor's folder.
std::optional<double> hottest_in(const std::string& monitor);

}  // namespace muster
