#pragma once

// Hugging Face's preprocessor_config.json.

#include <filesystem>
#include <optional>
#include <string_view>

#include "formats/images/recipe.hpp"

namespace muster::formats {

/// Beside the model, or one folder up: the hub keeps models in onnx/.
std::optional<std::filesystem::path> find_preprocessor_config(const std::filesystem::path& model);

/// The steps of the processor class that the config names, or else of the class for `model_type`. With neither, they
/// are just the steps that the config states. Throws ErrorCode::unsupported for a class or a step that Recipe lacks.
Recipe parse_preprocessor_config(Bytes bytes, std::string_view model_type);

/// The same with the model type from the config.json beside it, if there is one.
Recipe read_preprocessor_config(const std::filesystem::path& path);

}  // namespace muster::formats
