#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace muster {

/// The memory of the machine, as far as the cgroups around this process let it be used. Safe to call from any thread.
class HostMemory {
public:
    /// `root` is put before /proc and /sys, for tests.
    explicit HostMemory(std::string root = "");

    /// The physical memory, or the tightest limit if that is less.
    std::optional<std::uint64_t> total_bytes() const;

    /// What can be had without swapping. File cache counts, since the kernel gives it up on demand.
    std::optional<std::uint64_t> free_bytes() const;

    /// Whether this much more could be filled, swap included. Linux grants almost any mapping, and kills the process
    /// that then touches too much of it. Small requests are only added up, until they are worth a look.
    bool admits(std::uint64_t bytes);

private:
    std::optional<std::int64_t> room(bool with_swap) const;

    std::string root_;
    std::vector<std::string> cgroups_;
    std::atomic<std::uint64_t> unchecked_bytes_ = 0;
};

/// Host memory is aligned to a cache line, which also suits the widest vector.
inline constexpr std::size_t host_alignment = 64;

/// Uninitialised host memory, or null if the system has none. Large blocks go back to the system when released.
void* allocate_pages(std::size_t bytes);
void release_pages(void* memory, std::size_t bytes) noexcept;

/// Gives the system the free pages of the heap, which has the small blocks and would keep them for ever.
void trim_heap() noexcept;

}  // namespace muster
