#pragma once

// The planners' side of kernels that slide a window. They see every image with three spatial axes.

#include "kernels/gpu/planning.hpp"

namespace muster::gpu {

#include "kernels/gpu/source/windows.cl"

inline constexpr int spatial_axes = 3;

/// With axes of size 1 inserted at `first`, until `spatial_axes` follow it.
Layout as_volume(Layout layout, int first = 2);
op::Window as_volume(op::Window window);

/// Fills in how a window slides over an image to give a result, all three being volumes. Returns how far from the
/// image's first element a kernel may count.
int64_t describe_sliding(const op::Window& window, const Layout& image, const Shape& result, Sliding* axes);

}  // namespace muster::gpu
