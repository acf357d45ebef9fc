#include "runtime/registry.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "runtime/health.hpp"
#include "runtime/identity.hpp"
#include "runtime/probe.hpp"
#include "sys/gpu_cards.hpp"

namespace muster::runtime {
namespace {

using hal::Problem;

void add_devices(const Registry& registry, Probe& probe, Selection& selection) {
    for (const auto& device : probe.devices()) {
        const std::string& key = device->info().key;
        if (device->info().is_host_processor) continue;
        if (const auto reason = reason_hidden(registry, *device)) {
            selection.remarks.push_back(fmt::format("{} is not used: {}", key, *reason));
        } else if (const Device* twin = twin_among(*device, selection.devices)) {
            selection.remarks.push_back(
                fmt::format("{} is not used: it is the same card as {}", key, twin->info().key));
        } else if (device->health().is_lost()) {
            const std::string cause = device->health().last_error().value_or("");
            selection.notes.push_back(fmt::format("{} is not used: it is lost ({})", key, cause));
        } else if (device->health().is_shut_down()) {
            selection.notes.push_back(fmt::format("{} is not used: it has been shut down", key));
        } else {
            selection.devices.push_back(device.get());
        }
    }
}

/// A card on the bus that this driver is made for, and that no other serves.
std::optional<GpuCard> idle_card(std::string_view driver, const std::vector<GpuCard>& cards,
                                 const std::vector<Device*>& used) {
    for (const GpuCard& card : cards) {
        if (card.pci_vendor == vendor_of(driver) && devices_of(card, used).empty()) return card;
    }
    return std::nullopt;
}

void explain_absence(std::string_view driver, const ProbeResult& result, const std::vector<GpuCard>& cards,
                     Selection& selection) {
    const hal::Diagnosis& diagnosis = result.diagnosis;
    const Problem problem = diagnosis.problem;
    std::string where;
    bool is_routine = problem == Problem::disabled || (problem == Problem::forked && !result.has_other_devices);
    if (problem == Problem::library_missing || problem == Problem::no_devices) {
        const auto card = visibility_mask(driver) && problem == Problem::no_devices
                              ? std::nullopt
                              : idle_card(driver, cards, selection.devices);
        if (card) where = fmt::format(", although there is an {} GPU at {}", card->vendor, card->pci_address);
        is_routine = !card;
    }
    (is_routine ? selection.remarks : selection.notes)
        .push_back(fmt::format("{} is not used{}: {}", driver, where, explanation(diagnosis)));
}

/// Vulkan's loader starts every graphics driver that is installed, and most systems have a dozen. So `auto` asks it
/// only where it might add a GPU.
std::optional<std::string_view> reason_to_spare(const Registry& registry, const Probe& probe,
                                                const std::vector<Device*>& used) {
    if (probe.name() != "vulkan" || probe.is_done() || !probe.is_enabled()) return std::nullopt;
    for (const char* named : {"VK_DRIVER_FILES", "VK_ADD_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_INSTANCE_LAYERS"}) {
        if (std::getenv(named) != nullptr) return std::nullopt;
    }
    const std::string& root = registry.options().root;
    if (!has_gpu_device_file(root)) return "there is no GPU's device file, such as /dev/dri/renderD128";
    const std::vector<GpuCard> cards = gpu_cards(root);
    const auto is_idle = [&](const GpuCard& card) { return devices_of(card, used).empty(); };
    if (!cards.empty() && std::ranges::none_of(cards, is_idle)) return "every card is in use through another API";
    return std::nullopt;
}

}  // namespace

Selection choose_automatically(const Registry& registry) {
    Selection selection;
    std::vector<std::pair<std::string_view, ProbeResult>> unusable;
    for (const auto& probe : registry.probes()) {
        if (const auto reason = reason_to_spare(registry, *probe, selection.devices)) {
            selection.remarks.push_back(fmt::format("{} is not used: {}", probe->name(), *reason));
            continue;
        }
        ProbeResult result = probe->result();
        if (result.diagnosis.problem != Problem::none) {
            unusable.emplace_back(probe->name(), std::move(result));
            continue;
        }
        // Drivers log these themselves, so they need not be told again.
        for (const std::string& warning : result.diagnosis.warnings) {
            selection.remarks.push_back(fmt::format("{}: {}", probe->name(), warning));
        }
        for (const std::string& key : result.host_processors) {
            selection.remarks.push_back(fmt::format("{} is not used: it is the CPU's own cores", key));
        }
        if (result.has_other_devices) add_devices(registry, *probe, selection);
    }

    const std::vector<GpuCard> cards = unusable.empty() ? std::vector<GpuCard>() : gpu_cards(registry.options().root);
    for (const auto& [driver, result] : unusable) explain_absence(driver, result, cards, selection);
    return selection;
}

}  // namespace muster::runtime
