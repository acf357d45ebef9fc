#pragma once

// How each primitive treats the rows of a batch.

#include <compare>
#include <optional>
#include <vector>

#include "ops/primitive.hpp"
#include "ops/value.hpp"

namespace muster::graph::rows {

/// Where the rows lie in a tensor. Their axis may be merged with others: it runs through [outer, rows, inner]. One
/// row's part of the tensor is [outer, inner] along it. A default-made place stands for the whole tensor.
struct Place {
    int axis = -1;
    int64_t inner = 1;

    bool is_whole() const { return axis < 0; }
    friend auto operator<=>(const Place&, const Place&) = default;
};

/// The shape of one row's part.
inline Shape row_shape(Shape shape, Place place, int64_t rows) {
    if (!place.is_whole()) shape[place.axis] /= rows;
    return shape;
}

/// How one row's part of a result is computed: by this primitive, from that row's parts of the inputs.
struct RowRule {
    op::Primitive primitive;
    std::vector<Place> inputs;
};

/// The rule for a result that is not empty and has two or more rows at `place`. Nothing if a row's part of it would
/// need other rows, or depend on the row's number; so also for any primitive without a rule.
std::optional<RowRule> row_rule(const op::Primitive& primitive, const op::Values& inputs, const Shape& result,
                                Place place, int64_t rows);

}  // namespace muster::graph::rows
