#pragma once

// From the folders and lists on a command line to the files they stand for.

#include <filesystem>
#include <string>
#include <vector>

namespace muster::cli {

/// As text, which takes a fifth of the memory: there may be millions.
using Paths = std::vector<std::string>;

/// The images that a path stands for: itself, those in it by name if it is a folder, or none if it is another kind
/// of file. Notes what a folder holds besides. Throws for a missing path or a folder without images.
Paths images_at(const std::filesystem::path& path, std::vector<std::string>& notes);

/// The paths in a text file, one a line; "-" reads stdin. Throws, naming the line, if one does not exist.
Paths read_file_list(const std::filesystem::path& list);

}  // namespace muster::cli
