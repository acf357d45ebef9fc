#include "runtime/registry.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "drivers/cpu/cpu_driver.hpp"
#include "drivers/cuda_like/drivers.hpp"
#include "drivers/opencl/opencl_driver.hpp"
#include "drivers/vulkan/vulkan_driver.hpp"
#include "runtime/health.hpp"
#include "runtime/identity.hpp"
#include "runtime/probe.hpp"

namespace muster::runtime {
namespace {

using Probes = std::vector<std::unique_ptr<Probe>>;

thread_local Device* chosen_device = nullptr;

std::string_view family_of(std::string_view key) { return key.substr(0, key.find(':')); }

void append_listed(std::string& list, std::string_view item) { list.append(list.empty() ? "" : ", ").append(item); }

std::string names_of(const Probes& probes) {
    std::string names;
    for (const auto& probe : probes) append_listed(names, probe->name());
    return names;
}

Probe* probe_named(const Probes& probes, std::string_view name) {
    const auto found = std::ranges::find(probes, name, &Probe::name);
    return found != probes.end() ? found->get() : nullptr;
}

[[noreturn]] void refuse(std::string_view key, std::string_view reason) {
    fail(ErrorCode::device_unavailable, "cannot use the device '{}': {}", key, reason);
}

std::string reason_absent(Probe& probe) {
    const hal::Diagnosis diagnosis = probe.diagnose();
    if (diagnosis.problem != hal::Problem::none) return explanation(diagnosis);
    std::string keys;
    for (const auto& device : probe.devices()) append_listed(keys, device->info().key);
    std::string reason = fmt::format("there is no such device (available: {})", keys);
    // One of them may be that this very device failed.
    for (const std::string& warning : diagnosis.warnings) reason += "; " + warning;
    return reason;
}

Selection choose_pinned(const Registry& registry, std::string_view list) try {
    return registry.choose(list);
} catch (const Error& error) {
    rethrow_with("MUSTER_DEVICES:", error);
}

/// What a site has made "auto" mean, if anything.
std::string_view pinned_devices() {
    const char* setting = std::getenv("MUSTER_DEVICES");
    const std::string_view list = trimmed(setting != nullptr ? setting : "");
    return list == "auto" ? "" : list;
}

}  // namespace

Registry::Registry(std::vector<std::unique_ptr<hal::Driver>> drivers, RegistryOptions options)
    : options_(std::move(options)) {
    std::vector<std::string_view> enabled;
    for (const std::string_view name : split(options_.enabled, ',')) {
        if (!trimmed(name).empty()) enabled.push_back(trimmed(name));
    }
    for (auto& driver : drivers) {
        const std::string_view name = driver->name();
        const bool is_enabled = enabled.empty() || name == "cpu" || std::ranges::count(enabled, name) > 0;
        probes_.push_back(std::make_unique<Probe>(std::move(driver), is_enabled, options_.root));
    }
    for (const std::string_view name : enabled) {
        if (probe_named(probes_, name) != nullptr) continue;
        log(LogLevel::warning, fmt::format("MUSTER_DRIVERS names '{}', which is none of {}", name, names_of(probes_)));
    }
}

Registry::~Registry() = default;

std::vector<Device*> Registry::devices() const {
    std::vector<Probe*> all;
    all.reserve(probes_.size());
    for (const auto& probe : probes_) all.push_back(probe.get());
    return visible_devices(*this, all);
}

std::vector<Device*> Registry::open_devices() const {
    std::vector<Device*> open;
    for (const auto& probe : probes_) {
        if (!probe->is_done()) continue;
        for (const auto& device : probe->devices()) {
            if (device->is_open() && !device->health().is_lost()) open.push_back(device.get());
        }
    }
    return open;
}

Device& Registry::find(std::string_view key) const {
    Probe* probe = probe_named(probes_, family_of(key));
    if (probe == nullptr) {
        refuse(key, fmt::format("Muster has no driver for '{}' (it has {})", family_of(key), names_of(probes_)));
    }
    for (const auto& device : probe->devices()) {
        if (device->info().key != key) continue;
        if (const auto reason = reason_hidden(*this, *device)) refuse(key, *reason);
        return *device;
    }
    refuse(key, reason_absent(*probe));
}

Selection Registry::choose(std::string_view list) const {
    if (trimmed(list) == "auto") {
        if (const std::string_view pinned = pinned_devices(); !pinned.empty()) return choose_pinned(*this, pinned);
        Selection selection = choose_automatically(*this);
        if (!selection.devices.empty()) return selection;
        std::string reasons;
        for (const std::string& note : selection.notes) reasons += "; " + note;
        fail(ErrorCode::device_unavailable, "no device can be used{}", reasons);
    }

    std::vector<std::string_view> keys = split(list, ',');
    std::vector<Probe*> named;
    for (std::string_view& key : keys) {
        key = trimmed(key);
        require(!key.empty(), "'{}' is not a device list: give keys joined by commas, or auto", list);
        Probe* probe = probe_named(probes_, family_of(key));
        if (probe != nullptr && std::ranges::count(named, probe) == 0) named.push_back(probe);
    }
    for (Probe* probe : named) probe->diagnose();

    Selection selection{.is_named = true};
    for (const std::string_view key : keys) {
        Device& device = find(key);
        device.health().check_online();
        if (std::ranges::count(selection.devices, &device) == 0) selection.devices.push_back(&device);
    }
    return selection;
}

void Registry::isolate_probes(std::optional<std::chrono::milliseconds> limit) {
    for (const auto& probe : probes_) probe->isolate(limit);
}

// A card is used through the first of these that has it. OpenCL has maths of its own and can move data while it
// computes; Vulkan is there for the cards that have nothing else.
Registry& registry() {
    static Registry* const instance = [] {
        std::vector<std::unique_ptr<hal::Driver>> drivers;
        drivers.push_back(cpu::make_driver());
        drivers.push_back(cuda_like::make_cuda_driver());
        drivers.push_back(cuda_like::make_hip_driver());
        drivers.push_back(opencl::make_driver());
        drivers.push_back(vulkan::make_driver());
        const char* enabled = std::getenv("MUSTER_DRIVERS");
        auto* made = new Registry(std::move(drivers), {.enabled = enabled != nullptr ? enabled : ""});
        for (const auto& probe : made->probes()) probe->isolate_by_default();
        return made;
    }();
    return *instance;
}

Device& host_device() { return *registry().probes().front()->devices().front(); }

Device& current_device() { return chosen_device != nullptr ? *chosen_device : host_device(); }

void set_current_device(Device& device) { chosen_device = &device; }

}  // namespace muster::runtime
