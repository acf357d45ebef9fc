#pragma once

#include <cstdint>
#include <string_view>

#include "formats/images/image.hpp"

namespace muster::formats {

/// Numbered as in Pillow, whose numbers Hugging Face's configs use.
enum class Filter : std::uint8_t { nearest, lanczos, bilinear, bicubic, box, hamming };

std::string_view name_of(Filter filter);

/// A rectangle of an image. It may overhang the edges, where it is black.
struct Window {
    int64_t top = 0;
    int64_t left = 0;
    Extent size;
};

/// A window of the image as it would be when resized to `size`, with antialiasing. Only the window is computed.
/// Models were trained on what Pillow gives, so this rounds as Pillow 13 does: to 8 bits after each axis.
Image resize(const Image& image, Extent size, Filter filter, const Window& window);

}  // namespace muster::formats
