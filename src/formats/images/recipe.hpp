#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "formats/images/resize.hpp"

namespace muster::formats {

/// The steps from an image to numbers, in order: resize, crop the centre, scale, normalise.
struct Recipe {
    enum class Fit : std::uint8_t {
        keep,     ///< no resizing
        stretch,  ///< to exactly `size`; a side of 0 keeps its length
        cover,    ///< in proportion, to the smallest image that covers `size`
    };

    Fit fit = Fit::keep;
    Extent size;
    std::optional<int64_t> longest_side;  ///< shrinks what `cover` gives
    Filter filter = Filter::bilinear;

    std::optional<Extent> crop;
    bool crop_rounds_to_even = false;  ///< for an odd margin: torchvision does, Hugging Face rounds down

    double scale = 1.0 / 255;
    std::array<double, 3> mean = {0, 0, 0};
    std::array<double, 3> deviation = {1, 1, 1};
    bool bgr = false;
};

}  // namespace muster::formats
