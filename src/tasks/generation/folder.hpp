#pragma once

// The files of an exported language model.

#include <filesystem>
#include <optional>

namespace muster::tasks {

struct ExportFiles {
    std::filesystem::path folder;  ///< with the configs
    std::filesystem::path decoder;
    std::optional<std::filesystem::path> decoder_with_past;  ///< for all steps but the first
    std::optional<std::filesystem::path> encoder;
};

/// From the folder, or from one of its decoders. Throws if there is none, or if several fit.
ExportFiles find_export(const std::filesystem::path& path);

}  // namespace muster::tasks
