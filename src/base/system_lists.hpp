#pragma once

// The lists and tables of /proc and /sys. What is absent or unreadable is empty.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace muster {

/// The paths of the folder's entries whose names begin with `prefix`, sorted.
std::vector<std::string> system_entries(const std::string& folder, std::string_view prefix = "");

/// A file of one line, without the blanks around it.
std::string read_system_line(const std::string& path);

/// The numbers of a list such as "0-3,8".
std::vector<int> listed_numbers(std::string_view list);

/// The rest of the first line that begins with `name` and then `separator`.
std::optional<std::string_view> table_entry(std::string_view table, std::string_view name, char separator);

}  // namespace muster
