#pragma once

// A model over images and tensor files, in batches, as `muster run` does it. This header belongs to muster::image.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "muster/export.h"
#include "muster/model.hpp"
#include "muster/ranking.hpp"

namespace muster {

struct FileOptions {
    /// Images, folders that hold them at any depth, and .npy, .npz or .safetensors files. Tensors go to the inputs of
    /// their names, and whatever has no such name to the one input that is left.
    std::vector<std::string> files;
    std::vector<std::pair<std::string, std::string>> named_files;  ///< an input, and a path for it

    std::optional<std::string> preprocess;  ///< as in <muster/image.hpp>; by default `default_preprocess`
    std::optional<int> batch_size;
    std::optional<int> threads;  ///< that decode images; by default one for each core

    std::optional<int> top;  ///< ranks the first output that has classes
    std::vector<std::string> labels;

    bool names_flags = false;  ///< messages name these options as the command's flags
};

struct FileBatch {
    const NamedTensors& outputs;  ///< on the host; they match the earlier batches' beyond their first axis
    std::int64_t done = 0;        ///< rows or images, so far and in all
    std::int64_t total = 0;
    const RunReport& report;     ///< of all batches so far
    const NamedTensors& inputs;  ///< as the model took them
};

struct Ranking {
    std::string output;
    ScoreKind kind = ScoreKind::logits;
    std::vector<std::vector<Guess>> rows;
};

struct FileResults {
    NamedTensors outputs;             ///< of all batches, joined, unless a callback took them
    std::vector<std::string> images;  ///< the one of each row
    std::optional<Ranking> ranking;
    RunReport report;
    std::vector<std::string> skip_reasons;  ///< one for each of report.skipped
    std::optional<std::string> preprocess;  ///< what was done to the images
};

/// Rows share a batch only where that is proven to give what they would get alone. Images are decoded while the model
/// runs, and those that cannot be read are left out.
class MUSTER_API FileJob {
public:
    /// Matches the files with the model's inputs, reading only their headers. Throws unless each is fed exactly once.
    FileJob(const Model& model, FileOptions options);
    FileJob(FileJob&&) noexcept;
    FileJob& operator=(FileJob&&) noexcept;
    ~FileJob();

    bool has_images() const;
    const std::vector<std::string>& tensor_files() const;

    /// `take` gets each batch, in order, so that memory need not hold them all.
    FileResults run(const std::function<void(const FileBatch&)>& take = {}, const StopOptions& stop = {}) &&;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace muster
