#pragma once

// How many rows go to the model at a time. What the user should know of the choice is added to `notes`.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tasks/files/feeds.hpp"

namespace muster::tasks {

struct TensorCut {
    std::vector<std::string> inputs;  ///< those of the feeds' arrays that are cut; with none, the model runs once
    int64_t rows = 0;
    int64_t batch_size = 0;
    std::string why_whole;  ///< if it runs once although it is large
};

/// Tensors are cut where that is proven not to change the results, or where a batch size that is asked for overrides a
/// lack of proof.
TensorCut cut_tensors(const Model& model, const Feeds& feeds, const FileOptions& options,
                      std::vector<std::string>& notes);

/// Whether the tensors are a batch of independent rows that have axes of their own. An output of one axis then has a
/// number for each row.
bool has_rows_of_features(const Model& model, const Feeds& feeds);

/// How images of one shape run. An image shares a run only where that is proven to give what it would get alone.
class ImageBatching {
public:
    /// `fixed` is the batch size that the images' input has. The feeds must outlive this.
    ImageBatching(Model model, const Feeds& feeds, const Tensor& image, std::optional<int64_t> fixed,
                  std::optional<int> asked, std::vector<std::string>& notes);

    /// How many images to gather for a run.
    int64_t size() const { return size_; }

    /// The feeds' arrays that have a row for each image.
    const std::vector<std::string>& paired() const { return paired_; }

    /// Whether this many may share a run. No number vouches for another.
    bool may_share(int64_t count, std::vector<std::string>& notes);

private:
    BatchSplit check(int64_t count) const;

    Model model_;
    const Feeds& feeds_;
    Shape image_shape_;
    std::optional<int64_t> fixed_;
    int64_t size_ = 1;
    std::vector<std::string> paired_;
    std::map<int64_t, bool> verdicts_;
};

}  // namespace muster::tasks
