#pragma once

#include <string>
#include <string_view>

#include "formats/array.hpp"
#include "formats/images/image_input.hpp"
#include "formats/images/recipe.hpp"

namespace muster::formats {

/// Whether the input could be that of a network trained on ImageNet's square colour crops.
bool may_be_for_imagenet(const ImageInput& input);

/// A recipe, fitted to the input that the images are for.
class Preprocessor {
public:
    /// `name` is "imagenet", "unit" or the path of a preprocessor_config.json.
    Preprocessor(std::string_view name, const ImageInput& input);
    Preprocessor(std::string_view name, const Recipe& recipe, const ImageInput& input);

    const ImageInput& input() const { return input_; }

    Array apply(Image image) const;

    /// The name and the steps, in words.
    std::string description() const;

private:
    std::string name_;
    ImageInput input_;
    Recipe recipe_;
};

}  // namespace muster::formats
