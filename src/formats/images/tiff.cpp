#include <tiffio.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <memory>

#include "formats/images/decoders.hpp"

namespace muster::formats {
namespace {

/// The first page of a file in memory. libtiff frees its buffers as it returns, so its errors are kept, not thrown.
class TiffFile {
public:
    explicit TiffFile(Bytes bytes) : bytes_(bytes) {
        const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                       &TIFFOpenOptionsFree);
        if (!options) throw std::bad_alloc();
        TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_error, this);
        TIFFOpenOptionsSetWarningHandlerExtR(
            options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
        tiff_.reset(TIFFClientOpenExt(
            "TIFF", "r", this, read, [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; }, seek,
            [](thandle_t) { return 0; }, [](thandle_t self) -> toff_t { return of(self).bytes_.size(); }, map,
            [](thandle_t, void*, toff_t) {}, options.get()));
        check(tiff_ != nullptr);
    }

    TIFF* get() const { return tiff_.get(); }

    template <class T>
    T field(std::uint32_t tag, T absent = 0) const {
        TIFFGetField(get(), tag, &absent);
        return absent;
    }

    void check(bool succeeded) const { expect(succeeded, "is a truncated or damaged TIFF image: {}", error_.data()); }

private:
    static TiffFile& of(thandle_t self) { return *static_cast<TiffFile*>(self); }

    static tmsize_t read(thandle_t self, void* target, tmsize_t wanted) {
        TiffFile& file = of(self);
        const Bytes rest = file.bytes_.subspan(std::min<toff_t>(file.position_, file.bytes_.size()));
        const tmsize_t count = std::min<tmsize_t>(wanted, std::ssize(rest));
        std::memcpy(target, rest.data(), static_cast<size_t>(count));
        file.position_ += count;
        return count;
    }

    static toff_t seek(thandle_t self, toff_t offset, int origin) {
        TiffFile& file = of(self);
        return file.position_ = offset + (origin == SEEK_END   ? file.bytes_.size()
                                          : origin == SEEK_CUR ? file.position_
                                                               : 0);
    }

    /// Without this, libtiff 4.5 refuses small tiles that are not compressed.
    static int map(thandle_t self, void** base, toff_t* size) {
        *base = const_cast<std::byte*>(of(self).bytes_.data());
        *size = of(self).bytes_.size();
        return 1;
    }

    static int keep_error(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format, va_list arguments) {
        std::vsnprintf(of(self).error_.data(), of(self).error_.size(), format, arguments);
        return 1;
    }

    Bytes bytes_;
    toff_t position_ = 0;
    std::array<char, 256> error_{};
    std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, &TIFFClose};
};

bool has_premultiplied_alpha(const TiffFile& file) {
    std::uint16_t count = 0;
    const std::uint16_t* kinds = nullptr;
    TIFFGetField(file.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
    return count > 0 && kinds[0] == EXTRASAMPLE_ASSOCALPHA;
}

/// Four samples a pixel, as they are stored: libtiff's own conversions would multiply by alpha, and round 16 bits.
void read_rgba(const TiffFile& file, Extent size, std::uint32_t* pixels) {
    std::array<char, 1024> why{};
    TIFFRGBAImage reader{};
    if (TIFFRGBAImageOK(file.get(), why.data()) == 0 || TIFFRGBAImageBegin(&reader, file.get(), 1, why.data()) == 0)
        fail(ErrorCode::invalid_file, "cannot be decoded: {}", why.data());
    const std::unique_ptr<TIFFRGBAImage, decltype(&TIFFRGBAImageEnd)> owner(&reader, &TIFFRGBAImageEnd);
    reader.req_orientation = reader.orientation;
    reader.width = static_cast<std::uint32_t>(size.width);
    for (int i = 0; i < 1 << 16; ++i) {
        if (reader.UaToAa != nullptr) reader.UaToAa[i] = static_cast<std::uint8_t>(i);  // by alpha, then by sample
        if (reader.Bitdepth16To8 != nullptr) reader.Bitdepth16To8[i] = static_cast<std::uint8_t>(i >> 8);
    }
    file.check(TIFFRGBAImageGet(&reader, pixels, static_cast<std::uint32_t>(size.width),
                                static_cast<std::uint32_t>(size.height)) != 0);
}

void divide_by_alpha(std::span<std::uint8_t> rgba) {
    for (size_t i = 0; i < rgba.size(); ++i) {
        const int alpha = rgba[i | 3];
        if (i % 4 < 3) rgba[i] = static_cast<std::uint8_t>(alpha == 0 ? 0 : std::min(rgba[i] * 255 / alpha, 255));
    }
}

}  // namespace

StoredImage decode_tiff(Bytes bytes, int64_t pixel_limit) {
    const TiffFile file(bytes);
    const Extent size{file.field<std::uint32_t>(TIFFTAG_IMAGELENGTH), file.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH)};
    check_pixel_limit(size, pixel_limit);
    const int64_t tile_width = file.field<std::uint32_t>(TIFFTAG_TILEWIDTH, 1);
    // libtiff misplaces the rows of a grey tile that the right edge cuts, so tiles are read whole.
    const Extent padded{size.height, round_up(size.width, std::max<int64_t>(tile_width, 1))};
    check_pixel_limit(padded, std::max<int64_t>(2 * pixel_limit, 1 << 20));
    check_pixel_limit({file.field<std::uint32_t>(TIFFTAG_TILELENGTH), tile_width},
                      std::max<int64_t>(pixel_limit, 1 << 20));
    expect((file.field<std::uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) == 0,
           "begins with a preview, as a camera's raw file does; export the image itself");
    expect(file.field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT) == SAMPLEFORMAT_UINT,
           "has signed or floating-point samples, whose range is unknown; save them as an array");
    const std::uint32_t parts =
        TIFFIsTiled(file.get()) != 0 ? TIFFNumberOfTiles(file.get()) : TIFFNumberOfStrips(file.get());
    for (std::uint32_t i = 0; i < parts; ++i) {
        const std::uint64_t offset = TIFFGetStrileOffset(file.get(), i);
        const std::uint64_t length = TIFFGetStrileByteCount(file.get(), i);
        expect(length > 0 && offset <= bytes.size() && length <= bytes.size() - offset, "is a truncated TIFF image");
    }

    const auto colours = file.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC);
    const bool is_premultiplied = colours == PHOTOMETRIC_RGB && has_premultiplied_alpha(file);
    const bool is_cmyk = colours == PHOTOMETRIC_SEPARATED && file.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL) >= 4 &&
                         file.field<std::uint16_t>(TIFFTAG_INKSET, INKSET_CMYK) == INKSET_CMYK;
    if (is_cmyk) {  // The inks pass through as RGBA.
        const std::uint16_t black = EXTRASAMPLE_ASSOCALPHA;
        TIFFSetField(file.get(), TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_RGB);
        TIFFSetField(file.get(), TIFFTAG_EXTRASAMPLES, 1, &black);
    }

    // Left untouched, so that a damaged file takes no memory for the rows that it lacks.
    const auto count = static_cast<size_t>(padded.height * padded.width);
    const std::unique_ptr<std::uint32_t, decltype(&std::free)> pixels(
        static_cast<std::uint32_t*>(std::calloc(count, 4)), &std::free);
    if (!pixels) throw std::bad_alloc();
    read_rgba(file, padded, pixels.get());
    for (int64_t y = 1; y < size.height && padded != size; ++y)
        std::memmove(pixels.get() + y * size.width, pixels.get() + y * padded.width, 4 * size.width);
    const std::span rgba(reinterpret_cast<std::uint8_t*>(pixels.get()),
                         static_cast<size_t>(4 * size.height * size.width));
    if (is_premultiplied) divide_by_alpha(rgba);
    Image image = without_alpha(size, rgba.data());
    if (is_cmyk) cmyk_to_rgb(rgba, false, image.samples.data());
    return {std::move(image), {}, file.field<std::uint16_t>(TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT)};
}

}  // namespace muster::formats
