#pragma once

// What a Device reports. Every figure is measured, or absent.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "muster/device.hpp"
#include "muster/dtype.hpp"
#include "muster/export.h"

namespace muster {

/// For the CPU, within the container's limit, and with file cache counted as free.
struct MemoryUsage {
    std::uint64_t used_bytes = 0;
    std::uint64_t free_bytes = 0;
    std::uint64_t total_bytes = 0;
};

struct Capabilities {
    std::vector<DType> dtypes;
    std::vector<std::string_view> ops;
    int max_rank = 0;
    std::optional<std::uint64_t> memory_bytes;
    std::optional<int> compute_units;
    std::optional<int> clock_mhz;
    std::optional<double> power_limit_watts;
};

/// Memory, temperature, power and utilisation are the hardware's, for all its users. The CPU's power and utilisation
/// are averages since an earlier reading, so its first has neither.
struct DeviceStatus {
    bool online = false;     ///< it takes work
    bool busy = false;       ///< work of this process is running or queued on it
    bool lost = false;       ///< it has failed
    bool suspended = false;  ///< the card is powered down, and was left so
    std::optional<std::string> last_error;
    std::optional<MemoryUsage> memory;
    std::optional<double> fragmentation;  ///< the share of Muster's reserved bytes that lies unused, from 0 to 1
    std::optional<double> temperature_celsius;
    std::optional<double> power_watts;
    std::optional<double> power_limit_watts;
    std::optional<double> utilization_percent;
};

/// An operation is one op, one run of a model or graph, or one copy. Rates cover the time since the previous call.
struct DeviceMetrics {
    std::uint64_t operations = 0;  ///< in all, with those that failed
    std::uint64_t failures = 0;
    std::optional<double> operations_per_second;
    std::optional<double> error_rate;                   ///< from 0 to 1
    std::optional<double> latency_seconds;              ///< how long one kept its caller: on a GPU, until it was queued
    std::optional<double> throughput_bytes_per_second;  ///< of copies to and from the device
    std::optional<double> bandwidth_bytes_per_second;   ///< of the host's memory, measured once; for the CPU only
    std::optional<double> utilization_percent;
    std::optional<double> power_watts;
    std::optional<double> temperature_celsius;
};

enum class MemoryKind : std::uint8_t { host, device };

/// Raw memory. It lasts until its last handle is gone, or its device frees it, shuts down or is reset.
class MUSTER_API Allocation {
public:
    std::size_t size() const;
    MemoryKind kind() const;
    Device device() const;

    /// The address, or for OpenCL the cl_mem. Null once the memory has been freed.
    void* data() const;

private:
    friend class Device;
    struct State;
    explicit Allocation(std::shared_ptr<const State> state);

    std::shared_ptr<const State> state_;
};

}  // namespace muster
