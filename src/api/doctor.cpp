#include "api/access.hpp"
#include "drivers/cuda_like/drivers.hpp"
#include "muster/discovery.hpp"
#include "runtime/identity.hpp"
#include "runtime/probe.hpp"
#include "runtime/registry.hpp"
#include "sys/gpu_cards.hpp"
#include "sys/host.hpp"

namespace muster {
namespace {

const char* name_of(hal::Problem problem) {
    using enum hal::Problem;
    switch (problem) {
        case none: return "";
        case library_missing: return "library_missing";
        case link_only_stub: return "link_only_stub";
        case version_mismatch: return "version_mismatch";
        case compiler_missing: return "compiler_missing";
        case library_conflict: return "library_conflict";
        case driver_error: return "driver_error";
        case no_devices: return "no_devices";
        case disabled: return "disabled";
        case crashed: return "crashed";
        case timed_out: return "timed_out";
        case forked: return "forked";
    }
    return "driver_error";
}

std::vector<Device> handles(const std::vector<runtime::Device*>& states) {
    std::vector<Device> all;
    all.reserve(states.size());
    for (runtime::Device* state : states) all.push_back(Access::handle(*state));
    return all;
}

DriverReport examine(const runtime::Registry& registry, runtime::Probe& probe) {
    const hal::Diagnosis diagnosis = probe.diagnose();
    DriverReport report{.name = std::string(probe.name()),
                        .usable = diagnosis.problem == hal::Problem::none,
                        .problem = name_of(diagnosis.problem),
                        .reason = diagnosis.reason,
                        .advice = diagnosis.advice,
                        .version = diagnosis.version,
                        .warnings = diagnosis.warnings};
    for (const auto& device : probe.devices()) {
        if (const auto reason = runtime::reason_hidden(registry, *device)) {
            report.warnings.push_back(fmt::format("{} is left out: {}", device->info().key, *reason));
        } else {
            report.devices.push_back(Access::handle(*device));
        }
    }
    for (const hal::LibrarySearch& search : diagnosis.libraries) {
        report.libraries.push_back({search.family, search.path, search.version, search.tried, search.shadowed});
    }
    return report;
}

}  // namespace

DoctorReport doctor() {
    const runtime::Registry& registry = runtime::registry();
    registry.devices();  // every driver's libraries must be loaded before any looks for conflicts

    DoctorReport report;
    for (const auto& probe : registry.probes()) report.drivers.push_back(examine(registry, *probe));

    cuda_like::LibraryScan scan = cuda_like::scan_loaded_libraries();
    for (const hal::Conflict& conflict : scan.conflicts) {
        report.conflicts.push_back({conflict.family, conflict.paths, conflict.advice});
    }
    report.warnings = std::move(scan.warnings);

    const std::vector<runtime::Device*> usable = registry.devices();
    for (const GpuCard& card : gpu_cards(registry.options().root)) {
        report.cards.push_back({card.pci_address, std::string(card.vendor), card.kernel_driver,
                                handles(runtime::devices_of(card, usable))});
    }
    report.auto_devices = handles(runtime::choose_automatically(registry).devices);

    const Device host = Access::handle(runtime::host_device());
    report.cores = host.compute_units().value_or(1);
    report.cpu_quota = cgroup_cpu_quota(registry.options().root);
    report.memory = host.memory_usage();
    return report;
}

}  // namespace muster
