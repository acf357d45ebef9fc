#include "cli/console.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

namespace muster::cli {
namespace {

/// In characters: UTF-8's continuation bytes take no room.
std::size_t width_of(std::string_view text) {
    return static_cast<std::size_t>(std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; }));
}

}  // namespace

void print(std::string_view text) {
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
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

std::string duration_in_words(double seconds) {
    if (seconds >= 1) return fmt::format("{:.2f} s", seconds);
    return fmt::format("{:.{}f} ms", seconds * 1e3, seconds < 1e-3 ? 3 : seconds < 1e-2 ? 2 : 1);
}

}  // namespace muster::cli
