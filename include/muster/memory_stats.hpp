#pragma once

#include <cstdint>

namespace muster {

/// Bytes held by a device's caching allocator.
struct MemoryStats {
    std::uint64_t active = 0;    ///< in use by tensors, weights and running programs
    std::uint64_t reserved = 0;  ///< active, plus blocks kept for reuse
    std::uint64_t peak_active = 0;
    std::uint64_t peak_reserved = 0;
    std::uint64_t pinned = 0;  ///< of the host's memory, which transfers to and from a card go through
};

}  // namespace muster
