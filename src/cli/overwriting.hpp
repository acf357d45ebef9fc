#pragma once

// An option that names a file to write may have been given an input by mistake, as in "--svg model.onnx".

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace muster::cli {

/// Throws if `option` would write to one of the `used` paths, which need not exist yet.
void refuse_to_overwrite(std::string_view option, const std::filesystem::path& path,
                         const std::vector<std::string>& used);

/// A kind of text file that the command writes.
struct ReportKind {
    std::string_view name;
    std::string_view extension;
    std::string_view signature;  ///< how those that Muster writes begin
};

/// Throws if the path holds something that is plainly of another kind.
void refuse_to_overwrite_other(std::string_view option, const std::filesystem::path& path, const ReportKind& kind);

}  // namespace muster::cli
