#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/json_output.hpp"
#include "muster/planning.hpp"

namespace muster::cli {
namespace {

void print_as_json(const std::vector<Calibration>& devices) {
    Json entries = Json::array();
    for (const Calibration& device : devices) {
        entries.push_back({{"key", device.key},
                           {"f32_gflops", or_null(device.f32_gflops)},
                           {"f64_gflops", or_null(device.f64_gflops)},
                           {"h2d_gb_s", or_null(device.h2d_gb_s)},
                           {"d2h_gb_s", or_null(device.d2h_gb_s)},
                           {"launch_us", or_null(device.launch_us)},
                           {"break_even_flops", or_null(device.break_even_flops)},
                           {"break_even_size", or_null(device.break_even_size)},
                           {"error", device.error.empty() ? Json(nullptr) : Json(device.error)}});
    }
    print_json({{"devices", entries}});
}

std::string figure(std::optional<double> value) {
    return value ? fmt::format("{:.{}f}", *value, *value < 10 ? 2 : *value < 100 ? 1 : 0) : "-";
}

std::string break_even(const Calibration& device) {
    if (device.key == "cpu" || !device.error.empty()) return "-";
    if (!device.break_even_size) return "never";
    return fmt::format("{0} x {0} ({1} MFLOP)", *device.break_even_size,
                       figure(device.break_even_flops.value_or(0) / 1e6));
}

void print_as_table(const std::vector<Calibration>& devices) {
    Table table{{"device", "f32 GFLOP/s", "f64 GFLOP/s", "upload GB/s", "download GB/s", "launch us", "pays from"}};
    for (const Calibration& device : devices) {
        table.push_back({device.key, figure(device.f32_gflops), figure(device.f64_gflops), figure(device.h2d_gb_s),
                         figure(device.d2h_gb_s), figure(device.launch_us), break_even(device)});
    }
    print(table);
}

}  // namespace

ExitStatus calibrate_command(const DeviceOptions& options) {
    const std::vector<Calibration> devices = calibrate(options.devices.value_or("auto"), options.again);
    if (options.json) {
        print_as_json(devices);
    } else {
        print_as_table(devices);
    }
    ExitStatus status = ExitStatus::done;
    for (const Calibration& device : devices) {
        if (device.error.empty()) continue;
        tell("error", device.error);
        status = ExitStatus::failed;
    }
    return status;
}

}  // namespace muster::cli
