#pragma once

// JPEG, PNG, WebP, TIFF, GIF and BMP images as model input. This header belongs to a library of its own, muster::image,
// so that programs without images need no image libraries.
//
// `preprocess` is one of:
//   "imagenet"  resize the shorter side to 256, crop the centre 224, scale to 0..1 and normalise, as torchvision does
//   "unit"      only scale to 0..1
//   the path of a Hugging Face preprocessor_config.json

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "muster/export.h"
#include "muster/tensor.hpp"
#include "muster/value_info.hpp"

namespace muster {

/// An image, turned upright and preprocessed, as a float32 host tensor [3, height, width] in RGB order.
/// Throws ErrorCode::invalid_file if it is damaged or no image.
MUSTER_API Tensor load_image(const std::filesystem::path& path, std::string_view preprocess = "imagenet");
MUSTER_API Tensor load_image(std::span<const std::byte> bytes, std::string_view preprocess = "imagenet");

/// The same for uint8 pixels: [height, width] of grey, or [height, width, channels] of grey, RGB or RGBA.
MUSTER_API Tensor load_image(const Tensor& pixels, std::string_view preprocess = "imagenet");

/// The `preprocess` for an input of the model in this file: the preprocessor_config.json beside it or one folder up, or
/// else "imagenet". Throws ErrorCode::invalid_argument if there is no config and ImageNet's steps cannot be meant,
/// because the input is grey, or of a fixed size that is tiny or no square.
MUSTER_API std::string default_preprocess(const ValueInfo& input, const std::filesystem::path& model = {});

/// Loads images as one input of a model wants them: grey or RGB, channels first or last, of its size and type.
class MUSTER_API ImageLoader {
public:
    /// Throws ErrorCode::invalid_argument if the input cannot take images.
    explicit ImageLoader(const ValueInfo& input, std::string_view preprocess);
    explicit ImageLoader(const ValueInfo& input) : ImageLoader(input, default_preprocess(input)) {}

    /// A batch of one image, or just the image if the input has no batch axis. Throws as load_image does.
    Tensor load(const std::filesystem::path& path) const;
    Tensor load(std::span<const std::byte> bytes) const;

    /// How many images the input takes at a time, if the model fixes that. It is 1 without a batch axis.
    std::optional<std::int64_t> batch_size() const;

    /// The steps in words, such as "unit: grey, resize to 8x8 (bilinear), scale to 0..1".
    std::string description() const;

private:
    struct State;
    std::shared_ptr<const State> state_;
};

}  // namespace muster
