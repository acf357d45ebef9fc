#pragma once

// Releases the cached blocks that nobody has used for a while, however busy their allocator is with others. Its thread
// runs only while there are cached blocks.

#include <chrono>
#include <cstdint>
#include <optional>

namespace muster::runtime {

class CachingAllocator;

/// Nothing means never.
void set_idle_trim(std::optional<std::chrono::nanoseconds> period);

/// Changes in a forked child, where nothing is watched any more.
std::uint64_t idle_watch_generation();

/// The watch ends when the allocator has no cached block left. If no thread can be started, it is not watched.
void watch_until_idle(CachingAllocator& allocator) noexcept;
void stop_watching(CachingAllocator& allocator);

}  // namespace muster::runtime
