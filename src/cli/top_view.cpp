#include "cli/top_view.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "cli/console.hpp"

namespace muster::cli {
namespace {

constexpr double full_scale_celsius = 100;
constexpr std::array labels{"memory", "utilisation", "temperature", "power"};

struct Gauge {
    std::optional<double> share;  ///< absent if the figure, or what it is a share of, is unknown
    std::string text = "unknown";
    std::string brief = "unknown";
};

std::array<Gauge, labels.size()> gauges_of(const DeviceStatus& status, const TopStyle& style) {
    std::array<Gauge, labels.size()> gauges;
    if (const auto& memory = status.memory; memory && memory->total_bytes > 0) {
        const double share = static_cast<double>(memory->used_bytes) / static_cast<double>(memory->total_bytes);
        gauges[0] = {share, bytes_in_words(memory->used_bytes) + " of " + bytes_in_words(memory->total_bytes),
                     fmt::format("{:.0f}%", 100 * share)};
    }
    if (const auto& percent = status.utilization_percent) {
        const std::string text = fmt::format("{:.0f}%", *percent);
        gauges[1] = {*percent / 100, text, text};
    }
    if (const auto& celsius = status.temperature_celsius) {
        const std::string text = fmt::format("{:.0f} {}C", *celsius, style.has_unicode ? "°" : "");
        gauges[2] = {*celsius / full_scale_celsius, text, fmt::format("{:.0f} C", *celsius)};
    }
    if (const auto& watts = status.power_watts) {
        const std::string text = fmt::format("{:.0f} W", *watts);
        gauges[3] = {std::nullopt, text, text};
        if (const auto& limit = status.power_limit_watts; limit > 0) {
            gauges[3] = {*watts / *limit, fmt::format("{} of {:.0f} W", text, *limit), text};
        }
    }
    return gauges;
}

std::string painted(const std::string& text, const char* attribute, const TopStyle& style) {
    return style.has_colour ? fmt::format("\x1b[{}m{}\x1b[0m", attribute, text) : text;
}

std::string repeated(const char* cell, int count) {
    std::string text;
    for (int i = 0; i < count; ++i) text += cell;
    return text;
}

/// An unknown share has no track either, so that it cannot be taken for zero.
std::string bar(std::optional<double> share, int width, const TopStyle& style) {
    if (!share) return repeated(" ", width);
    const auto filled = static_cast<int>(std::lround(std::clamp(*share, 0.0, 1.0) * width));
    const char* colour = *share >= 0.9 ? "31" : *share >= 0.7 ? "33" : "32";  // red, yellow, green
    return painted(repeated(style.has_unicode ? "█" : "#", filled), colour, style) +
           painted(repeated(style.has_unicode ? "░" : ".", width - filled), "2", style);
}

std::string title_of(const MonitorEntry& entry) {
    return entry.device ? entry.device->key() : entry.pci_address.value_or("");
}

std::string draw_block(const MonitorEntry& entry, const TopStyle& style) {
    const char* remark = entry.status.suspended ? " (suspended)"
                         : !entry.device        ? " (not in use; see muster doctor)"
                                                : "";
    std::string text = fmt::format("{}  {}{}\n", painted(title_of(entry), "1", style), printable(entry.name), remark);
    constexpr int beside_bar = 2 + 13 + 2 + 24;  // indent, label, gap, "1023.9 MiB of 1023.9 MiB"
    const int width = std::clamp(style.columns - beside_bar, 5, 60);
    const auto gauges = gauges_of(entry.status, style);
    for (size_t i = 0; i < gauges.size(); ++i) {
        text += fmt::format("  {:<13}{}  {}\n", labels[i], bar(gauges[i].share, width, style), gauges[i].text);
    }
    return text;
}

std::string draw_table(std::span<const MonitorEntry> entries, const TopStyle& style) {
    constexpr int title_width = 13;  // a PCI address and a gap
    constexpr int figure_width = 9;
    const int width = std::clamp((style.columns - title_width) / static_cast<int>(labels.size()) - figure_width, 3, 30);
    std::string text(title_width, ' ');
    for (const char* label : labels) text += fmt::format("{:<{}}", label, width + figure_width);
    text += '\n';
    for (const MonitorEntry& entry : entries) {
        text += painted(fmt::format("{:<{}}", title_of(entry), title_width), "1", style);
        if (entry.status.suspended) {
            text += "suspended\n";
            continue;
        }
        for (const Gauge& gauge : gauges_of(entry.status, style)) {
            text += fmt::format("{} {:<{}}", bar(gauge.share, width, style), gauge.brief, figure_width - 1);
        }
        text += '\n';
    }
    return text;
}

}  // namespace

std::string draw_top(std::span<const MonitorEntry> entries, const TopStyle& style) {
    constexpr auto block_rows = std::ssize(labels) + 2;
    if (std::ssize(entries) * block_rows - 1 > style.rows) return draw_table(entries, style);
    std::string text;
    for (const MonitorEntry& entry : entries) text += (text.empty() ? "" : "\n") + draw_block(entry, style);
    return text;
}

}  // namespace muster::cli
