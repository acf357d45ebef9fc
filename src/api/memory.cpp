#include "api/access.hpp"
#include "muster/device.hpp"

namespace muster {

MemoryStats memory_stats(const Device& device) { return Access::state(device).memory_stats(); }
void reset_peak_stats(const Device& device) { Access::state(device).reset_peak_stats(); }

void trim(const std::optional<Device>& device) {
    for (const Device& each : device ? std::vector{*device} : devices()) Access::state(each).trim();
}

void set_memory_limit(const Device& device, std::optional<std::uint64_t> nbytes) {
    Access::state(device).allocator().set_limit(nbytes);
}

}  // namespace muster
