#pragma once

// What the drivers found, and why a GPU is not used. Nothing here creates a context.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "muster/device_state.hpp"
#include "muster/export.h"

namespace muster {

/// The GPUs that "auto" would use, each card counted once.
MUSTER_API int gpu_count();

/// Why "auto" would use the CPU alone, one line for each driver or device left out; nothing if it would not.
MUSTER_API std::optional<std::string> cpu_only_reason();

/// Each driver is tried in a child process before it is loaded, and given up if that crashes or takes too long. This
/// sets the limit, in place of MUSTER_PROBE_SECONDS or the default of 10. std::nullopt loads drivers untried.
MUSTER_API void isolate_probes(std::optional<double> seconds);

struct LibraryReport {
    std::string family;                 ///< the name before ".so"
    std::string path;                   ///< of the file that was loaded; empty if none was
    std::string version;                ///< empty if unknown
    std::vector<std::string> tried;     ///< names and paths, in order, with the loader's complaints
    std::vector<std::string> shadowed;  ///< other files that were found, and lost
};

struct DriverReport {
    std::string name;
    bool usable = false;

    /// Empty if it is usable. Otherwise library_missing, link_only_stub, version_mismatch, compiler_missing,
    /// library_conflict, driver_error, no_devices, disabled, crashed, timed_out or forked.
    std::string problem;
    std::string reason;
    std::string advice;
    std::string version;
    std::vector<Device> devices;
    std::vector<LibraryReport> libraries;
    std::vector<std::string> warnings;  ///< what was lost without making it unusable
};

/// Several files of one library in this process.
struct ConflictReport {
    std::string family;
    std::vector<std::string> paths;
    std::string advice;
};

/// A GPU on the PCI bus.
struct CardReport {
    std::string pci_address;
    std::string vendor;
    std::string kernel_driver;    ///< empty if none is bound
    std::vector<Device> devices;  ///< empty if no driver serves it
};

struct DoctorReport {
    std::vector<DriverReport> drivers;
    std::vector<ConflictReport> conflicts;
    std::vector<std::string> warnings;  ///< libraries of which several major versions are loaded
    std::vector<CardReport> cards;
    std::vector<Device> auto_devices;  ///< what "auto" would use
    int cores = 0;                     ///< within the affinity mask, the cpuset and the quota
    std::optional<double> cpu_quota;   ///< the container's, in cores
    std::optional<MemoryUsage> memory;
};

/// Probes every driver, and looks for conflicts among the libraries that this process has now.
MUSTER_API DoctorReport doctor();

/// As `muster doctor --json` prints it.
MUSTER_API std::string to_json(const DoctorReport& report);

struct MonitorEntry {
    std::optional<Device> device;  ///< absent for a card whose driver is unusable, or is not loaded lest it wake a card
    std::string name;
    std::optional<std::string> pci_address;
    DeviceStatus status;
};

/// The status of every device and card. Unlike `devices`, it loads no driver that could wake a suspended card.
MUSTER_API std::vector<MonitorEntry> monitor();

}  // namespace muster
