#include "runtime/identity.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "runtime/probe.hpp"

namespace muster::runtime {
namespace {

bool is_same_card(const Device& one, const Device& other) {
    const hal::DeviceInfo& a = one.info();
    const hal::DeviceInfo& b = other.info();
    if (one.is_host() || other.is_host() || a.is_host_processor || b.is_host_processor) return false;
    const bool is_one_driver = &one.driver() == &other.driver();
    // A maker's own API lists no card twice, and gives the parts of a partitioned card one address.
    if (is_one_driver && vendor_of(one.driver().name())) return false;
    if ((a.uuid && a.uuid == b.uuid) || (a.pci_address && a.pci_address == b.pci_address)) return true;
    if ((a.uuid && b.uuid) || (a.pci_address && b.pci_address)) return false;
    // With nothing to tell them apart, leaving a card unused through one API is better than overcommitting it.
    return !is_one_driver && a.pci_vendor && a.pci_vendor == b.pci_vendor;
}

}  // namespace

std::optional<std::uint32_t> vendor_of(std::string_view driver) {
    if (driver == "cuda") return nvidia_pci_vendor;
    if (driver == "hip") return amd_pci_vendor;
    return std::nullopt;
}

std::optional<std::string_view> visibility_mask(std::string_view driver) {
    if (driver == "hip") {
        for (const char* name : {"HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"}) {
            if (std::getenv(name) != nullptr) return name;
        }
    }
    // HIP obeys this one too.
    if (vendor_of(driver) && std::getenv("CUDA_VISIBLE_DEVICES") != nullptr) return "CUDA_VISIBLE_DEVICES";
    return std::nullopt;
}

Device* twin_among(const Device& device, std::span<Device* const> others) {
    const auto found = std::ranges::find_if(others, [&](const Device* other) { return is_same_card(device, *other); });
    return found != others.end() ? *found : nullptr;
}

std::vector<Device*> devices_of(const GpuCard& card, std::span<Device* const> devices) {
    std::vector<Device*> found;
    for (Device* device : devices) {
        const hal::DeviceInfo& info = device->info();
        if (info.pci_address ? info.pci_address == card.pci_address : info.pci_vendor == card.pci_vendor) {
            found.push_back(device);
        }
    }
    return found;
}

std::vector<Device*> devices_sparing(const Registry& registry, std::span<const GpuCard> cards) {
    std::vector<Probe*> harmless;
    for (const auto& probe : registry.probes()) {
        const auto vendor = vendor_of(probe->name());
        const auto would_wake = [&](const GpuCard& card) {
            return card.pci_vendor == vendor.value_or(card.pci_vendor) &&
                   is_suspended(registry.options().root, card.pci_address);
        };
        if (probe->is_host() || probe->is_done() || std::ranges::none_of(cards, would_wake)) {
            harmless.push_back(probe.get());
        }
    }
    return visible_devices(registry, harmless);
}

std::vector<Device*> visible_devices(const Registry& registry, std::span<Probe* const> probes) {
    std::vector<Device*> visible;
    for (Probe* probe : probes) {
        for (const auto& device : probe->devices()) {
            if (!reason_hidden(registry, *device)) visible.push_back(device.get());
        }
    }
    return visible;
}

std::optional<std::string> reason_hidden(const Registry& registry, const Device& device) {
    const hal::DeviceInfo& info = device.info();
    if (!info.pci_vendor || info.is_host_processor || vendor_of(device.driver().name())) return std::nullopt;
    for (const auto& native : registry.probes()) {
        if (vendor_of(native->name()) != info.pci_vendor) continue;
        const auto mask = visibility_mask(native->name());
        if (!mask) continue;

        // Only a driver that works can say what a mask lets through, unless it lets nothing.
        const std::string_view value = std::getenv(mask->data());
        bool is_hidden = value.empty() || value == "-1";
        if (!is_hidden) {
            const auto& visible = native->devices();
            is_hidden = visible.empty() ? native->diagnose().problem == hal::Problem::no_devices
                                        : std::ranges::none_of(
                                              visible, [&](const auto& each) { return is_same_card(device, *each); });
        }
        if (is_hidden) return fmt::format("{} hides its card from {}", *mask, native->name());
    }
    return std::nullopt;
}

}  // namespace muster::runtime
