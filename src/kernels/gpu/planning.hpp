#pragma once

// What the kernels' planners share.

#include "kernels/gpu/launching.hpp"
#include "kernels/gpu/strided_iterator.hpp"

namespace muster::gpu {

struct Request;

/// Declares the planner of each primitive that is no view. One that is not defined anywhere fails to link.
template <class T>
struct HasPlanner {
    friend Operand plan(const Request& request, const T& primitive);
};

/// A primitive's inputs and result type, and where its commands go.
struct Request : op::ForEachPrimitive<HasPlanner> {
    Planner& planner;
    Operands inputs;
    const op::Type& result;

    Operand allocate_result(const Shape& order) const {
        return planner.allocate(result.dtype, Layout::in_order(result.shape, order));
    }
};

/// A copy in a dense layout with this order of axes, unless the operand is so already, or absent, or empty.
Operand in_order(Planner& planner, const Operand& operand, const Shape& order);

/// The operand broadcast to the shape of `pattern`. If it is large, and going through it in the pattern's order would
/// waste most of each memory transaction, it is transposed first. An absent one gets a layout that never steps.
Operand coalesced_with(Planner& planner, const Operand& operand, const Layout& pattern);

/// A copy with `axis` innermost, unless the operand has it so already.
Operand with_innermost(Planner& planner, const Operand& operand, int axis);

/// The elements of one of the widest loads.
inline int64_t chunk_elements(DType dtype) { return hal::vector_bytes / static_cast<int64_t>(size_of(dtype)); }

/// Whether the operand is contiguous along `axis`, in rows that start at multiples of `elements` from an aligned
/// address.
bool has_aligned_rows(const Planner& planner, const Operand& operand, int axis, int64_t elements);

/// As `in_order`, but with room after each innermost row up to a whole chunk. That room holds anything.
Operand padded_to_chunks(Planner& planner, const Operand& operand, const Shape& order);

/// Such a copy with `axis` innermost, unless the operand's rows along it start at whole chunks already.
Operand in_chunks(Planner& planner, const Operand& operand, int axis);

/// The operand after one function of one argument, which may be a cast. An absent one stays so.
Operand mapped(Planner& planner, const Operand& operand, const op::Formula& formula, DType result);

/// The positions that sort each row of int64 indices by where they point in an axis of `size`. Ties keep their order.
Operand order_of_indices(Planner& planner, const Operand& indices, int axis, int64_t size);

// The planners' side of kernels that slide a window. They see every image with three spatial axes.

#include "kernels/gpu/source/windows.cl"

inline constexpr int spatial_axes = 3;

/// With axes of size 1 inserted at `first`, until `spatial_axes` follow it.
Layout as_volume(Layout layout, int first = 2);
op::Window as_volume(op::Window window);

/// Fills in how a window slides over an image to give a result, all three being volumes. Returns how far from the
/// image's first element a kernel may count.
int64_t describe_sliding(const op::Window& window, const Layout& image, const Shape& result, Sliding* axes);

}  // namespace muster::gpu
