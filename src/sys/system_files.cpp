#include "sys/system_files.hpp"
#include <dirent.h>
#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <memory>

namespace muster {

std::optional<std::string> read_system_file(const std::string& path) {
    std::FILE* file = std::fopen(path.c_str(), "re");
    if (file == nullptr) return std::nullopt;
    std::string text;
    std::array<char, 4096> chunk{};
    while (const std::size_t count = std::fread(chunk.data(), 1, chunk.size(), file)) text.append(chunk.data(), count);
    std::fclose(file);
    return text;
}

std::optional<std::int64_t> leading_integer(std::string_view text) {
    text = trimmed(text);
    std::int64_t value = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc{}) return std::nullopt;
    return value;
}

std::optional<std::int64_t> read_system_integer(const std::string& path) {
    return leading_integer(read_system_file(path).value_or(""));
}

std::optional<std::string> read_system_field(const std::string& path, std::string_view name) {
    const std::string text = read_system_file(path).value_or("");
    for (const std::string_view line : split(text, '\n')) {
        const std::size_t colon = line.find(':');
        if (colon != std::string_view::npos && trimmed(line.substr(0, colon)) == name) {
            return std::string(trimmed(line.substr(colon + 1)));
        }
    }
    return std::nullopt;
}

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

std::optional<double> read_scaled(const std::string& path, double per_unit) {
    const auto value = read_system_integer(path);
    if (!value) return std::nullopt;
    return static_cast<double>(*value) / per_unit;
}

std::optional<double> read_temperature(const std::string& path) {
    const auto celsius = read_scaled(path, 1e3);
    return celsius && *celsius > -100 && *celsius < 200 ? celsius : std::nullopt;
}

std::optional<double> hottest_in(const std::string& monitor) {
    std::optional<double> hottest;
    for (const std::string& file : system_entries(monitor, "temp")) {
        if (file.ends_with("_input")) hottest = std::max(hottest, read_temperature(file));
    }
    return hottest;
}

}  // namespace muster
