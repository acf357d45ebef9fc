#include <chrono>
#include <cstdlib>
#include <thread>

#include "cli/commands.hpp"
#include "cli/json_output.hpp"
#include "cli/top_view.hpp"
#include "sys/terminal.hpp"

namespace muster::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto refresh_interval = 1s;

// The CPU's load and power are differences between two readings.
constexpr auto first_interval = 250ms;

std::string_view variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

bool locale_is_unicode() {
    for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
        const std::string_view value = variable(name);
        if (!value.empty()) return value.find(".UTF") != value.npos || value.find(".utf") != value.npos;
    }
    return false;
}

Json json_of(const std::vector<MonitorEntry>& entries) {
    Json list = Json::array();
    for (const auto& [device, name, pci_address, status] : entries) {
        const auto& memory = status.memory;
        list.push_back({{"key", device ? Json(device->key()) : Json()},
                        {"name", name},
                        {"pci_address", or_null(pci_address)},
                        {"suspended", status.suspended},
                        {"memory_used_bytes", memory ? Json(memory->used_bytes) : Json()},
                        {"memory_free_bytes", memory ? Json(memory->free_bytes) : Json()},
                        {"memory_total_bytes", memory ? Json(memory->total_bytes) : Json()},
                        {"utilization_percent", or_null(status.utilization_percent)},
                        {"temperature_celsius", or_null(status.temperature_celsius)},
                        {"power_watts", or_null(status.power_watts)},
                        {"power_limit_watts", or_null(status.power_limit_watts)}});
    }
    return {{"devices", list}};
}

void watch_on_screen(TopStyle style) {
    const FullScreen screen;
    do {
        const FullScreen::Size size = screen.size();
        style.columns = size.columns;
        style.rows = size.rows - 2;
        screen.show(draw_top(monitor(), style) + "\nq quits");
    } while (screen.wait(refresh_interval));
}

}  // namespace

ExitStatus top_command(const DeviceOptions& options) {
    monitor();
    std::this_thread::sleep_for(first_interval);

    const bool is_terminal = stdout_is_terminal() && variable("TERM") != "dumb";
    const TopStyle style{.has_colour = is_terminal && variable("NO_COLOR").empty(), .has_unicode = locale_is_unicode()};
    if (options.once && options.json) {
        print_json(json_of(monitor()));
    } else if (options.once) {
        print(draw_top(monitor(), style));
    } else if (is_terminal && !options.json) {
        watch_on_screen(style);
    } else {
        for (;; std::this_thread::sleep_for(refresh_interval)) {
            options.json ? print_json(json_of(monitor()), -1) : print(draw_top(monitor(), style) + '\n');
        }
    }
    return ExitStatus::done;
}

}  // namespace muster::cli
