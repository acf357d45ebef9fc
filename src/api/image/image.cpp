#include "muster/image.hpp"

#include "base/error.hpp"
#include "formats/array.hpp"
#include "formats/images/preprocessor.hpp"
#include "formats/images/preprocessor_config.hpp"

namespace muster {
namespace {

Tensor load_with(const formats::Preprocessor& preprocessor, const std::filesystem::path& path) try {
    return adopt(formats::parse_file(
        path, [&](formats::Bytes bytes) { return preprocessor.apply(formats::decode_image(bytes)); }));
} catch (const std::bad_alloc&) {
    fail_out_of_memory("load_image");
}

Tensor load_with(const formats::Preprocessor& preprocessor, std::span<const std::byte> bytes) try {
    return adopt(formats::about("the data", [&] { return preprocessor.apply(formats::decode_image(bytes)); }));
} catch (const std::bad_alloc&) {
    fail_out_of_memory("load_image");
}

formats::Image image_of(const Tensor& pixels) {
    const Shape& shape = pixels.shape();
    const int64_t channels = shape.rank() == 3 ? shape[2] : 1;
    require(pixels.dtype() == DType::u8 && (shape.rank() == 2 || shape.rank() == 3) && channels != 2 && channels <= 4 &&
                shape.numel() > 0,
            "an image's pixels must be uint8[height, width] or uint8[height, width, 1, 3 or 4 channels], not {}{}",
            pixels.dtype(), shape);
    const formats::Extent size{shape[0], shape[1]};
    require(size.height * size.width <= formats::max_pixels, "the image has {}x{} pixels; the limit is {} in all",
            size.width, size.height, formats::max_pixels);
    const Tensor rows = pixels.to("cpu").contiguous();
    const auto* samples = static_cast<const std::uint8_t*>(rows.data());
    if (channels == 4) return formats::without_alpha(size, samples);
    return {size, static_cast<int>(channels), {samples, samples + shape.numel()}};
}

}  // namespace

Tensor load_image(const Tensor& pixels, std::string_view preprocess) try {
    return adopt(formats::Preprocessor(preprocess, {}).apply(image_of(pixels)));
} catch (const std::bad_alloc&) {
    fail_out_of_memory("load_image");
}

Tensor load_image(const std::filesystem::path& path, std::string_view preprocess) {
    return load_with({preprocess, {}}, path);
}

Tensor load_image(std::span<const std::byte> bytes, std::string_view preprocess) {
    return load_with({preprocess, {}}, bytes);
}

std::string default_preprocess(const ValueInfo& input, const std::filesystem::path& model) {
    const formats::ImageInput images = formats::ImageInput::of(input);
    if (const auto config = model.empty() ? std::nullopt : formats::find_preprocessor_config(model)) return *config;
    require(formats::may_be_for_imagenet(images),
            "input '{}' is {}, for which ImageNet's preprocessing cannot be meant; set preprocess (the command's "
            "--preprocess) to unit, imagenet or a preprocessor_config.json",
            input.name, describe(input));
    return "imagenet";
}

struct ImageLoader::State {
    formats::Preprocessor preprocessor;
};

ImageLoader::ImageLoader(const ValueInfo& input, std::string_view preprocess) try
    : state_(std::make_shared<State>(State{{preprocess, formats::ImageInput::of(input)}})) {
} catch (const std::bad_alloc&) {
    fail_out_of_memory("ImageLoader");
}

Tensor ImageLoader::load(const std::filesystem::path& path) const { return load_with(state_->preprocessor, path); }

Tensor ImageLoader::load(std::span<const std::byte> bytes) const { return load_with(state_->preprocessor, bytes); }

std::optional<std::int64_t> ImageLoader::batch_size() const { return state_->preprocessor.input().batch_size; }

std::string ImageLoader::description() const { return state_->preprocessor.description(); }

}  // namespace muster
