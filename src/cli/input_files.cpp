#include "cli/input_files.hpp"

#include <algorithm>
#include <iterator>

#include "cli/input_names.hpp"
#include "cli/outputs.hpp"
#include "cli/overwriting.hpp"

namespace muster::cli {

FileOptions file_options(const Model& model, const InputArguments& arguments) {
    FileOptions options{.files = arguments.files,
                        .preprocess = arguments.preprocess,
                        .batch_size = arguments.batch_size,
                        .threads = arguments.model_options.threads,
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
    return options;
}

bool for_each_batch(const Model& model, const InputArguments& arguments,
                    const std::function<void(const NamedTensors&)>& take) {
    if (!arguments.has_files()) {
        take(make_up_inputs(model.inputs(), arguments.shapes));
        return false;
    }
    require(arguments.shapes.empty(), "--shape is for made-up inputs, and cannot go with files");
    const FileResults results =
        FileJob(model, file_options(model, arguments)).run([&](const FileBatch& batch) { take(batch.inputs); });
    tell_about(results);
    return !results.report.skipped.empty();
}

void check_trace_path(const std::string& trace, const InputArguments& arguments, std::vector<std::string> others) {
    refuse_to_overwrite_other("--trace", trace, {"trace", ".json", R"({"otherData":{"producer":"muster")"});
    others.insert(others.end(), arguments.files.begin(), arguments.files.end());
    for (const std::string& named : arguments.named_files) others.push_back(named.substr(named.find('=') + 1));
    for (const auto& path : {std::optional(arguments.model), arguments.preprocess, arguments.files_from}) {
        if (path) others.push_back(*path);
    }
    refuse_to_overwrite("--trace", trace, others);
}

}  // namespace muster::cli
