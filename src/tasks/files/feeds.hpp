#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/stored_array.hpp"
#include "muster/files.hpp"
#include "muster/image.hpp"

namespace muster::tasks {

/// As text, which takes a fifth of the memory: there may be millions.
using Paths = std::vector<std::string>;

/// The data for each input of a model.
struct Feeds {
    formats::StoredArrays arrays;          ///< in files, of which only the headers have been read
    NamedTensors tensors;                  ///< single images, and empty ones under the names of pruned inputs
    std::optional<ValueInfo> image_input;  ///< takes `images`, which are read batch by batch
    Paths images;
    Paths tensor_files;
    bool overrides = false;  ///< an initializer, so that nothing proven of the model holds
    std::vector<std::string> notes;
};

/// An option as messages name it.
std::string spelled(const FileOptions& options, std::string option);

/// The images that a path stands for: itself, those below it by path if it is a folder, or none if it is another kind
/// of file. Notes what a folder holds besides. Throws for a missing path or a folder without images.
Paths images_at(const std::filesystem::path& path, std::vector<std::string>& notes);

/// Preprocesses as the options say, or else as the model does by default.
ImageLoader image_loader(const Model& model, const ValueInfo& input, const FileOptions& options);

/// Matches the files with the model's inputs. Throws unless each input is fed exactly once.
Feeds gather_feeds(const Model& model, const FileOptions& options);

}  // namespace muster::tasks
