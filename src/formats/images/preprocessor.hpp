#pragma once

#include <string>
#include <string_view>

#include "formats/array.hpp"
#include "formats/images/picture_input.hpp"
#include "formats/images/recipe.hpp"

namespace muster::formats {

/// Whether the input could be that of a network trained on ImageNet's square colour crops.
bool may_be_for_imagenet(const PictureInput& input);

/// A recipe, fitted to the input that the pictures are for.
class Preprocessor {
public:
    /// `name` is "imagenet", "unit" or the path of a preprocessor_config.json.
    Preprocessor(std::string_view name, const PictureInput& input);
    Preprocessor(std::string_view name, const Recipe& recipe, const PictureInput& input);

    const PictureInput& input() const { return input_; }

    Array apply(Picture picture) const;

    /// The name and the steps, in words.
    std::string description() const;

private:
    std::string name_;
    PictureInput input_;
    Recipe recipe_;
};

}  // namespace muster::formats
