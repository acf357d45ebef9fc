#include "api/access.hpp"
#include "base/lru_cache.hpp"
#include "muster/device.hpp"
#include "runtime/idle_trim.hpp"
#include "runtime/registry.hpp"
#include "sys/host_memory.hpp"

namespace muster {

MemoryStats memory_stats(const Device& device) { return Access::state(device).memory_stats(); }
void reset_peak_stats(const Device& device) { Access::state(device).reset_peak_stats(); }

void trim(const std::optional<Device>& device) {
    trim_caches();  // first, since plans hold blocks
    if (device) {
        Access::state(*device).trim();
    } else {
        for (runtime::Device* each : runtime::registry().open_devices()) each->trim();
    }
    trim_heap();
}

void set_idle_trim(std::optional<double> seconds) {
    require(!seconds || *seconds >= 0, "the idle time must be at least 0 seconds, not {}", seconds.value_or(0));
    constexpr double never = 1e9;  // thirty years; the clock's count overflows in three hundred
    if (!seconds || *seconds >= never) return runtime::set_idle_trim(std::nullopt);
    runtime::set_idle_trim(std::chrono::nanoseconds(static_cast<int64_t>(*seconds * 1e9)));
}

void set_memory_limit(const Device& device, std::optional<std::uint64_t> nbytes) {
    Access::state(device).allocator().set_limit(nbytes);
}

}  // namespace muster
