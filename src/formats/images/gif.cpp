#include <gif_lib.h>

#include <array>
#include <cstring>
#include <memory>

#include "formats/images/decoders.hpp"

namespace muster::formats {
namespace {

int read_gif_bytes(GifFileType* gif, GifByteType* target, int wanted) {
    Bytes& rest = *static_cast<Bytes*>(gif->UserData);
    const size_t count = std::min(static_cast<size_t>(wanted), rest.size());
    std::memcpy(target, rest.data(), count);
    rest = rest.subspan(count);
    return static_cast<int>(count);
}

void check_gif(bool succeeded) { expect(succeeded, "is a truncated or damaged GIF image"); }

/// Reads up to the first frame's pixels. Returns the index of the colour that the canvas has around the frame.
GifPixelType find_first_frame(GifFileType* gif) {
    GraphicsControlBlock control{.TransparentColor = NO_TRANSPARENT_COLOR};
    GifRecordType record = UNDEFINED_RECORD_TYPE;
    while (DGifGetRecordType(gif, &record) == GIF_OK && record == EXTENSION_RECORD_TYPE) {
        int code = 0;
        GifByteType* block = nullptr;  // its length, and then its bytes
        check_gif(DGifGetExtension(gif, &code, &block) == GIF_OK);
        if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr) DGifExtensionToGCB(block[0], block + 1, &control);
        while (block != nullptr) check_gif(DGifGetExtensionNext(gif, &block) == GIF_OK);
    }
    check_gif(record == IMAGE_DESC_RECORD_TYPE && DGifGetImageHeader(gif) == GIF_OK);
    return static_cast<GifPixelType>(std::max(control.TransparentColor, 0));
}

/// Without a table the indices are shades of grey; those past its end are black.
std::array<GifColorType, 256> palette_of(const GifFileType& gif) {
    std::array<GifColorType, 256> palette{};
    if (const ColorMapObject* table = gif.Image.ColorMap != nullptr ? gif.Image.ColorMap : gif.SColorMap) {
        std::copy_n(table->Colors, table->ColorCount, palette.begin());
    } else {
        for (int shade = 0; shade < 256; ++shade) std::memset(&palette[shade], shade, sizeof(GifColorType));
    }
    return palette;
}

/// In the order in which they are stored.
std::vector<int> rows_of(const GifImageDesc& frame) {
    using Passes = std::vector<std::pair<int, int>>;
    std::vector<int> rows;
    for (const auto& [first, step] : frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
        for (int y = first; y < frame.Height; y += step) rows.push_back(frame.Top + y);
    }
    return rows;
}

}  // namespace

StoredImage decode_gif(Bytes bytes, int64_t pixel_limit) {
    int error = 0;
    const auto close = [](GifFileType* open) { DGifCloseFile(open, nullptr); };
    const std::unique_ptr<GifFileType, decltype(close)> gif(DGifOpen(&bytes, read_gif_bytes, &error));
    check_gif(gif != nullptr);
    const GifPixelType background = find_first_frame(gif.get());
    const GifImageDesc& frame = gif->Image;
    check_gif(frame.Width > 0 && frame.Height > 0);
    const Extent size{std::max(gif->SHeight, frame.Top + frame.Height),
                      std::max(gif->SWidth, frame.Left + frame.Width)};
    check_pixel_limit(size, pixel_limit);

    // The canvas is made only once the file has shown that it holds the frame.
    const std::vector<int> rows = rows_of(frame);
    std::vector<GifPixelType> indices;
    for (size_t row = 0; row < rows.size(); ++row) {
        indices.resize(indices.size() + frame.Width);
        check_gif(DGifGetLine(gif.get(), &indices[row * frame.Width], frame.Width) == GIF_OK);
    }

    const std::array palette = palette_of(*gif);
    Image image = Image::black(size, 3);
    for (size_t at = 0; at < image.samples.size(); at += 3) std::memcpy(&image.samples[at], &palette[background], 3);
    const GifPixelType* index = indices.data();
    for (const int y : rows) {
        for (int64_t x = frame.Left; x < frame.Left + frame.Width; ++x)
            std::memcpy(image.row(y) + 3 * x, &palette[*index++], 3);
    }
    return {std::move(image)};
}

}  // namespace muster::formats
