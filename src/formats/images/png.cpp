#include <png.h>

#include <cstring>
#include <new>

#include "formats/images/decoders.hpp"

namespace muster::formats {
namespace {

[[noreturn]] void on_error(png_structp /*png*/, png_const_charp message) {
    fail(ErrorCode::invalid_file, "cannot be decoded: {}", message);
}

/// Warnings concern metadata, such as a faulty colour profile.
void on_warning(png_structp /*png*/, png_const_charp /*message*/) {}

void on_read(png_structp png, png_bytep target, size_t count) {
    Bytes& rest = *static_cast<Bytes*>(png_get_io_ptr(png));
    expect(count <= rest.size(), "is a truncated PNG image");
    std::memcpy(target, rest.data(), count);
    rest = rest.subspan(count);
    // libpng would allocate and clear as much as an EXIF chunk claims, before it reads any.
    if ((png_get_io_state(png) & PNG_IO_CHUNK_HDR) != 0) {
        expect(png_get_uint_32(target) <= rest.size(), "is a truncated PNG image");
    }
}

struct Decoder {
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, on_error, on_warning);
    png_infop info = png_create_info_struct(png);

    Decoder() = default;
    Decoder(const Decoder&) = delete;
    Decoder& operator=(const Decoder&) = delete;
    ~Decoder() { png_destroy_read_struct(&png, &info, nullptr); }
};

}  // namespace

StoredImage decode_png(Bytes bytes, int64_t pixel_limit) {
    const Decoder decoder;
    png_structp png = decoder.png;
    png_infop info = decoder.info;
    if (info == nullptr) throw std::bad_alloc();

    Bytes rest = bytes;
    png_set_read_fn(png, &rest, on_read);
    // Of the optional chunks only EXIF matters, and some of the others unpack to megabytes.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT, reinterpret_cast<png_const_bytep>("eXIf"), 1);
    png_read_info(png, info);

    const Extent size{png_get_image_height(png, info), png_get_image_width(png, info)};
    check_pixel_limit(size, pixel_limit);
    expect(png_get_rowbytes(png, info) * static_cast<size_t>(size.height) <= bytes.size() * max_deflate_ratio,
           "is truncated: {} bytes cannot hold {}x{} pixels", bytes.size(), size.width, size.height);

    png_set_expand(png);
    png_set_strip_16(png);
    png_set_strip_alpha(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);

    StoredImage stored{{size, png_get_channels(png, info)}};
    for (int pass = 0; pass < passes; ++pass) {
        for (int64_t y = 0; y < size.height; ++y) png_read_row(png, grown_to_row(stored.image, y), nullptr);
    }
    png_read_end(png, info);

    png_uint_32 exif_size = 0;
    png_bytep exif = nullptr;
    if (png_get_eXIf_1(png, info, &exif_size, &exif) != 0) stored.exif.assign(exif, exif + exif_size);
    return stored;
}

}  // namespace muster::formats
