#include "cli/console.hpp"
#include <fmt/core.h>
#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <string>
#include <system_error>
#include "sys/terminal.hpp"

namespace muster::cli {
namespace {

/// In characters: UTF-8's continuation bytes take no room.
std::size_t width_of(std::string_view text) {
    return static_cast<std::size_t>(std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; }));
}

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

void print(std::string_view text) {
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
        if (errno == EPIPE) throw ClosedPipe();
        throw DeliveryFailure("cannot write the results: " + std::generic_category().message(errno));
    }
}

void print(const Table& table) {
    std::vector<std::size_t> widths;
    for (const auto& row : table) {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], width_of(printable(row[i])));
    }
    std::string text;
    for (const auto& row : table) {
        for (std::size_t i = 0; i < row.size(); ++i) {
            const std::string cell = printable(row[i]);
            text += cell;
            if (i + 1 < row.size()) text.append(widths[i] - width_of(cell) + 2, ' ');
        }
        text += '\n';
    }
    print(text);
}

void tell(std::string_view kind, std::string_view message) {
    std::fputs(fmt::format("muster: {}: {}\n", kind, printable(message)).c_str(), stderr);
}

std::string bytes_in_words(std::uint64_t bytes) {
    if (bytes < 1024) return fmt::format("{} B", bytes);
    double amount = static_cast<double>(bytes) / 1024;
    for (const char* unit : {"KiB", "MiB"}) {
        if (amount < 1024) return fmt::format("{:.1f} {}", amount, unit);
        amount /= 1024;
    }
    return fmt::format("{:.1f} GiB", amount);
}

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
