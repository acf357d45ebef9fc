#pragma once

#include <tuple>

#include "ops/array.hpp"
#include "ops/rows.hpp"

namespace muster::op {

/// (x [batch, channels, 2 or 3 spatial axes], grid [batch, positions..., 2 or 3]) gives [batch, channels,
/// positions...]: x sampled at each point of the grid. A point lists its coordinates from the last axis to the first,
/// with -1 and 1 at the edges of x.
///
/// Points that are not finite go as in PyTorch, whose two kernels differ. In 2-D, interpolating with such a weight
/// gives NaN even outside x, and NaN is clipped to the first element; in 3-D, outside is zero, and NaN is clipped to
/// the last.
struct GridSample {
    static constexpr auto name = "grid_sample";

    enum class Filter : std::uint8_t { linear, nearest, cubic };
    enum class Outside : std::uint8_t { zeros, border, reflection };

    Filter filter = Filter::linear;
    Outside outside = Outside::zeros;
    bool align_corners = false;  ///< the edges are the centres of the outer elements, not their outer sides

    static constexpr double cubic_a = -0.75;

    auto fields() const { return std::tie(filter, outside, align_corners); }
    Type infer(Types inputs) const;
    void reference(Arrays inputs, Array& output) const;
    static Places for_one_row(const RowSplit& split) { return split.place.axis == 0 ? split.only({0, 1}) : Places(); }

    /// How many elements along each axis make one sample.
    int taps() const { return filter == Filter::nearest ? 1 : filter == Filter::linear ? 2 : 4; }
};

}  // namespace muster::op
