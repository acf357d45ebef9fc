#pragma once

// The JPEG and PNG decoders throw from their libraries' error callbacks. C code has unwind tables on every supported
// platform, and all that the libraries allocate hangs on a handle that a destructor frees.

#include <algorithm>
#include <string>

#include "formats/images/image.hpp"

namespace muster::formats {

/// Pixels as the file stores them, and its EXIF block from the TIFF header on, if it has one.
struct StoredImage {
    Image image;
    std::string exif;
    int64_t orientation = 1;  ///< as EXIF numbers them; for a file without that block
};

inline constexpr std::string_view exif_prefix{"Exif\0\0", 6};

StoredImage decode_jpeg(Bytes bytes, int64_t pixel_limit);
StoredImage decode_png(Bytes bytes, int64_t pixel_limit);
StoredImage decode_webp(Bytes bytes, int64_t pixel_limit);
StoredImage decode_tiff(Bytes bytes, int64_t pixel_limit);
StoredImage decode_gif(Bytes bytes, int64_t pixel_limit);
StoredImage decode_bmp(Bytes bytes, int64_t pixel_limit);

/// `stores_white`: the samples are the paper that is left white, and not the ink.
void cmyk_to_rgb(std::span<const std::uint8_t> cmyk, bool stores_white, std::uint8_t* rgb);

inline void check_pixel_limit(Extent size, int64_t limit) {
    expect(size.height <= limit / std::max<int64_t>(size.width, 1), "has {}x{} pixels; the limit is {} in all",
           size.width, size.height, limit);
}

/// Row `y`, which is added if it is new. So a small file that claims to be huge fails before it has taken much memory.
inline std::uint8_t* grown_to_row(Image& image, int64_t y) {
    image.samples.reserve(static_cast<size_t>(image.size.height * image.row_length()));
    image.samples.resize(std::max(image.samples.size(), static_cast<size_t>((y + 1) * image.row_length())));
    return image.row(y);
}

}  // namespace muster::formats
