#include <algorithm>
#include <iterator>

#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/expectation.hpp"
#include "cli/input_files.hpp"
#include "cli/outputs.hpp"
#include "cli/tables.hpp"
#include "muster/io.hpp"
#include "muster/profile.hpp"
#include "sys/interrupts.hpp"
#include "sys/output_file.hpp"

namespace muster::cli {
namespace {

namespace fs = std::filesystem;

void check_destination(const fs::path& out, const FileJob& job, const RunArguments& options) {
    std::vector<std::string> inputs = job.tensor_files();
    inputs.push_back(options.model);
    if (options.labels) inputs.push_back(*options.labels);
    if (options.expect) inputs.push_back(*options.expect);
    const bool writes_rows = job.has_images() && !is_table_file(out);
    // A rows file may serve as the list of images, since it is written again.
    if (options.files_from && !writes_rows) inputs.push_back(*options.files_from);
    for (const std::string& input : inputs) {
        std::error_code ignored;
        require(!fs::equivalent(input, out, ignored) && !fs::equivalent(input, rows_file_of(out), ignored),
                "-o would overwrite the input '{}'", input);
    }
    const DeferredInterrupts deferred;
    if (writes_rows) const OutputFile trial(rows_file_of(out));
}

/// The files that a run reads or writes, apart from the model's inputs.
std::vector<std::string> other_files(const RunArguments& options) {
    std::vector<std::string> files;
    for (const auto& path : {options.out, options.labels, options.expect}) {
        if (path) files.push_back(*path);
    }
    if (options.out) files.push_back(rows_file_of(*options.out));
    return files;
}

void finish_trace(Profile& profile, std::vector<std::string>& notes) try {
    const DeferredInterrupts deferred;
    const ProfileSummary summary = profile.stop();
    notes.insert(notes.end(), summary.notes.begin(), summary.notes.end());
    if (summary.dropped > 0) notes.push_back(fmt::format("the trace is full, and lacks {} spans", summary.dropped));
} catch (const Error& error) {
    throw DeliveryFailure(error.what());
}

FileJob job_for(const Model& model, const RunArguments& arguments) {
    FileOptions options = file_options(model, arguments);
    options.top = arguments.top;
    if (arguments.labels) options.labels = load_labels(*arguments.labels);
    return {model, std::move(options)};
}

FileResults run_job(FileJob job, Outputs& outputs, std::optional<Expectation>& expectation,
                    std::optional<double> timeout) {
    Progress progress;
    const auto take = [&](const FileBatch& batch) {
        outputs.add(batch.outputs);
        if (expectation) expectation->add(batch.outputs);
        if (batch.total > 1) progress.show(batch.done, batch.total, batch.report);
    };
    return std::move(job).run(take, {timeout});
}

}  // namespace

ExitStatus run_command(const RunArguments& options) {
    std::optional<Profile> profile;
    if (options.trace) {
        check_trace_path(*options.trace, options, other_files(options));
        const DeferredInterrupts deferred;
        profile.emplace(*options.trace);
    }
    ModelOptions model_options = options.model_options;
    require(options.pool != "", "--pool takes cls or mean");
    model_options.pool = options.pool.value_or("");
    model_options.normalize = options.normalize;
    require(options.expect || !options.tolerance, "--tolerance is for --expect");
    std::optional<Expectation> expectation;
    if (options.expect) model_options.outputs = expectation.emplace(options).outputs();
    const Model model(fs::path(options.model), model_options);
    FileJob job = job_for(model, options);
    const bool summarizes = !options.out && !options.top && !options.labels && !options.json && !options.expect;
    Outputs outputs(model.outputs(), {options.out, summarizes});
    if (options.out) check_destination(*options.out, job, options);

    FileResults result = run_job(std::move(job), outputs, expectation, options.timeout);
    if (result.ranking && model.outputs().size() > 1) {
        result.report.notes.push_back(
            fmt::format("ranked output '{}'; --output picks another", result.ranking->output));
    }
    const auto comparisons = expectation ? expectation->compare(result.report.notes) : std::vector<Comparison>();
    if (options.out) outputs.save(result);
    if (profile) finish_trace(*profile, result.report.notes);
    // That a machine has no GPU is not worth saying at every run, but a full report includes it.
    if (options.json) std::ranges::copy(result.report.remarks, std::back_inserter(result.report.notes));

    // Nothing is said until all has gone well, so that a failure is the only message.
    tell_about(result);
    if (options.out) {
        const bool has_rows = !result.images.empty() && !is_table_file(*options.out);
        tell("wrote", *options.out + (has_rows ? " and " + rows_file_of(*options.out).string() : ""));
    }
    if (options.trace) tell("wrote", *options.trace);
    if (options.json) {
        print_as_json(outputs, result, comparisons);
    } else if (result.ranking && !(options.out && is_table_file(*options.out))) {
        print_ranking(result, *result.ranking);
    } else if (summarizes) {
        print_summary(outputs);
    }
    if (expectation && !options.json) expectation->print_verdict(comparisons);
    return result.report.skipped.empty() && std::ranges::all_of(comparisons, &Comparison::agrees) ? ExitStatus::done
                                                                                                  : ExitStatus::failed;
}

}  // namespace muster::cli
