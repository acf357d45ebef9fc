#pragma once

// Hugging Face's preprocessor_config.json.

#include <filesystem>
#include <optional>
#include <string_view>
#include "formats/images/recipe.hpp"
#include "formats/json.hpp"

namespace muster::formats {

/// Beside the model, or one folder up: the hub keeps models in onnx/.
std::optional<std::filesystem::path> find_preprocessor_config(const std::filesystem::path& model);

/// The steps of the processor class that the config names, or else of the class for `model_type`. With neither, they
/// are just the steps that the config states. Throws ErrorCode::unsupported for a class or a step that Recipe lacks.
Recipe parse_preprocessor_config(Bytes bytes, std::string_view model_type);

/// The same with the model type from the config.json beside it, if there is one.
Recipe read_preprocessor_config(const std::filesystem::path& path);

// The image processors of transformers 5 whose steps a Recipe can hold.

struct ProcessorClass {
    std::string_view name;         ///< before "ImageProcessor"
    std::string_view model_types;  ///< those that use it when a config names no class, between spaces
    std::string_view statistics;   ///< JSON with its mean and deviation
    std::string_view settings;     ///< JSON with what else differs from the usual; null for a key that it ignores

    /// Every key that the class heeds, with the value that it has if a config leaves it out.
    Json defaults() const;
};

/// From a name such as "CLIPImageProcessorFast" or "ViTFeatureExtractor". Null if it is none of these.
const ProcessorClass* find_processor_class(std::string_view name);

/// From a model type such as "resnet". Null if it has none of these.
const ProcessorClass* processor_class_for(std::string_view model_type);

}  // namespace muster::formats
