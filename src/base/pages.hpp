#pragma once

#include <cstddef>

namespace muster {

/// Host memory is aligned to a cache line, which also suits the widest vector.
inline constexpr std::size_t host_alignment = 64;

/// Uninitialised host memory, or null if the system has none. Large blocks go back to the system when released.
void* allocate_pages(std::size_t bytes);
void release_pages(void* memory, std::size_t bytes) noexcept;

/// Gives the system the free pages of the heap, which has the small blocks and would keep them for ever.
void trim_heap() noexcept;

}  // namespace muster
