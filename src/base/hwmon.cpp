#include "base/hwmon.hpp"

#include <algorithm>

#include "base/system_files.hpp"
#include "base/system_lists.hpp"

namespace muster {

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
