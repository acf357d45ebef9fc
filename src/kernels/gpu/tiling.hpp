#pragma once

// Choosing among the sizes of tile that tiles.cl can be compiled for.

#include "base/function_ref.hpp"
#include "kernels/gpu/planning.hpp"

namespace muster::gpu {

#include "kernels/gpu/source/strips.cl"
#include "kernels/gpu/source/tiles.cl"

/// For a matrix, or a batch of them, with its depth along axis -1 or -2.
StripSteps strip_steps(const Layout& matrix, int depth_axis);

/// Teams of `side` by `side` items, with `each` by `each` sums apiece.
struct Tiling {
    op::GpuForm form;
    int side;
    int each;
    int teams = 1;

    int64_t tile() const { return int64_t{side} * each; }
    int64_t pitch() const { return tile() + panel_padding; }
    int items() const { return teams * side * side; }
    int64_t step() const { return int64_t{teams} * panel_depth; }

    /// Of two panels for each of two operands.
    int64_t panel_elements() const { return pitch() * step() * 4; }
};

/// What a tiled kernel computes, as far as that decides its tiling.
struct TiledWork {
    const char* name;  ///< of the kernel
    StoredTypes types;
    int64_t matrices;
    int64_t rows;
    int64_t columns;
    int64_t depth;
    int64_t reach;
    bool shares_columns = false;  ///< one group goes through all columns, and keeps several tiles of sums
    int64_t indices_a_line = 0;   ///< that it keeps in shared memory

    int64_t groups(int64_t tile) const {
        return matrices * ceil_div(rows, tile) * (shares_columns ? 1 : ceil_div(columns, tile));
    }

    /// Whether tiles of this size give every compute unit a group, and are not mostly beyond the edges.
    bool fills(const Planner& planner, int64_t tile) const;
};

struct TiledKernel {
    Tiling tiling;
    Compiled compiled;

    KernelPointer on_groups(int64_t groups, Parameters parameters) const {
        return compiled.on_groups(groups, parameters, tiling.items());
    }
};

/// Loads the kernel with the largest tile that suits the work, the device's limits and the compiled function's.
/// `complete` adds tiles.cl, between what that needs and what needs it.
TiledKernel load_tiled(Planner& planner, const TiledWork& work, FunctionRef<void(Source&, const Tiling&)> complete);

/// Enough to hide the latency of memory.
inline constexpr int64_t items_to_fill_a_unit = 512;

}  // namespace muster::gpu
