#include "drivers/cuda_like/telemetry/gpu_sensors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string>

#include "base/log.hpp"
#include "drivers/cuda_like/telemetry/nvml_api.hpp"
#include "sys/library_files.hpp"
#include "sys/shared_library.hpp"

namespace muster::cuda_like {
namespace {

using nvml::Handle;

nvml::Api load_api() {
    SharedLibrary library;
    std::string failure = "libnvidia-ml.so.1 was not found";
    // WSL and NVIDIA's container runtime put the driver's files where the loader may not look.
    for (const char* folder : {"", "/usr/lib/wsl/lib/", "/usr/local/nvidia/lib64/"}) {
        library = SharedLibrary::open(std::string(folder) + "libnvidia-ml.so.1");
        if (library.is_broken()) failure = library.complaint();
        // Starting the toolkit's link-only stub prints a banner on stdout, among the results.
        if (library && resolved_path(library.path()).find("/stubs/") != std::string::npos) library = {};
        if (library) break;
    }
    nvml::Api api;
#define MUSTER_NVML_BIND(member, symbol, ...) library.bind(api.member, #symbol);
    MUSTER_NVML_FUNCTIONS(MUSTER_NVML_BIND)
#undef MUSTER_NVML_BIND
    if (api.init == nullptr) {
        log(LogLevel::info, failure + ", so NVIDIA's sensors cannot be read");
        return {};
    }
    if (const nvml::Result result = api.init(); result != nvml::success) {
        log(LogLevel::info, fmt::format("{} failed to start with error {}, so NVIDIA's sensors cannot be read",
                                        library.path(), result));
        return {};
    }
    return api;
}

const nvml::Api& api() {
    static const nvml::Api loaded = load_api();
    return loaded;
}

/// What a function that takes its output last gives; nothing if it is missing or fails.
template <class Output, class Function, class... Inputs>
std::optional<Output> ask(Function* function, Inputs... inputs) {
    Output output{};
    if (function == nullptr || function(inputs..., &output) != nvml::success) return std::nullopt;
    return output;
}

std::optional<Handle> by_uuid(const char* prefix, const std::string& uuid) {
    return ask<Handle>(api().by_uuid, (prefix + uuid).c_str());
}

bool has_other_uuid(Handle card, const std::string& uuid) {
    std::array<char, nvml::uuid_buffer_size> text{};
    if (api().uuid == nullptr || api().uuid(card, text.data(), text.size() - 1) != nvml::success) return false;
    return !std::string_view(text.data()).ends_with(uuid);
}

/// A MIG instance has its own UUID and memory, and shares the address, heat and power of its card.
struct Match {
    std::optional<Handle> card;
    std::optional<Handle> instance;  ///< the card itself unless it is partitioned
};

Match find(const hal::DeviceInfo& device) {
    // The address comes first, because a search by UUID may wake the other cards to ask for theirs.
    std::optional<Handle> card;
    if (device.pci_address) card = ask<Handle>(api().by_address, device.pci_address->c_str());
    if (!device.uuid || (card && !has_other_uuid(*card, *device.uuid))) return {card, card};
    if (const auto whole = by_uuid("GPU-", *device.uuid)) return {whole, whole};
    return {card, by_uuid("MIG-", *device.uuid)};
}

std::optional<double> watts(std::optional<unsigned> milliwatts) {
    return milliwatts ? std::optional(*milliwatts / 1e3) : std::nullopt;
}

}  // namespace

hal::Readings read_nvml(const hal::DeviceInfo& device) {
    const auto [card, instance] = find(device);
    hal::Readings readings;
    if (instance) {
        const auto memory = ask<nvml::Memory>(api().memory, *instance);
        if (memory && memory->total > 0) readings.memory = {std::min(memory->free, memory->total), memory->total};
        const auto rates = ask<nvml::Utilization>(api().utilization, *instance);
        if (rates && rates->gpu <= 100) readings.utilization_percent = rates->gpu;
    }
    if (card) {
        readings.temperature_celsius = ask<unsigned>(api().temperature, *card, nvml::gpu_temperature);
        readings.power_watts = watts(ask<unsigned>(api().milliwatts, *card));
        readings.power_limit_watts = watts(ask<unsigned>(api().milliwatt_limit, *card));
        readings.max_clock_mhz = ask<unsigned>(api().max_clock, *card, nvml::multiprocessor_clock);
    }
    return readings;
}

}  // namespace muster::cuda_like
