// Images with their EXIF blocks, resized, cropped and fitted to an input. A file's last bytes, which the
// decoders ignore, choose the recipe.

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "formats/images/preprocessor.hpp"
#include "fuzz/support.hpp"

namespace muster::fuzz {
namespace {

using formats::Recipe;

/// A small file can truly hold an image of the largest size, which takes seconds to decode.
constexpr int64_t most_pixels = 1 << 18;

using Choices = std::array<std::uint8_t, 8>;

/// Otherwise libpng would refuse nearly every mutation.
void mend_png_checksums(std::vector<std::uint8_t>& file) {
    constexpr size_t signature = 8;
    constexpr size_t frame = 12;  // a chunk's length, type and checksum
    if (file.empty() || file[0] != 0x89) return;
    for (size_t at = signature; at + frame <= file.size();) {
        std::uint32_t length = 0;
        std::memcpy(&length, &file[at], sizeof length);
        length = __builtin_bswap32(length);
        if (length > file.size() - at - frame) return;
        const std::uint32_t sum = __builtin_bswap32(::crc32(0, &file[at + 4], length + 4));
        std::memcpy(&file[at + 8 + length], &sum, sizeof sum);
        at += frame + length;
    }
}

Recipe recipe_for(const Choices& choices) {
    Recipe recipe{.fit = static_cast<Recipe::Fit>(choices[0] % 3),
                  .size = {1 + choices[1] % 48, 1 + choices[2] % 48},
                  .filter = static_cast<formats::Filter>(choices[3] % 6),
                  .crop_rounds_to_even = (choices[0] & 0x10) != 0,
                  .bgr = (choices[0] & 0x20) != 0};
    if ((choices[0] & 0x40) != 0) recipe.crop = {1 + choices[4] % 48, 1 + choices[5] % 48};
    if (!recipe.crop || (choices[0] & 0x80) != 0) recipe.longest_side = 1 + choices[6];
    return recipe;
}

formats::ImageInput input_for(std::uint8_t choice) {
    constexpr std::array dtypes{DType::f32, DType::f16, DType::f64, DType::u8};
    return {.dtype = dtypes[choice % 4],
            .channels = (choice & 4) != 0 ? 1 : 3,
            .channel_axis = (choice & 8) != 0 ? formats::ChannelAxis::last : formats::ChannelAxis::first};
}

void load_image(std::vector<std::uint8_t> file) {
    Choices choices{};
    std::copy_n(file.rbegin(), std::min(choices.size(), file.size()), choices.begin());
    mend_png_checksums(file);

    formats::Image image = formats::decode_image(std::as_bytes(std::span(file)), most_pixels);
    check(std::ssize(image.samples) == image.size.height * image.row_length(), "an image has all its samples");
    formats::Preprocessor("fuzz", recipe_for(choices), input_for(choices[7])).apply(std::move(image));
}

}  // namespace
}  // namespace muster::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace muster::fuzz;
    accepts([&] { load_image({data, data + size}); });
    return 0;
}
