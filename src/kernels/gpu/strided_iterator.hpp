#pragma once

#include <optional>
#include <vector>

#include "base/layout.hpp"
#include "kernels/gpu/source_text.hpp"

namespace muster::gpu {

#include "kernels/gpu/source/strided_iterator.cl"

static_assert(iterator_divisors == max_rank - 1);

Divisor divisor_of(int64_t value);

/// Through layouts of one shape that is not empty, in the order in which the first lies in memory. Offsets are left
/// to the bindings. Nothing if the layouts times the axes that cannot be merged exceed `iterator_steps`.
std::optional<StridedIterator> try_iterate_over(std::vector<Layout> layouts);

/// For callers whose layouts always fit.
StridedIterator iterate_over(std::vector<Layout> layouts);

/// Likewise, but in row-major order.
StridedIterator iterate_in_order(std::vector<Layout> layouts);

/// A layout whose offset is the coordinate along one axis, by which an iterator gives that too.
Layout coordinate_along(const Shape& shape, int axis);

/// The first element of each row along an axis, which gets a size of 1.
Layout row_starts(const Layout& layout, int axis);

/// The first element of each matrix, in a batch that the leading axes broadcast to.
Layout matrix_starts(const Layout& layout, const Shape& batch);

/// A layout's first `axes` axes as those of `shape`, with no step along the rest.
Layout leading_axes(const Layout& layout, int axes, const Shape& shape);

/// The stride of an axis, or zero if there is no second element to step to.
int64_t step_along(const Layout& layout, int axis);

/// The axis along which elements lie closest together; -1 if all are one element.
int innermost_axis(const Layout& layout);

/// The layout's order of axes, but with this one innermost.
Shape order_ending_in(const Layout& layout, int axis);

}  // namespace muster::gpu
