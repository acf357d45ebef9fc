#pragma once

#include <span>

#include "base/integers.hpp"

namespace muster::plan {

struct ArenaBuffer {
    int64_t bytes = 0;
    Range lifetime;  ///< in commands
    int64_t offset = 0;
};

/// Gives each buffer an offset, aligned to a cache line, so that those alive at the same time do not overlap.
/// Returns the size of the arena.
int64_t place_in_arena(std::span<ArenaBuffer* const> buffers);

}  // namespace muster::plan
