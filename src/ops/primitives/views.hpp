#pragma once

// Primitives that only change a layout. They need no kernel, and `view` is their reference too.

#include <optional>
#include <tuple>

#include "base/layout.hpp"
#include "ops/rows.hpp"
#include "ops/type.hpp"

namespace muster::op {

/// The one view that may be impossible; its input is then copied first.
struct Reshape {
    static constexpr auto name = "reshape";
    Shape shape;

    auto fields() const { return std::tie(shape); }
    Type infer(Types inputs) const;
    std::optional<Layout> view(const Layout& input) const { return input.reshaped(shape); }
    Places for_one_row(const RowSplit& split);
};

struct Permute {
    static constexpr auto name = "permute";
    Shape axes;

    auto fields() const { return std::tie(axes); }
    Type infer(Types inputs) const;
    std::optional<Layout> view(const Layout& input) const { return input.permuted(axes); }
    Places for_one_row(const RowSplit& split) const {
        return {{Place{static_cast<int>(axes[split.place.axis]), split.place.inner}}};
    }
};

/// `count` elements along an axis, from `start`. The step may be negative.
struct Slice {
    static constexpr auto name = "slice";
    int axis;
    int64_t start;
    int64_t count;
    int64_t step;

    auto fields() const { return std::tie(axis, start, count, step); }
    Type infer(Types inputs) const;
    std::optional<Layout> view(const Layout& input) const { return input.sliced(axis, start, count, step); }
    Places for_one_row(const RowSplit& split);
};

struct Expand {
    static constexpr auto name = "expand";
    Shape shape;

    auto fields() const { return std::tie(shape); }
    Type infer(Types inputs) const;
    std::optional<Layout> view(const Layout& input) const { return input.broadcast_to(shape); }
    Places for_one_row(const RowSplit& split);
};

/// Sliding windows along an axis, which then counts the windows. A new last axis runs through each one.
struct Windows {
    static constexpr auto name = "windows";
    int axis;
    int64_t size;
    int64_t stride;
    int64_t dilation;

    auto fields() const { return std::tie(axis, size, stride, dilation); }
    Type infer(Types inputs) const;
    std::optional<Layout> view(const Layout& input) const;
    Places for_one_row(const RowSplit& split) const { return split.is_last_axis() ? Places() : split.along(axis); }
};

}  // namespace muster::op
