#pragma once

// Choosing among the sizes of tile that tiles.cl can be compiled for.

#include "base/function_ref.hpp"
#include "kernels/gpu/planning.hpp"

namespace muster::gpu {

#include "kernels/gpu/source/tiles.cl"

/// For a matrix, or a batch of them, with its depth along axis -1 or -2.
StripSteps strip_steps(const Layout& matrix, int depth_axis);

/// A group of `side` by `side` items, with `each` by `each` sums apiece.
struct Tiling {
    int side;
    int each;

    int64_t tile() const { return int64_t{side} * each; }
    int64_t pitch() const { return tile() + panel_padding; }
    int items() const { return side * side; }

    /// Of two panels for each of two operands.
    int64_t panel_elements() const { return pitch() * panel_depth * 4; }
};

/// What a tiled kernel computes, as far as that decides its tiling.
struct TiledWork {
    const char* name;  ///< of the kernel
    DType dtype;
    int64_t matrices;
    int64_t rows;
    int64_t columns;
    int64_t reach;
    bool shares_columns = false;  ///< one group goes through all columns, and keeps several tiles of sums
    int64_t indices_a_line = 0;   ///< that it keeps in shared memory
};

struct TiledKernel {
    Tiling tiling;
    Compiled compiled;

    KernelPointer on_groups(int64_t groups, Parameters parameters) const {
        return compiled.on_groups(groups, parameters, tiling.items());
    }
};

/// Loads the kernel with the largest tile that suits the work, the device's limits and the compiled function's.
/// `complete` adds to a source that has tiles.cl.
TiledKernel load_tiled(Planner& planner, const TiledWork& work, FunctionRef<void(Source&)> complete);

}  // namespace muster::gpu
