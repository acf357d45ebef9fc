#include "kernels/gpu/strided_iterator.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <span>

#include "base/error.hpp"

namespace muster::gpu {
namespace {

std::optional<StridedIterator> iterator_of_collapsed(std::span<const Layout> layouts) {
    const Shape& shape = layouts[0].shape;
    if (shape.size() * layouts.size() > iterator_steps) return std::nullopt;
    StridedIterator iterator{.count = shape.numel(), .rank = shape.rank()};
    i64* step = iterator.steps;
    for (int back = 1; back <= shape.rank(); ++back) {
        if (back < shape.rank()) iterator.sizes[back - 1] = divisor_of(shape[-back]);
        for (const Layout& layout : layouts) *step++ = layout.strides[-back];
    }
    return iterator;
}

StridedIterator fitting(const std::optional<StridedIterator>& iterator) {
    if (!iterator) fail(ErrorCode::internal, "a kernel's operands have too many axes");
    return *iterator;
}

}  // namespace

Divisor divisor_of(int64_t value) {
    const auto divisor = static_cast<u64>(std::max<int64_t>(value, 1));
    // Granlund and Montgomery's method. Only kernels with 32-bit indices use it, and their divisors are small.
    const auto shift = static_cast<u32>(std::bit_width(divisor - 1));
    const u64 multiplier = shift < 32 ? (((u64{1} << shift) - divisor) << 32) / divisor + 1 : 0;
    return {static_cast<i64>(divisor), static_cast<u32>(multiplier), shift};
}

std::optional<StridedIterator> try_iterate_over(std::vector<Layout> layouts) {
    collapse_axes(layouts);
    return iterator_of_collapsed(layouts);
}

StridedIterator iterate_over(std::vector<Layout> layouts) { return fitting(try_iterate_over(std::move(layouts))); }

StridedIterator iterate_in_order(std::vector<Layout> layouts) {
    layouts.insert(layouts.begin(), Layout::contiguous(layouts[0].shape));
    collapse_axes(layouts);
    return fitting(iterator_of_collapsed(std::span(layouts).subspan(1)));
}

Layout coordinate_along(const Shape& shape, int axis) {
    Layout layout{shape, Shape::filled(shape.rank(), 0)};
    layout.strides[axis] = 1;
    return layout;
}

Layout row_starts(const Layout& layout, int axis) { return layout.sliced(axis, 0, 1); }

Layout matrix_starts(const Layout& layout, const Shape& batch) {
    const int axes = std::max(layout.rank() - 2, 0);
    return Layout{layout.shape.sub(0, axes), layout.strides.sub(0, axes)}.broadcast_to(batch);
}

Layout leading_axes(const Layout& layout, int axes, const Shape& shape) {
    Layout result{shape, Shape::filled(shape.rank(), 0)};
    std::copy_n(layout.strides.begin(), axes, result.strides.begin());
    return result;
}

int64_t step_along(const Layout& layout, int axis) { return layout.shape[axis] > 1 ? layout.strides[axis] : 0; }

int innermost_axis(const Layout& layout) {
    int best = -1;
    for (int axis = 0; axis < layout.rank(); ++axis) {
        const int64_t step = std::abs(step_along(layout, axis));
        if (step != 0 && (best < 0 || step <= std::abs(layout.strides[best]))) best = axis;
    }
    return best;
}

Shape order_ending_in(const Layout& layout, int axis) {
    Shape order = layout.order();
    std::ranges::stable_partition(order, [&](int64_t other) { return other != axis; });
    return order;
}

}  // namespace muster::gpu
