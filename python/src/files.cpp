#include "muster/files.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "arrays.hpp"
#include "bindings.hpp"
#include "convert.hpp"
#include "locked.hpp"
#include "muster/io.hpp"
#include "stopping.hpp"

namespace muster::python {
namespace {

constexpr std::array<std::string_view, 3> score_kind_names{"logits", "probabilities", "log_probabilities"};

nb::str name_of_kind(ScoreKind kind) { return to_python(score_kind_names.at(static_cast<size_t>(kind))); }

ScoreKind as_score_kind(nb::handle value) {
    const std::string name = as_text(value, "kind");
    const auto* found = std::ranges::find(score_kind_names, name);
    if (found != score_kind_names.end()) return static_cast<ScoreKind>(found - score_kind_names.begin());
    throw Error(ErrorCode::invalid_argument,
                "kind must be logits, probabilities or log_probabilities, not '" + name + "'");
}

std::optional<int> as_optional_int(nb::handle value, std::string_view what) {
    if (value.is_none()) return std::nullopt;
    using Limits = std::numeric_limits<int>;
    return static_cast<int>(std::clamp<std::int64_t>(as_integer(value, what), Limits::min(), Limits::max()));
}

bool is_one_path(nb::handle value) { return nb::isinstance<nb::str>(value) || nb::hasattr(value, "__fspath__"); }

std::vector<std::string> as_paths(nb::handle value, std::string_view what) {
    if (value.is_none()) return {};
    if (is_one_path(value)) return {as_path(value, what)};
    if (!nb::isinstance<nb::iterable>(value)) wrong_type(what, "a path or a list of paths", value);
    std::vector<std::string> paths;
    for (const nb::handle path : value) paths.push_back(as_path(path, what));
    return paths;
}

std::vector<std::string> as_labels(nb::handle value) {
    if (value.is_none()) return {};
    if (is_one_path(value)) return load_labels(as_path(value, "labels"));
    if (!nb::isinstance<nb::iterable>(value)) wrong_type("labels", "a path or a list of names", value);
    std::vector<std::string> labels;
    for (const nb::handle label : value) labels.push_back(as_text(label, "a label"));
    return labels;
}

nb::list guesses_of(const std::vector<std::vector<Guess>>& rows) {
    return list_of(rows, [](const std::vector<Guess>& row) {
        return list_of(row, [](const Guess& guess) {
            nb::dict entry;
            entry["index"] = guess.index;
            entry["label"] = guess.label.empty() ? nb::none() : nb::object(to_python(guess.label));
            entry["score"] = guess.score;
            entry["probability"] = guess.probability;
            return entry;
        });
    });
}

nb::list rank_scores(nb::handle scores, nb::handle top, nb::handle kind, nb::handle labels) {
    const Tensor tensor = as_tensor(scores);
    const int count = as_optional_int(top, "top").value_or(std::numeric_limits<int>::max());
    const ScoreKind known = as_score_kind(kind);
    const std::vector<std::string> names = as_labels(labels);
    return guesses_of(unlocked([&] { return rank(tensor, count, known, names); }));
}

nb::dict arrays_of(const Model& model, const NamedTensors& outputs) {
    nb::dict arrays;
    for (const ValueInfo& output : model.outputs()) {
        if (outputs.contains(output.name)) arrays[to_python(output.name)] = to_numpy(outputs.at(output.name));
    }
    return arrays;
}

nb::dict run_files(const Model& model, nb::handle files, nb::handle named_files, nb::handle preprocess,
                   nb::handle batch_size, nb::handle top, nb::handle labels, nb::handle on_batch, nb::handle timeout,
                   nb::handle cancel) {
    FileOptions options{.files = as_paths(files, "files"),
                        .batch_size = as_optional_int(batch_size, "batch_size"),
                        .top = as_optional_int(top, "top"),
                        .labels = as_labels(labels)};
    if (!preprocess.is_none()) options.preprocess = as_path(preprocess, "preprocess");
    if (!named_files.is_none() && !nb::hasattr(named_files, "items"))
        wrong_type("named_files", "a dict by input name", named_files);
    for (const nb::handle item : named_files.is_none() ? nb::list() : nb::list(named_files.attr("items")())) {
        for (std::string& path : as_paths(item[1], "named_files"))
            options.named_files.emplace_back(as_text(item[0], "an input's name"), std::move(path));
    }
    std::function<void(const FileBatch&)> take;
    if (!on_batch.is_none()) {
        take = [&](const FileBatch& batch) {
            const Locked locked;
            call(on_batch, nb::make_tuple(arrays_of(model, batch.outputs)));
        };
    }
    const FileResults results = Stopping(timeout, cancel).run([&](const StopOptions& stop) {
        return FileJob(model, std::move(options)).run(take, stop);
    });

    nb::dict result = to_python(results.report);
    const auto path_of = [](const std::string& path) { return to_python(path); };
    result["outputs"] = arrays_of(model, results.outputs);
    result["images"] = list_of(results.images, path_of);
    result["skipped"] = list_of(results.report.skipped, path_of);
    result["skip_reasons"] = list_of(results.skip_reasons, printable);
    result["preprocess"] = printable_or_none(results.preprocess);
    result["top"] = results.ranking ? nb::object(guesses_of(results.ranking->rows)) : nb::none();
    return result;
}

}  // namespace

void bind_files(nb::module_& module) {
    module.def(
        "score_kind",
        [](const Model& model, nb::handle output) { return name_of_kind(model.score_kind(as_text(output, "output"))); },
        "model"_a, "output"_a,
        "Whether an output holds 'logits', 'probabilities' or 'log_probabilities', as its operators show.");
    module.def(
        "rank", rank_scores, "scores"_a, "top"_a = 5, "kind"_a = "logits", "labels"_a = nb::none(),
        "The likeliest classes of each row of scores, best first. `labels` is a list of names, or a file of them.");
    module.def("run_files", run_files, "model"_a, "files"_a = nb::none(), nb::kw_only(), "named_files"_a = nb::none(),
               "preprocess"_a = nb::none(), "batch_size"_a = nb::none(), "top"_a = nb::none(), "labels"_a = nb::none(),
               "on_batch"_a = nb::none(), "timeout"_a = nb::none(), "cancel"_a = nb::none(),
               "Runs a model over images, folders of them and tensor files, in batches, as `muster run` does.\n\n"
               "The outputs of all batches are joined, unless `on_batch` takes each batch's.");
}

}  // namespace muster::python
