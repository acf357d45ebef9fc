#include <cstdlib>
#include <cstring>
#include <limits>
#include <memory>

#include "formats/images/decoders.hpp"

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#include <stb/stb_image.h>

namespace muster::formats {
namespace {

/// Of BITMAPFILEHEADER and BITMAPINFOHEADER. stb_image takes missing pixels for black, so their extent is checked here.
struct BitmapHeader {
    explicit BitmapHeader(Bytes file) : bytes(file) {}

    template <class T>
    int64_t field(size_t offset) const {
        expect(offset + sizeof(T) <= bytes.size(), "is a truncated BMP image");
        T value = 0;
        std::memcpy(&value, bytes.data() + offset, sizeof(T));
        return value;
    }

    Bytes bytes;
    int64_t pixels_at = field<std::uint32_t>(10);
    int64_t length = field<std::uint32_t>(14);
    Extent size{std::abs(field<std::int32_t>(22)), field<std::int32_t>(18)};
    int64_t bits = field<std::uint16_t>(28);
    int64_t compression = field<std::uint32_t>(30);

    bool has_six_bits_of_green() const { return compression == 3 && field<std::uint32_t>(58) == 0x7e0; }
};

/// stb_image widens 5 or 6 bits by repeating them, and Pillow by scaling, which can give one less.
void scale_narrow_samples(Image& image, int green_bits) {
    for (size_t i = 0; i < image.samples.size(); ++i) {
        const int bits = i % 3 == 1 ? green_bits : 5;
        image.samples[i] = static_cast<std::uint8_t>((image.samples[i] >> (8 - bits)) * 255 / ((1 << bits) - 1));
    }
}

}  // namespace

StoredImage decode_bmp(Bytes bytes, int64_t pixel_limit) {
    const BitmapHeader header(bytes);
    expect(header.length >= 40, "is a BMP image in OS/2's format; save it as a Windows bitmap or a PNG");
    expect(header.compression == 0 || header.compression == 3, "is a compressed BMP image; save it as a PNG");
    expect(header.size.width > 0 && header.size.height > 0, "is a BMP image without pixels");
    check_pixel_limit(header.size, pixel_limit);
    const int64_t row_bits = header.size.width * header.bits;  // all rows but the last must be padded to 32
    const int64_t end = header.pixels_at + (row_bits + 31) / 32 * 4 * (header.size.height - 1) + (row_bits + 7) / 8;
    expect(end <= std::min<int64_t>(std::ssize(bytes), std::numeric_limits<int>::max()), "is a truncated BMP image");

    int width = 0;
    int height = 0;
    const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> rgb(
        stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(bytes.data()), static_cast<int>(end), &width, &height,
                              nullptr, 3),
        &stbi_image_free);
    if (!rgb) fail(ErrorCode::invalid_file, "cannot be decoded: {}", stbi_failure_reason());
    Image image{{height, width}, 3, {rgb.get(), rgb.get() + int64_t{3} * height * width}};
    if (header.bits == 16) scale_narrow_samples(image, header.has_six_bits_of_green() ? 6 : 5);
    return {std::move(image)};
}

}  // namespace muster::formats
