#include "base/layout.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "base/error.hpp"

namespace muster {

Layout Layout::contiguous(const Shape& shape) { return in_order(shape, identity_axes(shape.rank())); }

Layout Layout::in_order(const Shape& shape, const Shape& order) {
    Layout layout{shape, shape};
    int64_t stride = 1;
    for (int i = shape.rank() - 1; i >= 0; --i) {
        layout.strides[order[i]] = stride;
        stride *= std::max<int64_t>(shape[order[i]], 1);
    }
    return layout;
}

Layout Layout::channels_last(const Shape& shape) { return in_order(shape, channels_last_axes(shape.rank())); }

bool Layout::steps_like(const Layout& other) const {
    if (shape != other.shape) return false;
    if (std::ranges::find(shape, 0) != shape.end()) return true;
    for (int axis = 0; axis < rank(); ++axis) {
        if (shape[axis] > 1 && strides[axis] != other.strides[axis]) return false;
    }
    return true;
}

bool Layout::is_contiguous() const {
    if (std::ranges::find(shape, 0) != shape.end()) return true;
    int64_t stride = 1;
    for (int axis = rank() - 1; axis >= 0; stride *= shape[axis--]) {
        if (shape[axis] > 1 && strides[axis] != stride) return false;
    }
    return true;
}

Shape Layout::order() const {
    Shape result = identity_axes(rank());
    const auto has_say = [&](int64_t axis) { return shape[axis] > 1 && strides[axis] != 0; };
    for (int i = 0; i < rank(); ++i) {
        for (int j = i + 1; j < rank() && has_say(result[i]); ++j) {
            if (has_say(result[j]) && std::abs(strides[result[j]]) > std::abs(strides[result[i]])) {
                std::swap(result[i], result[j]);
            }
        }
    }
    return result;
}

Range Layout::extent() const {
    Range range{offset, offset + 1};
    for (int axis = 0; axis < rank(); ++axis) {
        if (shape[axis] == 0) return {offset, offset};
        (strides[axis] < 0 ? range.begin : range.end) += (shape[axis] - 1) * strides[axis];
    }
    return range;
}

Layout Layout::permuted(const Shape& axes) const {
    Layout result = *this;
    for (int i = 0; i < rank(); ++i) {
        result.shape[i] = shape[axes[i]];
        result.strides[i] = strides[axes[i]];
    }
    return result;
}

Layout Layout::sliced(int axis, int64_t start, int64_t count, int64_t step) const {
    Layout result = *this;
    result.shape[axis] = count;
    if (count > 0) result.offset += start * strides[axis];
    if (count > 1) result.strides[axis] *= step;
    return result;
}

Layout Layout::broadcast_to(const Shape& target) const {
    Layout result{target, Shape::filled(target.rank(), 0), offset};
    for (int back = 1; back <= rank(); ++back) {
        if (shape[-back] == target[-back]) result.strides[-back] = strides[-back];
    }
    return result;
}

std::optional<Layout> Layout::reshaped(const Shape& target) const {
    Layout result = contiguous(target);
    result.offset = offset;
    if (target.numel() <= 1) return result;

    // From the innermost axis outwards, a run of evenly spaced elements is dealt out to the new axes. A new axis that
    // is longer than what is left of the run needs the next old axis to continue it.
    int source = rank();
    int64_t left = 1;
    int64_t stride = 1;
    for (int axis = target.rank() - 1; axis >= 0; --axis) {
        while (left % target[axis] != 0) {
            if (shape[--source] == 1) continue;
            if (left == 1) stride = strides[source];
            if (strides[source] != stride * left) return std::nullopt;
            left *= shape[source];
        }
        result.strides[axis] = stride;
        stride *= target[axis];
        left /= target[axis];
    }
    return result;
}

int64_t Layout::offset_of(int64_t index) const {
    int64_t position = offset;
    for (int axis = rank() - 1; axis >= 0 && index != 0; --axis) {
        position += index % shape[axis] * strides[axis];
        index /= shape[axis];
    }
    return position;
}

Shape identity_axes(int rank) {
    Shape axes = Shape::filled(rank, 0);
    std::iota(axes.begin(), axes.end(), 0);
    return axes;
}

Shape channels_last_axes(int rank) {
    Shape axes = identity_axes(rank);
    if (rank > 2) std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
    return axes;
}

int normalize_axis(int64_t axis, int rank) {
    require(axis >= -rank && axis < rank, "axis {} is out of range for a tensor of rank {}", axis, rank);
    return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
    Shape result = a.rank() >= b.rank() ? a : b;
    for (int back = 1; back <= std::min(a.rank(), b.rank()); ++back) {
        require(a[-back] == b[-back] || a[-back] == 1 || b[-back] == 1, "shapes {} and {} do not broadcast", a, b);
        result[-back] = a[-back] == 1 ? b[-back] : a[-back];
    }
    return result;
}

bool broadcasts_to(const Shape& shape, const Shape& target) {
    if (shape.rank() > target.rank()) return false;
    for (int back = 1; back <= shape.rank(); ++back) {
        if (shape[-back] != 1 && shape[-back] != target[-back]) return false;
    }
    return true;
}

void collapse_axes(std::span<Layout> layouts) {
    const Shape order = layouts[0].order();
    for (Layout& layout : layouts) layout = layout.permuted(order);

    for (int axis = layouts[0].rank() - 1; axis >= 0; --axis) {
        const int64_t size = layouts[0].shape[axis];
        const bool continues_inner =
            axis + 1 < layouts[0].rank() && std::ranges::all_of(layouts, [&](const Layout& layout) {
                return layout.strides[axis] == layout.strides[axis + 1] * layout.shape[axis + 1];
            });
        if (size != 1 && !continues_inner) continue;
        for (Layout& layout : layouts) {
            if (size != 1) layout.shape[axis + 1] *= size;
            layout.shape.erase(axis);
            layout.strides.erase(axis);
        }
    }
    for (Layout& layout : layouts) {
        if (layout.rank() == 0) layout = {{1}, {1}, layout.offset};
    }
}

}  // namespace muster
