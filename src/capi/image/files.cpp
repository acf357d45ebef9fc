#include "muster/c/files.h"

#include "capi/model_handles.hpp"
#include "muster/files.hpp"

using namespace muster;
using namespace muster::capi;

muster_error* muster_run_files(const muster_model* model, const muster_file_options* options, muster_results** out) {
    return give(__func__, out, [&] {
        const muster_file_options& chosen = sized(options, "options");
        FileOptions settings;
        const char* const* name = chosen.input_names;
        for (const char* file : elements(chosen.files, chosen.file_count, "files")) {
            const char* input = name != nullptr ? *name++ : nullptr;
            if (input != nullptr) settings.named_files.emplace_back(input, not_null(file, "a file"));
            if (input == nullptr) settings.files.emplace_back(not_null(file, "a file"));
        }
        if (chosen.preprocess != nullptr) settings.preprocess = chosen.preprocess;
        if (chosen.batch_size != 0) settings.batch_size = chosen.batch_size;

        FileResults done = FileJob(model_of(model), std::move(settings)).run({}, stop_options(chosen.stop));
        auto results =
            std::make_unique<muster_results>(model_of(model), NamedValues(done.outputs.begin(), done.outputs.end()));
        results->texts = {std::move(done.images), std::move(done.skip_reasons), std::move(done.report.notes)};
        return results.release();
    });
}

muster_error* muster_results_text_count(const muster_results* results, muster_file_list list, int* out) {
    return give(__func__, out,
                [&] { return static_cast<int>(choice(not_null(results, "results")->texts, list, "list").size()); });
}

muster_error* muster_results_text(const muster_results* results, muster_file_list list, int index, const char** out) {
    return give(__func__, out, [&] {
        return choice(choice(not_null(results, "results")->texts, list, "list"), index, "index").c_str();
    });
}
