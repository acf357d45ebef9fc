#include "formats/images/preprocessor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/elements.hpp"
#include "formats/images/preprocessor_config.hpp"

namespace muster::formats {
namespace {

using Fit = Recipe::Fit;

Recipe imagenet_recipe(const ImageInput& input) {
    const int64_t side = input.height.value_or(input.width.value_or(224));
    const Extent crop = input.size_or({side, side});
    const auto with_margin = [](int64_t length) { return (length * 256 + 112) / 224; };
    return {.fit = Fit::cover,
            .size = {with_margin(crop.height), with_margin(crop.width)},
            .crop = crop,
            .crop_rounds_to_even = true,
            .mean = {0.485, 0.456, 0.406},
            .deviation = {0.229, 0.224, 0.225}};
}

Recipe find_recipe(std::string_view name, const ImageInput& input) {
    if (name == "imagenet") return imagenet_recipe(input);
    if (name == "unit")
        return {.fit = input.height || input.width ? Fit::stretch : Fit::keep, .size = input.size_or({})};

    std::error_code ignored;
    require(name.ends_with(".json") || std::filesystem::exists(name, ignored),
            "preprocess must be imagenet, unit or a preprocessor_config.json, not '{}'", name);
    return read_preprocessor_config(name);
}

/// As DETR's processor resizes, down to its rounding.
Extent limited_size(int64_t shorter_side, int64_t longest_side, Extent from) {
    const auto shorter = static_cast<double>(std::min(from.height, from.width));
    const auto longer = static_cast<double>(std::max(from.height, from.width));
    const auto limit = static_cast<double>(longest_side);
    auto exact = static_cast<double>(shorter_side);
    if (longer / shorter * exact > limit) exact = limit * shorter / longer;
    const double rounded = std::nearbyint(exact);
    if (rounded == shorter) return from;
    const auto narrow = static_cast<int64_t>(std::max(rounded, 1.0));
    const auto wide = static_cast<int64_t>(std::max(exact * longer / shorter, 1.0));
    return from.width < from.height ? Extent{wide, narrow} : Extent{narrow, wide};
}

/// Lengths are rounded down, as in torchvision and Hugging Face's processors.
Extent resized_size(const Recipe& recipe, Extent from) {
    if (recipe.fit == Fit::keep) return from;
    Extent to = recipe.size;
    if (recipe.fit == Fit::stretch)
        return {to.height > 0 ? to.height : from.height, to.width > 0 ? to.width : from.width};
    if (recipe.longest_side) return limited_size(to.height, *recipe.longest_side, from);

    if (to.height * from.width >= to.width * from.height) {
        to.width = to.height * from.width / from.height;
    } else {
        to.height = to.width * from.height / from.width;
    }
    return to;
}

Window centre_window(const Recipe& recipe, Extent size) {
    const Extent crop = recipe.crop.value_or(size);
    const auto half = [&](int64_t margin) {
        const int64_t down = margin >> 1;
        return recipe.crop_rounds_to_even && margin % 2 != 0 && down % 2 != 0 ? down + 1 : down;
    };
    return {half(size.height - crop.height), half(size.width - crop.width), crop};
}

template <class T>
void write_elements(const Image& image, const Recipe& recipe, const ImageInput& input, T* elements) {
    const int64_t pixels = image.size.height * image.size.width;
    const bool interleaved = input.channel_axis == ChannelAxis::last;
    const int64_t pixel_step = interleaved ? input.channels : 1;
    for (int channel = 0; channel < input.channels; ++channel) {
        const int colour = recipe.bgr ? 2 - channel : channel;
        std::array<T, 256> values{};
        for (int sample = 0; sample < 256; ++sample) {
            values[sample] = convert<T>((sample * recipe.scale - recipe.mean[colour]) / recipe.deviation[colour]);
        }
        const std::uint8_t* source = image.samples.data() + (image.channels == 1 ? 0 : colour);
        T* target = elements + (interleaved ? channel : channel * pixels);
        for (int64_t i = 0; i < pixels; ++i) target[i * pixel_step] = values[source[i * image.channels]];
    }
}

std::string in_words(Extent size) {
    if (size.width == 0) return fmt::format("a height of {}", size.height);
    if (size.height == 0) return fmt::format("a width of {}", size.width);
    return fmt::format("{}x{}", size.width, size.height);
}

}  // namespace

bool may_be_for_imagenet(const ImageInput& input) {
    constexpr int64_t least_side = 64;  // Tiny ImageNet's; CIFAR and the like have 32, and are not cropped
    const int64_t side = input.height.value_or(input.width.value_or(least_side));
    return input.channels == 3 && side >= least_side && input.width.value_or(side) == side;
}

Preprocessor::Preprocessor(std::string_view name, const ImageInput& input)
    : Preprocessor(name, find_recipe(name, input), input) {}

Preprocessor::Preprocessor(std::string_view name, const Recipe& recipe, const ImageInput& input)
    : name_(name), input_(input), recipe_(recipe) {
    if (input.dtype == DType::u8) {  // a model that takes bytes scales them itself
        recipe_.scale = 1;
        recipe_.mean.fill(0);
        recipe_.deviation.fill(1);
    }
    if (input.channels == 1) {
        for (auto* values : {&recipe_.mean, &recipe_.deviation}) {
            values->fill(std::accumulate(values->begin(), values->end(), 0.0) / 3);
        }
    }
}

Array Preprocessor::apply(Image image) const {
    const Extent size = resized_size(recipe_, image.size);
    const Window window = centre_window(recipe_, size);
    const Extent wanted = input_.size_or(window.size);
    require(window.size == wanted, "becomes {} by '{}', but the model takes {}", in_words(window.size), name_,
            in_words(wanted));
    expect(wanted.height <= max_pixels / wanted.width, "would be resized to {}; the limit is {} pixels",
           in_words(wanted), max_pixels);

    if (input_.channels == 1) image = to_grey(std::move(image));
    if (size != image.size || window.size != size) image = resize(image, size, recipe_.filter, window);

    Array array{input_.dtype, input_.shape_for(image.size)};
    array.bytes.resize(static_cast<size_t>(array.shape.numel()) * size_of(array.dtype));
    visit_dtype(array.dtype, [&]<class T>(T) {
        if constexpr (std::is_floating_point_v<T> || is_half<T> || std::is_same_v<T, std::uint8_t>) {
            write_elements(image, recipe_, input_, reinterpret_cast<T*>(array.bytes.data()));
        }
    });
    return array;
}

std::string Preprocessor::description() const {
    std::vector<std::string> steps = {input_.channels == 1 ? "grey" : recipe_.bgr ? "BGR" : "RGB"};
    if (recipe_.fit != Fit::keep) {
        const Extent size = recipe_.size;
        std::string target = (recipe_.fit == Fit::cover ? "to cover " : "to ") + in_words(size);
        if (recipe_.fit == Fit::cover && size.height == size.width) {
            target = fmt::format("the shorter side to {}", size.height);
        }
        if (recipe_.longest_side) target += fmt::format(" but no side beyond {}", *recipe_.longest_side);
        steps.push_back(fmt::format("resize {} ({})", target, name_of(recipe_.filter)));
    }
    if (recipe_.crop) steps.push_back("crop the centre " + in_words(*recipe_.crop));
    steps.push_back(fmt::format("{} 0..{:.4g}", recipe_.scale == 1 ? "keep" : "scale to", 255 * recipe_.scale));
    if (recipe_.mean != Recipe{}.mean || recipe_.deviation != Recipe{}.deviation) {
        const auto count = static_cast<size_t>(input_.channels);
        steps.push_back(fmt::format("normalise by mean {:.4g} and deviation {:.4g}",
                                    fmt::join(std::span(recipe_.mean).first(count), "/"),
                                    fmt::join(std::span(recipe_.deviation).first(count), "/")));
    }
    return fmt::format("{}: {}", name_, fmt::join(steps, ", "));
}

}  // namespace muster::formats
