#include "cli/progress.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>

#include "sys/terminal.hpp"

namespace muster::cli {
namespace {

constexpr const char* wipe_line = "\r\x1b[K";

std::string rate_in_words(std::int64_t rows, double seconds) {
    if (seconds <= 0) return "?/s";
    const double rate = static_cast<double>(rows) / seconds;
    return rate >= 1e4 ? fmt::format("{:.0f}k/s", rate / 1e3) : fmt::format("{:.{}f}/s", rate, rate < 10 ? 1 : 0);
}

/// Such as "0:07" or "1:02:03".
std::string clock_time(double seconds) {
    const std::int64_t whole = std::llround(seconds);
    if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
    return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

Progress::~Progress() {
    if (is_shown_) std::fputs(wipe_line, stderr);
}

void Progress::show(std::int64_t done, std::int64_t total, const RunReport& report) {
    const Clock::time_point now = Clock::now();
    if (now < next_ || done == 0 || (done == total && !is_shown_)) return;
    next_ = now + std::chrono::milliseconds(100);
    const int columns = stderr_columns() - 1;  // a full line would wrap
    if (columns <= 0) return;

    const double fraction = static_cast<double>(done) / static_cast<double>(total);
    const double seconds = std::chrono::duration<double>(now - start_).count();
    std::string text = fmt::format("{:3}%  {:{}}/{}  {} left", 100 * done / total, done, std::to_string(total).size(),
                                   total, clock_time(seconds / fraction - seconds));
    // The bar's width must not follow the digits of the rates, or it would jitter.
    const std::ptrdiff_t room = columns - std::ssize(text) - 3 - 18 * std::ssize(report.devices);
    for (const RunReport::DeviceShare& share : report.devices)
        text += fmt::format("  {} {}", share.key, rate_in_words(share.items, share.seconds));
    if (const std::ptrdiff_t width = std::min<std::ptrdiff_t>(room, 30); width >= 5) {
        const std::string filled(static_cast<std::size_t>(width * done / total), '#');
        text = fmt::format("[{:.<{}}] {}", filled, width, text);
    }
    std::fputs((wipe_line + text.substr(0, static_cast<std::size_t>(columns))).c_str(), stderr);
    is_shown_ = true;
}

}  // namespace muster::cli
