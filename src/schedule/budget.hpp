#pragma once

// How much of a device's memory a batch may use.

#include <cstdint>
#include <optional>

namespace muster::runtime {
class Device;
}

namespace muster::schedule {

/// Above 1 GiB, 70% of the total or all but 512 MiB, whichever is less; otherwise half. Never more than is free.
std::uint64_t budget_of(std::uint64_t total_bytes, std::optional<std::uint64_t> free_bytes = std::nullopt);

/// The same for a device as it is now, within its memory limit. Nothing if its memory is unknown. It creates no
/// context.
std::optional<std::uint64_t> budget_bytes(runtime::Device& device);

/// What is left of the budget beside the memory that is in use; cached blocks count as free. Asking the system what is
/// free takes as long as a small run, so that is done only if `wanted_bytes` is large.
std::uint64_t room_on(runtime::Device& device, std::uint64_t wanted_bytes);

/// How many items fit beside the fixed bytes. `item_bytes` must not be 0.
std::int64_t capacity(std::uint64_t budget, std::uint64_t fixed_bytes, std::uint64_t item_bytes);

}  // namespace muster::schedule
