#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "runtime/device.hpp"

namespace muster::runtime {

class Probe;

/// The devices of a list, and why "auto" left others out.
struct Selection {
    std::vector<Device*> devices;
    std::vector<std::string> notes;    ///< what a user should hear of: a GPU may be going unused
    std::vector<std::string> remarks;  ///< what is only to be expected, such as no CUDA on a machine without a GPU
    bool is_named = false;             ///< by the caller or by MUSTER_DEVICES
};

struct RegistryOptions {
    std::string enabled;  ///< as MUSTER_DRIVERS: the names of the only drivers to load beside "cpu"; empty for all
    std::string root;     ///< put before /sys and /proc, for tests
};

/// The devices of some drivers, unranked, in the drivers' order. Each driver is probed once, when it is first needed.
class Registry {
public:
    explicit Registry(std::vector<std::unique_ptr<hal::Driver>> drivers, RegistryOptions options = {});
    ~Registry();

    /// Probes every driver.
    std::vector<Device*> devices() const;

    /// Those that have been opened and still work. It probes nothing.
    std::vector<Device*> open_devices() const;

    /// Probes the key's driver. Throws ErrorCode::device_unavailable with the reason and what to do.
    Device& find(std::string_view key) const;

    /// The devices of keys joined by commas, each once. "auto" is every device that works, the host first, less
    /// second ways to the host's cores and to a card that is already among them; or else MUSTER_DEVICES.
    Selection choose(std::string_view list) const;
    std::vector<Device*> select(std::string_view list) const { return choose(list).devices; }

    /// How long a driver may take in the child process that tries it first. Without a limit it is loaded untried.
    void isolate_probes(std::optional<std::chrono::milliseconds> limit);

    const std::vector<std::unique_ptr<Probe>>& probes() const { return probes_; }
    const RegistryOptions& options() const { return options_; }

private:
    RegistryOptions options_;
    std::vector<std::unique_ptr<Probe>> probes_;
};

/// The process's registry, which isolates its probes. It is never destroyed, so tensors may outlive `main`.
Registry& registry();

/// It loads no vendor's library.
Device& host_device();

/// The calling thread's device: the host, until it sets another.
Device& current_device();
void set_current_device(Device& device);

/// The devices of "auto", with a note or a remark on each driver and device that is left out.
Selection choose_automatically(const Registry& registry);

}  // namespace muster::runtime
