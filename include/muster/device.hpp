#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "muster/dtype.hpp"
#include "muster/export.h"
#include "muster/memory_stats.hpp"

namespace muster {

namespace runtime {
class Device;
}
namespace ops {
struct Attribute;
}
class Tensor;

// <muster/device_state.hpp> defines these.
class Allocation;
struct Capabilities;
struct DeviceMetrics;
struct DeviceStatus;
struct MemoryUsage;

/// A handle to a device. Copies share all state, and stay valid for the life of the process. Its first use
/// initialises it; looking at it creates no context. A figure that cannot be learnt is absent.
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

    /// The key without its number: "cpu", "cuda", "hip", "opencl" or "vulkan".
    std::string_view family() const;

    /// Such as "x86_64", "sm_90" or "gfx90a:sramecc+:xnack-".
    const std::optional<std::string>& architecture() const;
    const std::optional<std::string>& uuid() const;
    const std::optional<std::string>& pci_address() const;

    /// Whether its memory is the host's.
    std::optional<bool> integrated() const;

    /// Major and minor. Throws ErrorCode::unsupported unless the device is NVIDIA's.
    std::pair<int, int> compute_capability() const;

    /// The memory that a batch is planned to fit in.
    std::optional<std::uint64_t> budget_bytes() const;

    /// The speed of matmuls in GFLOP/s. It is measured at first need, which uses the device.
    double rate(DType dtype = DType::f32) const;

    Capabilities capabilities() const;
    DeviceStatus status() const;
    DeviceMetrics metrics() const;

    /// Of all the device's users. Unlike `status`, it throws if the driver fails.
    std::optional<MemoryUsage> memory_usage() const;

    /// Whether it takes work: it is not shut down, lost, or inherited through a fork.
    bool is_available() const;

    /// Whether anyone in this process has a context on it.
    bool has_context() const;

    /// Does now what its first use would, or brings it back after `shutdown`.
    void initialize() const;

    /// Waits for its work, frees its raw allocations and cached blocks, and refuses work from then on. Tensors keep
    /// their contents.
    void shutdown() const;

    /// Frees the same, clears the last error and brings it back. Throws ErrorCode::device_lost if it is lost for good.
    void reset() const;

    /// Waits for all the work queued on it.
    void synchronize() const;

    /// Memory straight from the driver, outside the cache, its statistics and its limit.
    Allocation allocate(std::size_t bytes) const;

    /// Throws if another device owns it. Freeing twice does nothing.
    void free(const Allocation& allocation) const;

    /// ops::run on this device.
    std::vector<Tensor> execute(std::string_view op, const std::vector<Tensor>& inputs) const;
    std::vector<Tensor> execute(std::string_view op, const std::vector<Tensor>& inputs,
                                const std::vector<ops::Attribute>& attributes) const;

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

/// Forgets the plans not in use, and returns unused blocks to the system: one device's, or every device's.
MUSTER_API void trim(const std::optional<Device>& device = std::nullopt);

/// A block that has been unused for this long, 10 seconds by default, goes back by itself. std::nullopt means never.
MUSTER_API void set_idle_trim(std::optional<double> seconds);

/// Caps the bytes reserved on a device, in place of the default limit on each run of a model; std::nullopt undoes it.
MUSTER_API void set_memory_limit(const Device& device, std::optional<std::uint64_t> nbytes);

}  // namespace muster
