#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/feeds.hpp"
#include "cli/outputs.hpp"

namespace muster::cli {

struct RunResult {
    RunReport report;
    std::vector<std::string_view> images;   ///< the image of each row, out of the feeds'
    std::vector<std::string> skip_reasons;  ///< one for each of report.skipped
    std::optional<std::string> preprocess;  ///< what was done to the images
};

/// Streams the feeds through the model into `outputs`, leaving out images that cannot be read.
RunResult run_batches(const Model& model, const Feeds& feeds, const RunOptions& options, Outputs& outputs);

}  // namespace muster::cli
