#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/integers.hpp"
#include "cli/outputs.hpp"
#include "cli/progress.hpp"
#include "muster/model.hpp"

namespace muster::cli {

/// Runs a model batch by batch, and passes on the outputs and reports as if it had run once.
class Collector {
public:
    /// Each run is added to `outputs` and `report`.
    Collector(Model model, Outputs& outputs, RunReport& report)
        : model_(std::move(model)), outputs_(outputs), report_(report) {}

    /// Runs `rows` rows, of which the last `filler` only fill a batch of fixed size. `origin` names the first row.
    void run(const NamedTensors& inputs, int64_t rows, int64_t filler, const std::string& origin);

    /// For inputs that are not cut into batches. The outputs may have any shape.
    void run_whole(const NamedTensors& inputs);

    /// Adds those that the report does not have yet.
    void note(const std::vector<std::string>& notes);

    void show_progress(int64_t done, int64_t total) { progress_.show(done, total, report_); }

private:
    NamedTensors run_and_report(const NamedTensors& inputs, int64_t filler);

    Model model_;
    Outputs& outputs_;
    RunReport& report_;
    Progress progress_;
};

}  // namespace muster::cli
