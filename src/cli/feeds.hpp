#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/commands.hpp"
#include "cli/file_lists.hpp"
#include "formats/stored_array.hpp"
#include "muster/image.hpp"

namespace muster::cli {

/// The data for each input of a model.
struct Feeds {
    formats::StoredArrays arrays;          ///< in files, of which only the headers have been read
    NamedTensors tensors;                  ///< single images, and empty ones under the names of pruned inputs
    std::optional<ValueInfo> image_input;  ///< takes `images`, which are read batch by batch
    Paths images;
    Paths tensor_files;
    std::vector<std::string> notes;
};

/// Preprocesses as the options say, or else as the model does by default.
ImageLoader image_loader(const ValueInfo& input, const RunOptions& options);

/// Matches the files on the command line with the model's inputs. Throws unless each input is fed exactly once.
Feeds gather_feeds(const std::vector<ValueInfo>& inputs, const RunOptions& options);

}  // namespace muster::cli
