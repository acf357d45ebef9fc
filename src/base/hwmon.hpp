#pragma once

// The kernel's hardware monitors, which keep their figures as integers in small units.

#include <optional>
#include <string>

namespace muster {

/// The file's integer divided by `per_unit`.
std::optional<double> read_scaled(const std::string& path, double per_unit);

/// In degrees Celsius. Absent for the impossible values that unconnected sensors give.
std::optional<double> read_temperature(const std::string& path);

/// Among the temperature sensors in one monitor's folder.
std::optional<double> hottest_in(const std::string& monitor);

}  // namespace muster
