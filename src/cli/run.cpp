#include <algorithm>
#include <iterator>

#include "base/error.hpp"
#include "cli/batch_sizes.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/overwriting.hpp"
#include "cli/run_output.hpp"
#include "muster/io.hpp"
#include "muster/profile.hpp"
#include "sys/interrupts.hpp"
#include "sys/output_file.hpp"

namespace muster::cli {
namespace {

namespace fs = std::filesystem;

void check_destination(const fs::path& out, const Feeds& feeds, const RunOptions& options) {
    std::vector<std::string> inputs = feeds.tensor_files;
    inputs.push_back(options.model);
    if (options.labels) inputs.push_back(*options.labels);
    // A rows file may serve as the list of images, since it is written again.
    if (options.files_from && !feeds.image_input) inputs.push_back(*options.files_from);
    for (const std::string& input : inputs) {
        std::error_code ignored;
        require(!fs::equivalent(input, out, ignored) && !fs::equivalent(input, rows_file_of(out), ignored),
                "-o would overwrite the input '{}'", input);
    }
    const DeferredInterrupts deferred;
    if (feeds.image_input) const OutputFile trial(rows_file_of(out));
}

/// A trace is written even if the run fails, as it does when --trace has taken an input for its value.
void check_trace_path(const RunOptions& options) {
    refuse_to_overwrite_other("--trace", options.trace.value(),
                              {"trace", ".json", R"({"otherData":{"producer":"muster")"});
    std::vector<std::string> used = options.files;
    for (const std::string& named : options.named_files) used.push_back(named.substr(named.find('=') + 1));
    for (const auto& path :
         {std::optional(options.model), options.out, options.labels, options.preprocess, options.files_from}) {
        if (path) used.push_back(*path);
    }
    if (options.out) used.push_back(rows_file_of(*options.out));
    refuse_to_overwrite("--trace", *options.trace, used);
}

void finish_trace(Profile& profile, std::vector<std::string>& notes) try {
    const DeferredInterrupts deferred;
    const ProfileSummary summary = profile.stop();
    notes.insert(notes.end(), summary.notes.begin(), summary.notes.end());
    if (summary.dropped > 0) notes.push_back(fmt::format("the trace is full, and lacks {} spans", summary.dropped));
} catch (const Error& error) {
    throw DeliveryFailure(error.what());
}

std::optional<Ranker> ranker_for(const Model& model, const RunOptions& options, const Feeds& feeds) {
    if (!options.top && !options.labels) return std::nullopt;
    Ranker ranker{.model = model, .one_axis_is_rows = feeds.image_input || has_rows_of_features(model, feeds)};
    if (options.top) ranker.count = *options.top;
    if (options.labels) {
        ranker.labels = load_labels(*options.labels);
        ranker.labels_file = *options.labels;
    }
    return ranker;
}

}  // namespace

ExitStatus run_command(const RunOptions& options) {
    std::optional<Profile> profile;
    if (options.trace) {
        check_trace_path(options);
        const DeferredInterrupts deferred;
        profile.emplace(*options.trace);
    }
    ModelOptions model_options = options.model_options;
    require(options.pool != "", "--pool takes cls or mean");
    model_options.pool = options.pool.value_or("");
    model_options.normalize = options.normalize;
    const Model model(fs::path(options.model), model_options);
    const Feeds feeds = gather_feeds(model.inputs(), options);
    const std::optional<Ranker> ranker = ranker_for(model, options, feeds);
    Outputs outputs(model.outputs(), {options.out, ranker, !options.out && !ranker && !options.json});
    if (options.out) check_destination(*options.out, feeds, options);

    RunResult result = run_batches(model, feeds, options, outputs);
    const std::optional<Ranking> ranking = outputs.finish_ranking();
    if (ranking && model.outputs().size() > 1) {
        result.report.notes.push_back(fmt::format("ranked output '{}'; --output picks another", ranking->output));
    }
    if (options.out) outputs.save(result.images);
    if (profile) finish_trace(*profile, result.report.notes);
    // That a machine has no GPU is not worth saying at every run, but a full report includes it.
    if (options.json) std::ranges::copy(result.report.remarks, std::back_inserter(result.report.notes));

    // Nothing is said until all has gone well, so that a failure is the only message.
    tell_about(result);
    if (options.out) {
        tell("wrote", *options.out + (result.images.empty() ? "" : " and " + rows_file_of(*options.out).string()));
    }
    if (options.trace) tell("wrote", *options.trace);
    if (options.json) {
        print_as_json(outputs, result, ranking);
    } else if (ranking) {
        print_ranking(result, *ranking);
    } else if (!options.out) {
        print_summary(outputs);
    }
    return result.report.skipped.empty() ? ExitStatus::done : ExitStatus::failed;
}

}  // namespace muster::cli
