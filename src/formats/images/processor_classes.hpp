#pragma once

// The image processors of transformers 5 whose steps a Recipe can hold.

#include <string_view>

#include "formats/json.hpp"

namespace muster::formats {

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
