#include "muster/discovery.hpp"
#include <algorithm>
#include "api/access.hpp"
#include "drivers/cuda_like/drivers.hpp"
#include "drivers/cuda_like/libraries/places.hpp"
#include "drivers/cuda_like/telemetry/gpu_sensors.hpp"
#include "kernels/cpu/simd/target.hpp"
#include "muster/cuda_library.hpp"
#include "muster/version.hpp"
#include "runtime/identity.hpp"
#include "runtime/isolated_probe.hpp"
#include "runtime/registry.hpp"
#include "sys/gpu_cards.hpp"

namespace muster {
namespace {

int gpus_in(const runtime::Selection& selection) {
    return static_cast<int>(std::ranges::count(selection.devices, false, &runtime::Device::is_host));
}

}  // namespace

int gpu_count() { return gpus_in(runtime::choose_automatically(runtime::registry())); }

std::optional<std::string> cpu_only_reason() {
    const runtime::Selection selection = runtime::choose_automatically(runtime::registry());
    if (gpus_in(selection) > 0) return std::nullopt;
    std::string lines;
    for (const auto* list : {&selection.notes, &selection.remarks}) {
        for (const std::string& line : *list) lines += (lines.empty() ? "" : "\n") + line;
    }
    return lines;
}

void isolate_probes(std::optional<double> seconds) {
    if (!seconds) return runtime::registry().isolate_probes(std::nullopt);
    require(*seconds > 0, "the time limit of a probe must be above 0 seconds, not {}", *seconds);
    runtime::registry().isolate_probes(runtime::probe_limit(*seconds));
}

std::vector<MonitorEntry> monitor() {
    const runtime::Registry& registry = runtime::registry();
    const std::string& root = registry.options().root;
    const std::vector<GpuCard> cards = gpu_cards(root);
    const std::vector<runtime::Device*> listed = runtime::devices_sparing(registry, cards);

    std::vector<MonitorEntry> entries;
    for (runtime::Device* state : listed) {
        const Device device = Access::handle(*state);
        entries.push_back({device, device.name(), device.pci_address(), device.status()});
    }
    for (const GpuCard& card : cards) {
        if (!runtime::devices_of(card, listed).empty()) continue;
        const hal::DeviceInfo info{.pci_address = card.pci_address, .pci_vendor = card.pci_vendor};
        entries.push_back({std::nullopt, fmt::format("{} GPU", card.vendor), card.pci_address,
                           status_from(cuda_like::make_gpu_sensors(info, root)->read())});
    }
    return entries;
}

void* cuda_library(std::string_view name) { return cuda_like::load_cuda_library(name); }

void add_package_folders(const std::vector<std::filesystem::path>& folders) {
    for (const std::filesystem::path& folder : folders) {
        if (folder.is_absolute()) cuda_like::Places::add_package_folder(folder);
    }
}

std::string_view version() { return MUSTER_VERSION; }

std::string_view simd_target() { return cpu::simd_target_name(cpu::simd_target_id()); }

}  // namespace muster
