#pragma once

#include <cstdint>
#include <vector>

#include "base/integers.hpp"
#include "formats/parsing.hpp"

namespace muster::formats {

/// Above the 200 megapixels of the largest phone cameras.
inline constexpr int64_t max_pixels = int64_t{1} << 28;

struct Extent {
    int64_t height = 0;
    int64_t width = 0;

    friend bool operator==(const Extent&, const Extent&) = default;
};

/// Rows of grey (1 channel) or RGB (3 channels) pixels, 8 bits a channel.
struct Image {
    Extent size;
    int channels = 3;
    std::vector<std::uint8_t> samples;

    static Image black(Extent size, int channels);

    int64_t row_length() const { return size.width * channels; }
    std::uint8_t* row(int64_t y) { return samples.data() + y * row_length(); }
    const std::uint8_t* row(int64_t y) const { return samples.data() + y * row_length(); }
};

/// Decodes an image of any colour mode and depth, or the first of several, and turns it upright. Transparency is
/// dropped.
Image decode_image(Bytes bytes, int64_t pixel_limit = max_pixels);

/// From rows of four samples a pixel.
Image without_alpha(Extent size, const std::uint8_t* rgba);

/// Luma by ITU-R BT.601.
Image to_grey(Image image);

}  // namespace muster::formats
