#pragma once

// How many rows go to the model at a time. What the user should know of the choice is added to `notes`.

#include <optional>
#include <string>
#include <vector>

#include "cli/feeds.hpp"

namespace muster::cli {

struct TensorCut {
    std::vector<std::string> inputs;  ///< those of the feeds' arrays that are cut; with none, the model runs once
    int64_t rows = 0;
    int64_t batch_size = 0;
    std::string why_whole;  ///< if it runs once although it is large
};

/// Tensors are cut where that is proven not to change the results, or where `asked` overrides a lack of proof.
TensorCut cut_tensors(const Model& model, const Feeds& feeds, std::optional<int> asked,
                      std::vector<std::string>& notes);

struct PictureBatch {
    int64_t size = 1;
    bool is_filled_up = false;  ///< the model takes no other number
};

/// For pictures like this one. `fixed` is the batch size that their input has.
PictureBatch batch_pictures(const Model& model, const Feeds& feeds, const Tensor& picture, std::optional<int64_t> fixed,
                            std::optional<int> asked, std::vector<std::string>& notes);

}  // namespace muster::cli
