#include "runtime/registry.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/system_files.hpp"
#include "drivers/cpu/cpu_driver.hpp"
#include "drivers/opencl/opencl_driver.hpp"

namespace muster::runtime {
namespace {

thread_local Device* chosen_device = nullptr;

std::string_view family_of(std::string_view key) { return key.substr(0, key.find(':')); }

}  // namespace

Registry::Registry(std::vector<std::unique_ptr<hal::Driver>> drivers) : drivers_(std::move(drivers)) {
    for (const auto& driver : drivers_) {
        for (hal::DeviceInfo& info : driver->enumerate()) {
            log(LogLevel::info, fmt::format("found {}: {}", info.key, info.name));
            devices_.push_back(std::make_unique<Device>(*driver, std::move(info)));
        }
    }
}

Device& Registry::find(std::string_view key) const {
    std::string known;
    bool has_family = false;
    for (const auto& device : devices_) {
        if (device->info().key == key) return *device;
        has_family |= family_of(device->info().key) == family_of(key);
        known += (known.empty() ? "" : ", ") + device->info().key;
    }
    fail(ErrorCode::device_unavailable, "cannot use the device '{}': {} (available: {})", key,
         has_family ? "there is no such device" : fmt::format("Muster has no driver for '{}'", family_of(key)), known);
}

std::vector<Device*> Registry::select(std::string_view list) const {
    std::vector<Device*> selected;
    if (trimmed(list) == "auto") {
        for (const auto& device : devices_) selected.push_back(device.get());
        return selected;
    }
    for (const std::string_view key : split(list, ',')) {
        require(!trimmed(key).empty(), "'{}' is not a device list: give keys joined by commas, or auto", list);
        Device* device = &find(trimmed(key));
        if (std::ranges::find(selected, device) == selected.end()) selected.push_back(device);
    }
    return selected;
}

Registry& registry() {
    static Registry* const instance = [] {
        std::vector<std::unique_ptr<hal::Driver>> drivers;
        drivers.push_back(cpu::make_driver());
        drivers.push_back(opencl::make_driver());
        return new Registry(std::move(drivers));
    }();
    return *instance;
}

Device& host_device() { return *registry().devices().front(); }

Device& current_device() { return chosen_device != nullptr ? *chosen_device : host_device(); }

void set_current_device(Device& device) { chosen_device = &device; }

}  // namespace muster::runtime
