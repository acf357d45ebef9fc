#include "schedule/budget.hpp"

#include <algorithm>

#include "muster/error.hpp"
#include "runtime/registry.hpp"

namespace muster::schedule {
namespace {

using std::uint64_t;

constexpr uint64_t mebibyte = uint64_t{1} << 20U;

uint64_t less(uint64_t bytes, uint64_t taken) { return bytes - std::min(bytes, taken); }

/// The budget before free memory is taken into account.
std::optional<uint64_t> allowance(runtime::Device& device) {
    std::optional<uint64_t> total = device.info().memory_bytes;
    const std::optional<uint64_t> host = runtime::host_device().info().memory_bytes;
    if (total && host && device.shares_host_memory()) total = std::min(*total, *host);
    const std::optional<uint64_t> limit = device.is_open() ? device.allocator().limit() : std::nullopt;
    return total ? std::min(budget_of(*total), limit.value_or(UINT64_MAX)) : limit;
}

std::optional<uint64_t> free_bytes(runtime::Device& device) {
    try {
        if (const auto memory = device.free_memory()) return memory->free_bytes;
    } catch (const Error&) {
        // The figure is unknown, and a device that is broken will say so when it is used.
    }
    return std::nullopt;
}

}  // namespace

uint64_t budget_of(uint64_t total_bytes, std::optional<uint64_t> free_bytes) {
    const uint64_t seven_tenths = total_bytes / 10 * 7 + total_bytes % 10 * 7 / 10;
    const uint64_t budget =
        total_bytes > 1024 * mebibyte ? std::min(seven_tenths, total_bytes - 512 * mebibyte) : total_bytes / 2;
    return std::min(budget, free_bytes.value_or(UINT64_MAX));
}

std::optional<uint64_t> budget_bytes(runtime::Device& device) {
    const std::optional<uint64_t> most = allowance(device);
    return most ? std::optional(std::min(*most, free_bytes(device).value_or(UINT64_MAX))) : std::nullopt;
}

uint64_t room_on(runtime::Device& device, uint64_t wanted_bytes) {
    const MemoryStats held = device.is_open() ? device.allocator().stats() : MemoryStats{};
    const uint64_t room = less(allowance(device).value_or(UINT64_MAX), held.active);
    const std::optional<uint64_t> free = wanted_bytes > 64 * mebibyte ? free_bytes(device) : std::nullopt;
    return free ? std::min(room, *free + (held.reserved - held.active)) : room;
}

std::int64_t capacity(uint64_t budget, uint64_t fixed_bytes, uint64_t item_bytes) {
    return static_cast<std::int64_t>(std::min<uint64_t>(less(budget, fixed_bytes) / item_bytes, INT64_MAX));
}

}  // namespace muster::schedule
