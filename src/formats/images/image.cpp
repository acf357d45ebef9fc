#include "formats/images/image.hpp"

#include <libexif/exif-data.h>

#include <algorithm>
#include <memory>

#include "formats/file_kind.hpp"
#include "formats/images/decoders.hpp"

namespace muster::formats {
namespace {

/// EXIF's orientation, 1 to 8. Anything missing or unreadable counts as 1, upright.
int64_t orientation_in(const std::string& exif) {
    const std::string block = exif.starts_with(exif_prefix) ? exif : std::string(exif_prefix) + exif;
    const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
        exif_data_new_from_data(reinterpret_cast<const unsigned char*>(block.data()),
                                static_cast<unsigned>(block.size())),
        &exif_data_unref);
    const ExifEntry* entry = data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
    if (entry == nullptr || entry->data == nullptr) return 1;

    const ExifByteOrder order = exif_data_get_byte_order(data.get());
    int64_t value = 1;
    if (entry->format == EXIF_FORMAT_SHORT && entry->size >= 2) value = exif_get_short(entry->data, order);
    if (entry->format == EXIF_FORMAT_LONG && entry->size >= 4) value = exif_get_long(entry->data, order);
    return value >= 1 && value <= 8 ? value : 1;
}

Image turned_upright(Image stored, int64_t orientation) {
    if (orientation == 1) return stored;

    // Walk the stored pixels from the corner that belongs at the top left.
    const bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
    const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    const std::uint8_t* corner =
        stored.row(from_bottom ? stored.size.height - 1 : 0) + (from_right ? stored.row_length() - stored.channels : 0);
    int64_t step_x = from_right ? -stored.channels : stored.channels;
    int64_t step_y = from_bottom ? -stored.row_length() : stored.row_length();
    Extent size = stored.size;
    if (orientation >= 5) {
        std::swap(step_x, step_y);
        std::swap(size.height, size.width);
    }

    Image upright = Image::black(size, stored.channels);
    std::uint8_t* target = upright.samples.data();
    for (int64_t y = 0; y < size.height; ++y) {
        for (int64_t x = 0; x < size.width; ++x) {
            const std::uint8_t* pixel = corner + (y * step_y + x * step_x);
            for (int channel = 0; channel < stored.channels; ++channel) *target++ = pixel[channel];
        }
    }
    return upright;
}

StoredImage decode_stored(Bytes bytes, int64_t pixel_limit) {
    const FileIdentity found = identify(bytes);
    switch (found.kind) {
        case FileKind::jpeg: return decode_jpeg(bytes, pixel_limit);
        case FileKind::png: return decode_png(bytes, pixel_limit);
        case FileKind::webp: return decode_webp(bytes, pixel_limit);
        case FileKind::tiff: return decode_tiff(bytes, pixel_limit);
        case FileKind::gif: return decode_gif(bytes, pixel_limit);
        case FileKind::bmp: return decode_bmp(bytes, pixel_limit);
        default: fail_as_other_than(fmt::format("a {} image", image_formats), found);
    }
}

}  // namespace

Image Image::black(Extent size, int channels) {
    return {size, channels, std::vector<std::uint8_t>(static_cast<size_t>(size.height * size.width * channels))};
}

Image decode_image(Bytes bytes, int64_t pixel_limit) {
    StoredImage stored = decode_stored(bytes, pixel_limit);
    return turned_upright(std::move(stored.image),
                          stored.exif.empty() ? stored.orientation : orientation_in(stored.exif));
}

Image without_alpha(Extent size, const std::uint8_t* rgba) {
    Image image = Image::black(size, 3);
    for (size_t at = 0; at < image.samples.size(); at += 3, rgba += 4) std::copy_n(rgba, 3, &image.samples[at]);
    return image;
}

void cmyk_to_rgb(std::span<const std::uint8_t> cmyk, bool stores_white, std::uint8_t* rgb) {
    const auto ink = [&](size_t i) { return stores_white ? 255 - cmyk[i] : cmyk[i]; };
    for (size_t pixel = 0; pixel < cmyk.size(); pixel += 4) {
        const int light = 255 - ink(pixel + 3);
        for (size_t i = 0; i < 3; ++i) *rgb++ = static_cast<std::uint8_t>(light - (ink(pixel + i) * light + 127) / 255);
    }
}

Image to_grey(Image image) {
    if (image.channels == 1) return image;
    Image grey = Image::black(image.size, 1);
    const std::uint8_t* rgb = image.samples.data();
    for (std::uint8_t& luma : grey.samples) {
        // 0.299, 0.587 and 0.114 in units of 2^-16.
        luma = static_cast<std::uint8_t>((19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 0x8000) >> 16);
        rgb += 3;
    }
    return grey;
}

}  // namespace muster::formats
