#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "muster/files.hpp"

namespace muster::tasks {

/// Runs a model batch by batch, and gathers the outputs, their ranking and the reports as if it had run once.
class Collector {
public:
    using Take = std::function<void(const FileBatch&)>;

    /// Where a batch lies in the job.
    struct Position {
        std::string origin;  ///< names its first row
        int64_t done = 0;
        int64_t total = 0;
    };

    /// With `one_axis_is_rows`, an output of one axis has a score for each row, not the classes of one row. All that it
    /// is given must outlive it.
    Collector(const Model& model, const FileOptions& options, const StopOptions& stop, const Take& take,
              bool one_axis_is_rows);

    /// Runs `rows` rows, of which the last `filler` only fill a batch of fixed size.
    void run(const NamedTensors& inputs, int64_t rows, int64_t filler, const Position& position);

    /// For inputs that are not cut into batches. The outputs may have any shape.
    void run_whole(const NamedTensors& inputs);

    /// Adds those that the report does not have yet.
    void note(const std::vector<std::string>& notes);

    void skip(const std::string& path, std::string reason);

    FileResults finish() &&;

private:
    NamedTensors run_and_report(const NamedTensors& inputs, int64_t filler);
    void add(const NamedTensors& inputs, const NamedTensors& outputs, const Position& position);
    Tensor as_scores(const Tensor& output) const;
    Ranking start_ranking(const NamedTensors& outputs) const;
    void add_guesses(Ranking& ranking, const Tensor& scores) const;

    const Model& model_;
    const FileOptions& options_;
    const StopOptions& stop_;
    const Take& take_;
    bool one_axis_is_rows_;

    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
    FileResults results_;
    std::map<std::string, std::pair<DType, Shape>> joined_;  // the type of each output so far
    std::map<std::string, std::vector<Tensor>> kept_;
    std::vector<Tensor> classes_;  // of an output whose rows are its classes, which must be ranked together
};

}  // namespace muster::tasks
