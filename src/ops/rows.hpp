#pragma once

// How a primitive treats the rows of a batch, from which follows whether a model's batch may be run in parts.

#include <compare>
#include <initializer_list>
#include <optional>
#include <vector>

#include "ops/type.hpp"

namespace muster::op {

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

/// For each input, the part that one row of the result needs. Nothing if that would need other rows, or depend on the
/// row's number.
using Places = std::optional<std::vector<Place>>;

/// A result that is not empty, and has two or more rows at `place`. A primitive's `for_one_row` takes this, changes the
/// attributes to suit one row's part, and gives the places.
struct RowSplit {
    Types inputs;
    const Shape& result;
    Place place;
    int64_t rows;

    const Shape& input(size_t index) const { return inputs[index]->shape; }
    Shape one_row() const { return row_shape(result, place, rows); }
    bool is_last_axis() const { return place.axis == result.rank() - 1; }
    bool keeps_rows_together(int64_t position) const { return position % (rows * place.inner) == 0; }

    /// These inputs have their rows where the result does, and the others are needed whole.
    std::vector<Place> only(std::initializer_list<size_t> placed) const {
        std::vector<Place> places(inputs.size());
        for (const size_t index : placed) places[index] = place;
        return places;
    }

    /// For a primitive that works along one axis of its first input.
    Places along(int axis) const { return axis == place.axis ? Places() : only({0}); }

    /// Axes line up from the last. An input that is repeated along the rows is needed whole.
    std::vector<Place> all_broadcast() const {
        std::vector<Place> places(inputs.size());
        for (size_t i = 0; i < inputs.size(); ++i) {
            const int axis = inputs[i] != nullptr ? place.axis - (result.rank() - input(i).rank()) : -1;
            if (axis >= 0 && input(i)[axis] != 1) places[i] = {axis, place.inner};
        }
        return places;
    }
};

}  // namespace muster::op
