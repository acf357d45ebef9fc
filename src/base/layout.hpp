#pragma once

#include <optional>
#include <span>

#include "base/integers.hpp"
#include "muster/shape.hpp"

namespace muster {

/// Where each element of a tensor lies in its memory, in elements. Views change only this.
struct Layout {
    Shape shape;
    Strides strides;
    int64_t offset = 0;

    /// Row-major.
    static Layout contiguous(const Shape& shape);

    /// Dense, with the axes nested as in `order`, outermost first.
    static Layout in_order(const Shape& shape, const Shape& order);

    /// Dense, with axis 1 innermost: NHWC for an NCHW shape.
    static Layout channels_last(const Shape& shape);

    int rank() const { return shape.rank(); }

    /// Whether both step alike through the same shape. Offsets, and the strides of axes of size 1, do not matter.
    bool steps_like(const Layout& other) const;
    bool is_contiguous() const;

    /// The axes from outermost to innermost in memory. Those with no say (size 1, or broadcast) keep their place.
    Shape order() const;

    /// The lowest element offset touched, and one past the highest.
    Range extent() const;

    Layout permuted(const Shape& axes) const;
    Layout sliced(int axis, int64_t start, int64_t count, int64_t step = 1) const;
    Layout broadcast_to(const Shape& target) const;

    /// The same elements in row-major order under another shape; nothing if that needs a copy.
    std::optional<Layout> reshaped(const Shape& target) const;

    /// The offset of the element whose row-major position is `index`.
    int64_t offset_of(int64_t index) const;

    friend bool operator==(const Layout&, const Layout&) = default;
};

/// The axes 0 to rank - 1.
Shape identity_axes(int rank);

/// The axes 0, 2, 3, ..., 1.
Shape channels_last_axes(int rank);

/// Turns a possibly negative axis into 0 to rank - 1, or throws.
int normalize_axis(int64_t axis, int rank);

/// NumPy's broadcast of two shapes, or throws.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// Whether `shape` broadcasts to `target` without changing it.
bool broadcasts_to(const Shape& shape, const Shape& target);

/// Rewrites layouts of one shape with as few axes as possible, at least one, ordered as the first lies in memory.
/// Elements that corresponded before still do.
void collapse_axes(std::span<Layout> layouts);

}  // namespace muster
