#pragma once

#include <algorithm>
#include <optional>
#include <tuple>
#include <vector>

#include "base/integers.hpp"
#include "muster/shape.hpp"

namespace muster::op {

/// How a window slides along one axis.
struct WindowAxis {
    int64_t size = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
    int64_t pad_begin = 0;
    int64_t pad_end = 0;

    auto fields() const { return std::tie(size, stride, dilation, pad_begin, pad_end); }

    /// Throws for values that make no sense, or are large enough to overflow. Call it before any arithmetic.
    void check() const;

    /// The length from the first tap to the last.
    int64_t span() const { return (size - 1) * dilation + 1; }

    /// How many windows fit in `length`; throws if none does. With `ceil_mode`, a last window that overhangs counts,
    /// unless it would start in the end padding.
    int64_t positions(int64_t length, bool ceil_mode = false) const;

    /// Where a tap of a window falls, with 0 at the first unpadded element.
    int64_t coordinate(int64_t position, int64_t tap) const { return position * stride - pad_begin + tap * dilation; }

    /// Of `count` window positions, the one whose given tap falls on `place`, if any does.
    std::optional<int64_t> position_of(int64_t tap, int64_t place, int64_t count) const {
        const int64_t distance = place - coordinate(0, tap);
        if (distance < 0 || distance % stride != 0 || distance / stride >= count) return std::nullopt;
        return distance / stride;
    }

    /// The taps of a window that fall inside 0 to `length`.
    Range taps_inside(int64_t position, int64_t length) const {
        const int64_t first = coordinate(position, 0);
        if (first >= 0 && first + span() <= length) return {0, size};
        const int64_t end = first < length ? std::min(size, ceil_div(length - first, dilation)) : 0;
        return {std::min(first < 0 ? ceil_div(-first, dilation) : 0, end), end};
    }

    /// Of `count` window positions, those whose given tap falls inside 0 to `length`.
    Range positions_inside(int64_t tap, int64_t count, int64_t length) const {
        return WindowAxis{count, dilation, stride, pad_begin}.taps_inside(tap, length);
    }
};

/// One entry per spatial axis.
using Window = std::vector<WindowAxis>;

/// Whether each position sees just its own pixel: size 1, without stride or padding.
bool is_pointwise(const Window& window);

Shape window_sizes(const Window& window);

/// `image`, of shape [batch, channels, spatial...], with each spatial size replaced by the window's positions.
Shape window_positions(const Window& window, const Shape& image, bool ceil_mode = false);

}  // namespace muster::op
