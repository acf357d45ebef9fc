#include "drivers/cuda_like/telemetry/gpu_sensors.hpp"

#include <algorithm>

#include "sys/gpu_cards.hpp"
#include "sys/system_files.hpp"

namespace muster::cuda_like {
namespace {

std::optional<double> positive(std::optional<double> value) { return value > 0 ? value : std::nullopt; }

/// The first three files are amdgpu's; other drivers have only the monitor.
hal::Readings read_kernel_files(const std::string& card) {
    hal::Readings readings;
    const std::int64_t total = read_system_integer(card + "/mem_info_vram_total").value_or(0);
    const std::int64_t used = read_system_integer(card + "/mem_info_vram_used").value_or(-1);
    if (total > 0 && used >= 0) {
        readings.memory = {static_cast<std::uint64_t>(total - std::min(used, total)),
                           static_cast<std::uint64_t>(total)};
    }
    const auto busy = read_scaled(card + "/gpu_busy_percent", 1);
    if (busy >= 0 && busy <= 100) readings.utilization_percent = busy;

    for (const std::string& monitor : system_entries(card + "/hwmon", "hwmon")) {
        readings.temperature_celsius = std::max(readings.temperature_celsius, hottest_in(monitor));
        for (const char* file : {"/power1_average", "/power1_input"}) {
            if (!readings.power_watts) readings.power_watts = positive(read_scaled(monitor + file, 1e6));
        }
        for (const char* file : {"/power1_cap", "/power1_max"}) {
            if (!readings.power_limit_watts) readings.power_limit_watts = positive(read_scaled(monitor + file, 1e6));
        }
    }
    return readings;
}

class Sensors final : public hal::Sensors {
public:
    Sensors(hal::DeviceInfo device, std::string root) : device_(std::move(device)), root_(std::move(root)) {}

    hal::Readings read() override {
        const auto& address = device_.pci_address;
        if (address && is_suspended(root_, *address)) return {.is_suspended = true};
        if (device_.pci_vendor == nvidia_pci_vendor) return read_nvml(device_);
        return address ? read_kernel_files(pci_folder(root_, *address)) : hal::Readings{};
    }

private:
    hal::DeviceInfo device_;
    std::string root_;
};

}  // namespace

std::unique_ptr<hal::Sensors> make_gpu_sensors(const hal::DeviceInfo& device, std::string root) {
    return std::make_unique<Sensors>(device, std::move(root));
}

}  // namespace muster::cuda_like
