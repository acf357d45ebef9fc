#include "formats/images/preprocessor_config.hpp"

#include <algorithm>
#include <cmath>

#include "formats/parsing.hpp"

namespace muster::formats {
namespace {

constexpr int64_t max_side = 1 << 14;  // a square of max_pixels

/// Null for a key that is absent, which is also how these files say "not set".
const Json& setting(const Json& object, const char* key) {
    static const Json unset;
    return object.contains(key) ? object[key] : unset;
}

bool flag(const Json& config, const char* key) {
    const Json& value = setting(config, key);
    expect(value.is_null() || value.is_boolean(), "has a {} that is neither true nor false", key);
    return value == true;
}

double number(const Json& value, const char* key) {
    expect(value.is_number(), "needs a number for {}, not {:.40}", key, value.dump());
    return value.get<double>();
}

int64_t side(const Json& value, const char* key) {
    const double length = number(value, key);
    expect(length >= 1 && length <= max_side, "has {} in {}, which must be 1 to {}", length, key, max_side);
    return static_cast<int64_t>(length);
}

/// From 224, [224, 224] or {"height": 224, "width": 224}.
Extent extent(const Json& value, const char* key) {
    if (value.is_object()) return {side(setting(value, "height"), key), side(setting(value, "width"), key)};
    if (value.is_array() && value.size() == 2) return {side(value[0], key), side(value[1], key)};
    return {side(value, key), side(value, key)};
}

std::array<double, 3> per_channel(const Json& config, const char* key) {
    const Json& value = setting(config, key);
    if (value.is_array() && value.size() == 3) {
        return {number(value[0], key), number(value[1], key), number(value[2], key)};
    }
    const double all = number(value.is_array() && value.size() == 1 ? value[0] : value, key);
    return {all, all, all};
}

std::string text_at(const Json& object, const char* key) {
    const Json& value = setting(object, key);
    return value.is_string() ? value.get<std::string>() : "";
}

[[noreturn]] void refuse_step(std::string_view what) {
    fail(ErrorCode::unsupported, "{:.200}, which is not supported; preprocess the images into a .npy file", what);
}

/// Null if neither the config nor the model's type names one.
const ProcessorClass* class_of(const Json& config, std::string_view model_type) {
    std::string name = text_at(config, "image_processor_type");
    if (name.empty()) name = text_at(config, "feature_extractor_type");
    if (name.empty() && model_type.empty()) return nullptr;
    const ProcessorClass* found = name.empty() ? processor_class_for(model_type) : find_processor_class(name);
    if (found != nullptr) return found;
    refuse_step(name.empty() ? fmt::format("is for the processor of the model type '{}'", model_type)
                             : "is for " + name);
}

/// The keys that the class heeds. As in transformers, null turns a step off.
Json settings_of(const ProcessorClass& processor, const Json& config) {
    Json settings = processor.defaults();
    for (const auto& [key, value] : settings.items()) {
        const auto given = config.find(key);
        if (given != config.end() && (!given->is_null() || value.is_boolean())) value = *given;
    }
    return settings;
}

/// Without a class, a step is taken if the config has its numbers.
Json stated_settings(const Json& config) {
    const auto has = [&](const char* key) { return !setting(config, key).is_null(); };
    expect(has("size") || has("image_mean") || has("do_resize") || has("do_rescale") || has("do_normalize"),
           "is no preprocessor_config.json: it has neither size nor image_mean");
    Json settings = {
        {"do_resize", has("size")},           {"default_to_square", true}, {"resample", Filter::bilinear},
        {"do_center_crop", has("crop_size")}, {"do_rescale", true},        {"rescale_factor", Recipe{}.scale},
        {"do_normalize", has("image_mean")}};
    for (const auto& [key, value] : config.items()) {
        if (!value.is_null()) settings[key] = value;
    }
    return settings;
}

void refuse_other_steps(const Json& config, const ProcessorClass* processor) {
    const auto refuse_any = [&](std::initializer_list<const char*> keys) {
        for (const char* key : keys) {
            const Json& value = setting(config, key);
            if (!value.is_null() && value != false && value != 1) refuse_step(fmt::format("sets {}", key));
        }
    };
    refuse_any({"pad_size", "use_square_size"});
    if (processor == nullptr || processor->name == "DPT")
        refuse_any({"size_divisor", "ensure_multiple_of", "keep_aspect_ratio"});
    // The known classes pad only to the largest image of a batch, and here all of a batch have one size.
    if (processor != nullptr) return;
    refuse_any(
        {"do_pad", "do_thumbnail", "do_align_long_axis", "do_image_splitting", "do_color_quantize", "max_pixels"});
}

void read_size(const Json& settings, Recipe& recipe) {
    const Json& size = setting(settings, "size");
    if (size.contains("max_height")) refuse_step("sets max_height");
    // In older files the size is one number, and the class decides what it means.
    const bool is_bare_edge =
        size.is_number() && (!flag(settings, "default_to_square") || settings.contains("max_size"));
    const Json& shorter = is_bare_edge ? size : setting(size, "shortest_edge");
    const Json& longer = is_bare_edge ? setting(settings, "max_size") : setting(size, "longest_edge");
    recipe.fit = shorter.is_null() ? Recipe::Fit::stretch : Recipe::Fit::cover;
    recipe.size = extent(shorter.is_null() ? size : shorter, "size");
    if (!shorter.is_null() && !longer.is_null()) recipe.longest_side = side(longer, "size");
}

/// Some classes mean the size after cropping, and resize to more.
void add_crop_margin(const Json& settings, std::string_view processor, Recipe& recipe) {
    const Json& kept = setting(settings, "crop_pct");
    if (kept.is_null() && processor != "Levit") return;
    const auto widened = [&](int64_t length) {
        const auto exact = static_cast<double>(length);
        return side(kept.is_null() ? 256.0 / 224 * exact : exact / number(kept, "crop_pct"), "size / crop_pct");
    };
    const Extent size = recipe.size;
    recipe.longest_side.reset();
    if (processor == "PoolFormer") {
        if (size.height == size.width) recipe.fit = Recipe::Fit::cover;
    } else if (recipe.fit == Recipe::Fit::stretch) {
        return;
    } else if (processor != "Levit") {
        if (processor == "ConvNext" && recipe.crop) refuse_step("crops twice, by crop_pct and do_center_crop");
        if (size.height >= 384 && !recipe.crop) {  // ConvNeXt stops cropping at this size
            recipe.fit = Recipe::Fit::stretch;
            return;
        }
        recipe.crop = recipe.crop.value_or(size);
    }
    recipe.size = {widened(size.height), widened(size.width)};
}

void read_normalizing(const Json& settings, Recipe& recipe) {
    const bool rescales = flag(settings, "do_rescale");
    recipe.scale = rescales ? number(settings["rescale_factor"], "rescale_factor") : 1;
    if (flag(settings, "do_normalize")) {
        recipe.mean = per_channel(settings, "image_mean");
        recipe.deviation = per_channel(settings, "image_std");
    }
    // EfficientNet may shift the samples to -1..1, and divide by the deviation once more.
    for (size_t channel = 0; channel < recipe.mean.size(); ++channel) {
        if (rescales && flag(settings, "rescale_offset")) recipe.mean[channel] += 1;
        if (flag(settings, "include_top")) recipe.deviation[channel] *= per_channel(settings, "image_std")[channel];
    }
    expect(std::ranges::count(recipe.deviation, 0.0) == 0, "has a zero in image_std");
}

Json json_in(Bytes bytes) { return parse_json(decode_text(bytes)); }

}  // namespace

Recipe parse_preprocessor_config(Bytes bytes, std::string_view model_type) {
    const Json root = json_in(bytes);
    const Json& config = root.contains("image_processor") ? root["image_processor"] : root;  // in processor_config.json
    expect(config.is_object(), "is no preprocessor_config.json: it holds no JSON object");
    const ProcessorClass* processor = class_of(config, model_type);
    refuse_other_steps(config, processor);
    const Json settings = processor != nullptr ? settings_of(*processor, config) : stated_settings(config);
    const std::string_view name = processor != nullptr ? processor->name : "";

    Recipe recipe;
    if (flag(settings, "do_center_crop")) recipe.crop = extent(setting(settings, "crop_size"), "crop_size");
    if (flag(settings, "do_resize")) {
        read_size(settings, recipe);
        add_crop_margin(settings, name, recipe);
    }
    const double filter = number(settings["resample"], "resample");
    expect(filter >= 0 && filter <= 5, "has the resample {}, which must be 0 to 5", filter);
    recipe.filter = static_cast<Filter>(static_cast<int>(filter));
    // It resizes floats. Other filters overshoot, which bytes cannot hold.
    if (name == "DINOv3ViT" && recipe.filter != Filter::bilinear) refuse_step("sets resample for DINOv3ViT");
    read_normalizing(settings, recipe);
    recipe.bgr = flag(settings, "do_flip_channel_order") || flag(settings, "do_flip_channels");
    return recipe;
}

std::optional<std::filesystem::path> find_preprocessor_config(const std::filesystem::path& model) {
    for (const char* folder : {".", ".."}) {
        // transformers 5 saves the config of a model that also takes text under the second name.
        for (const char* name : {"preprocessor_config.json", "processor_config.json"}) {
            const std::filesystem::path path = model.parent_path() / folder / name;
            std::error_code ignored;
            if (!std::filesystem::exists(std::filesystem::symlink_status(path, ignored))) continue;
            // The short spelling leads elsewhere if the model's folder is a link.
            return std::filesystem::equivalent(path, path.lexically_normal(), ignored) ? path.lexically_normal() : path;
        }
    }
    return std::nullopt;
}

Recipe read_preprocessor_config(const std::filesystem::path& path) {
    // Only a file under the hub's name belongs to the config.json beside it.
    const std::filesystem::path model_config = path.parent_path() / "config.json";
    std::error_code ignored;
    const bool has_model_config =
        path.filename() == "preprocessor_config.json" && std::filesystem::exists(model_config, ignored);
    const std::string model_type = has_model_config ? text_at(parse_file(model_config, json_in), "model_type") : "";
    return parse_file(path, [&](Bytes bytes) { return parse_preprocessor_config(bytes, model_type); });
}

}  // namespace muster::formats
