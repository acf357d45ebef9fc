#include "base/system_lists.hpp"

#include <dirent.h>

#include <algorithm>
#include <memory>

#include "base/system_files.hpp"

namespace muster {

std::vector<std::string> system_entries(const std::string& folder, std::string_view prefix) {
    std::vector<std::string> paths;
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(folder.c_str()), ::closedir);
    if (!listing) return paths;
    while (const dirent* entry = ::readdir(listing.get())) {
        const std::string_view name = entry->d_name;
        if (name.starts_with(prefix) && !name.starts_with('.')) paths.push_back(folder + "/" + entry->d_name);
    }
    std::ranges::sort(paths);
    return paths;
}

std::string read_system_line(const std::string& path) {
    return std::string(trimmed(read_system_file(path).value_or("")));
}

std::vector<int> listed_numbers(std::string_view list) {
    constexpr std::int64_t largest = 65535;  // far more processors than Linux supports
    std::vector<int> numbers;
    for (const std::string_view range : split(list, ',')) {
        const auto ends = split(range, '-');
        const auto first = leading_integer(ends.front());
        const auto last = leading_integer(ends.back());
        if (!first || !last) continue;
        for (std::int64_t n = *first; n <= std::min(*last, largest); ++n) numbers.push_back(static_cast<int>(n));
    }
    return numbers;
}

std::optional<std::string_view> table_entry(std::string_view table, std::string_view name, char separator) {
    for (const std::string_view line : split(table, '\n')) {
        if (line.starts_with(name) && line.substr(name.size()).starts_with(separator)) {
            return trimmed(line.substr(name.size() + 1));
        }
    }
    return std::nullopt;
}

}  // namespace muster
