#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "muster/export.h"
#include "muster/memory_stats.hpp"

namespace muster {

namespace runtime {
class Device;
}

/// A handle to a device. Copies share all state, and stay valid for the life of the process.
class MUSTER_API Device {
public:
    /// Looks up a key such as "cpu". Throws ErrorCode::device_unavailable, saying why, if it cannot be used.
    Device(std::string_view key);
    Device(const char* key) : Device(std::string_view(key)) {}
    Device(const std::string& key) : Device(std::string_view(key)) {}

    const std::string& key() const;
    const std::string& name() const;
    std::optional<std::uint64_t> memory_bytes() const;
    std::optional<int> compute_units() const;

    friend bool operator==(const Device&, const Device&) = default;

private:
    friend struct Access;
    explicit Device(runtime::Device& state) : state_(&state) {}

    runtime::Device* state_;
};

/// Every usable device, the CPU first.
MUSTER_API std::vector<Device> devices();

/// Where the calling thread's new tensors go unless told otherwise. Each thread starts with the CPU.
MUSTER_API Device current_device();
MUSTER_API void set_current_device(const Device& device);

MUSTER_API MemoryStats memory_stats(const Device& device);

/// Lowers both peaks to the current values.
MUSTER_API void reset_peak_stats(const Device& device);

/// Returns unused blocks to the system: one device's, or every device's.
MUSTER_API void trim(const std::optional<Device>& device = std::nullopt);

/// A device that has been idle for this long, 10 seconds by default, is trimmed by itself. std::nullopt means never.
MUSTER_API void set_idle_trim(std::optional<double> seconds);

/// Caps the bytes reserved on a device; nothing lifts the cap. Work that cannot fit throws ErrorCode::out_of_memory.
MUSTER_API void set_memory_limit(const Device& device, std::optional<std::uint64_t> nbytes);

}  // namespace muster
