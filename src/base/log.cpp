#include "base/log.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "base/text.hpp"

namespace muster {
namespace {

constexpr std::array<std::string_view, 5> level_names = {"debug", "info", "warning", "error", "off"};

LogLevel configured_level() {
    const char* setting = std::getenv("MUSTER_LOG");
    const auto* found = std::ranges::find(level_names, setting != nullptr ? setting : "");
    return found == level_names.end() ? LogLevel::warning : static_cast<LogLevel>(found - level_names.begin());
}

}  // namespace

bool log_enabled(LogLevel level) {
    static const LogLevel lowest = configured_level();
    return level >= lowest;
}

void log(LogLevel level, std::string_view message) {
    if (!log_enabled(level)) return;
    std::string line = "muster ";
    line.append(level_names[static_cast<std::size_t>(level)]).append(": ");
    for (const std::string_view part : split(message, '\n')) line.append(printable(part)).append("\n");
    std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace muster
