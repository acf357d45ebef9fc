#include <algorithm>
#include <iterator>

#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/input_names.hpp"
#include "cli/outputs.hpp"
#include "cli/overwriting.hpp"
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
    // A rows file may serve as the list of images, since it is written again.
    if (options.files_from && !job.has_images()) inputs.push_back(*options.files_from);
    for (const std::string& input : inputs) {
        std::error_code ignored;
        require(!fs::equivalent(input, out, ignored) && !fs::equivalent(input, rows_file_of(out), ignored),
                "-o would overwrite the input '{}'", input);
    }
    const DeferredInterrupts deferred;
    if (job.has_images()) const OutputFile trial(rows_file_of(out));
}

/// A trace is written even if the run fails, as it does when --trace has taken an input for its value.
void check_trace_path(const RunArguments& options) {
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

FileOptions file_options(const Model& model, const RunArguments& arguments) {
    FileOptions options{.files = arguments.files,
                        .preprocess = arguments.preprocess,
                        .batch_size = arguments.batch_size,
                        .threads = arguments.model_options.threads,
                        .top = arguments.top,
                        .names_flags = true};
    const std::vector<ValueInfo>& inputs = model.inputs();
    for (const std::string& text : arguments.named_files) {
        const auto is_named = [&](const ValueInfo& input) { return text.starts_with(input.name + '='); };
        const auto overridable = std::ranges::find_if(model.overridable_inputs(), is_named);
        // Only the model knows which inputs --output has pruned.
        const bool may_be_pruned = !arguments.model_options.outputs.empty() && std::ranges::none_of(inputs, is_named);
        const size_t equals = overridable != model.overridable_inputs().end() ? overridable->name.size()
                              : may_be_pruned                                 ? text.find('=')
                                                                              : std::string::npos;
        if (equals != std::string::npos) {
            options.named_files.emplace_back(text.substr(0, equals), text.substr(equals + 1));
        } else {
            const Assignment named = parse_assignment(inputs, "-i", text);
            options.named_files.emplace_back(named.input.name, named.value);
        }
    }
    if (arguments.files_from)
        std::ranges::move(read_file_list(*arguments.files_from), std::back_inserter(options.files));
    if (arguments.labels) options.labels = load_labels(*arguments.labels);
    return options;
}

FileResults run_job(FileJob job, Outputs& outputs, std::optional<double> timeout) {
    Progress progress;
    const auto take = [&](const FileBatch& batch) {
        outputs.add(batch.outputs);
        if (batch.total > 1) progress.show(batch.done, batch.total, batch.report);
    };
    return std::move(job).run(take, {timeout});
}

}  // namespace

ExitStatus run_command(const RunArguments& options) {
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
    FileJob job(model, file_options(model, options));
    Outputs outputs(model.outputs(), {options.out, !options.out && !options.top && !options.labels && !options.json});
    if (options.out) check_destination(*options.out, job, options);

    FileResults result = run_job(std::move(job), outputs, options.timeout);
    if (result.ranking && model.outputs().size() > 1) {
        result.report.notes.push_back(
            fmt::format("ranked output '{}'; --output picks another", result.ranking->output));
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
        print_as_json(outputs, result);
    } else if (result.ranking) {
        print_ranking(result, *result.ranking);
    } else if (!options.out) {
        print_summary(outputs);
    }
    return result.report.skipped.empty() ? ExitStatus::done : ExitStatus::failed;
}

}  // namespace muster::cli
