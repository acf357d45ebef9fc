#include "muster/model.hpp"

#include <algorithm>
#include <set>

#include "api/access.hpp"
#include "api/batch_axis.hpp"
#include "api/calibrations.hpp"
#include "api/call.hpp"
#include "api/embedding.hpp"
#include "api/model_inputs.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "onnx/import.hpp"
#include "parallel/compute_pool.hpp"
#include "runtime/registry.hpp"
#include "runtime/run_limit.hpp"
#include "schedule/rates.hpp"
#include "schedule/runner.hpp"

namespace muster {
namespace {

/// Each thread's last report from each model. The keys are weak, so that they keep no model alive.
thread_local std::map<std::weak_ptr<const void>, RunReport, std::owner_less<>> last_reports;

op::PlanOptions plan_options(const ModelOptions& options) {
    const int available = parallel::compute_pool().size();
    const int threads = options.threads.value_or(available);
    require(threads >= 1, "threads must be at least 1, not {}", threads);
    require(options.precision <= Precision::fast, "{} is not a precision", static_cast<int>(options.precision));
    return {std::min(threads, available), options.precision};
}

onnx::Imported with_embedding(onnx::Imported model, const ModelOptions& options) {
    append_embedding(model, options.pool, options.normalize);
    return model;
}

std::vector<Shape> shapes_of(const std::vector<op::Type>& types) {
    std::vector<Shape> shapes;
    shapes.reserve(types.size());
    for (const op::Type& type : types) shapes.push_back(type.shape);
    return shapes;
}

}  // namespace

struct Model::State {
    State(onnx::Imported model, const ModelOptions& options)
        : selection(runtime::registry().choose(options.devices)),
          inputs(std::move(model.inputs)),
          outputs(std::move(model.outputs)),
          score_kinds(std::move(model.score_kinds)),
          limit(runtime::RunLimit::Terms::for_files_of(model.file_bytes)),
          runner(std::move(model.source), selection.devices, trimmed(options.devices) != "auto", plan_options(options),
                 calibrations()) {
        for (const onnx::PrunedInput& input : model.pruned) pruned.insert(input.info.name);
    }

    runtime::RunLimit::Terms limit_for(const std::vector<op::Type>& types) const {
        runtime::RunLimit::Terms terms = limit;
        for (const op::Type& type : types) terms.data_bytes += type.bytes();
        return terms;
    }

    /// Inputs that were pruned may still be given.
    template <class Map>
    void check_names(const Map& given) const {
        std::vector<std::string> names;
        for (const auto& [name, value] : given) {
            if (!pruned.contains(name)) names.push_back(name);
        }
        check_input_names(inputs, names);
    }

    /// Where the rows of fitted inputs lie. Throws if the model fixes their number, and cannot take these in parts.
    std::optional<schedule::Rows> rows_of(const std::vector<op::Type>& given, const std::vector<op::Type>& fitted) {
        std::optional<schedule::Rows> rows;
        if (auto axis = find_batch_axis(inputs, shapes_of(fitted))) {
            rows = {axis->rows, std::move(axis->is_batched), axis->fixed};
        }
        for (size_t i = 0; i < inputs.size(); ++i) {
            if (has_declared_rows(inputs[i], fitted[i])) continue;
            if (!rows || !rows->is_batched[i]) refuse_input(inputs[i], given[i]);
        }
        if (!rows || !rows->is_resized()) return rows;
        const std::string obstacle = runner.obstacle(fitted, *rows);
        for (size_t i = 0; i < inputs.size() && !obstacle.empty(); ++i) {
            if (has_declared_rows(inputs[i], fitted[i])) continue;
            refuse_input(inputs[i], given[i], "; it cannot be run in parts: " + obstacle);
        }
        return rows;
    }

    /// Runs `body`, and blames its failure on the inputs' shapes where they contradict each other.
    template <class Body>
    auto explaining_failure(const std::vector<op::Type>& types, const Body& body) const {
        try {
            return body();
        } catch (const Error& error) {
            if (error.code() == ErrorCode::invalid_argument) check_named_axes(inputs, shapes_of(types));
            throw;
        }
    }

    runtime::Selection selection;
    std::vector<ValueInfo> inputs;
    std::vector<ValueInfo> outputs;
    std::vector<ScoreKind> score_kinds;
    std::set<std::string> pruned;
    runtime::RunLimit::Terms limit;  // before any inputs
    schedule::Runner runner;
};

Model::Model(const std::filesystem::path& path, const ModelOptions& options) try
    : state_(std::make_shared<State>(with_embedding(onnx::import_file(path, options.outputs), options), options)) {
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Model");
}

Model::Model(std::span<const std::byte> bytes, const ModelOptions& options) try
    : state_(std::make_shared<State>(with_embedding(onnx::import_bytes(bytes, options.outputs), options), options)) {
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Model");
}

const std::vector<ValueInfo>& Model::inputs() const { return state_->inputs; }
const std::vector<ValueInfo>& Model::outputs() const { return state_->outputs; }

ScoreKind Model::score_kind(const std::string& output) const {
    const auto found = std::ranges::find(state_->outputs, output, &ValueInfo::name);
    require(found != state_->outputs.end(), "the model has no output '{}'", output);
    return state_->score_kinds[found - state_->outputs.begin()];
}

NamedTensors Model::run(const NamedTensors& inputs) const try {
    refuse_during_capture("run a model");
    const schedule::Stopwatch clock;
    RunReport report;
    state_->check_names(inputs);
    std::vector<op::Type> given;
    std::vector<op::Type> fitted;
    std::vector<StridedTensor> tensors;
    for (const ValueInfo& declared : state_->inputs) {
        const Tensor& input = inputs.at(declared.name);
        require(input.defined(), "input '{}' is an undefined tensor", declared.name);
        given.push_back({input.dtype(), input.shape()});
        const op::Type& type = fitted.emplace_back(fit_input(declared, given.back(), report.notes));
        StridedTensor& tensor = tensors.emplace_back(Access::view(input.to(type.dtype)));
        tensor.layout = tensor.layout.reshaped(type.shape).value();
    }

    const runtime::RunLimit limit(state_->limit_for(fitted));
    const std::optional<schedule::Rows> rows = state_->rows_of(given, fitted);
    auto results = state_->explaining_failure(fitted, [&] { return state_->runner.run(tensors, rows, report); });
    NamedTensors outputs;
    for (size_t i = 0; i < results.size(); ++i)
        outputs[state_->outputs[i].name] = Access::handle(std::move(results[i]));

    const runtime::Selection& selection = state_->selection;
    report.notes.insert(report.notes.end(), selection.notes.begin(), selection.notes.end());
    report.remarks.insert(report.remarks.end(), selection.remarks.begin(), selection.remarks.end());
    report.seconds = clock.seconds();
    std::erase_if(last_reports, [](const auto& entry) { return entry.first.expired(); });
    last_reports[state_] = std::move(report);
    return outputs;
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Model::run");
}

void Model::warm(const std::map<std::string, Shape>& shapes) const try {
    std::map<std::string, Shape> all = shapes;
    for (const ValueInfo& declared : state_->inputs) {
        if (const auto shape = fixed_shape(declared)) all.emplace(declared.name, *shape);
    }
    state_->check_names(all);

    std::vector<op::Type> given;
    std::vector<op::Type> fitted;
    std::vector<std::string> notes;
    for (const ValueInfo& declared : state_->inputs) {
        given.push_back({declared.dtype.value(), all.at(declared.name)});
        fitted.push_back(fit_input(declared, given.back(), notes));
        fitted.back().shape.numel();  // throws for a shape that no tensor can have
    }
    const runtime::RunLimit limit(state_->limit_for(fitted));
    const std::optional<schedule::Rows> rows = state_->rows_of(given, fitted);
    state_->explaining_failure(fitted, [&] { state_->runner.warm(fitted, rows); });
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Model::warm");
}

std::optional<RunReport> Model::report() const {
    const auto found = last_reports.find(state_);
    return found == last_reports.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::string> Model::devices() const {
    std::vector<std::string> keys;
    for (const runtime::Device* device : state_->selection.devices) keys.push_back(device->info().key);
    return keys;
}

BatchSplit Model::check_split(const std::map<std::string, Shape>& shapes, std::int64_t rows_at_a_time) const try {
    const runtime::RunLimit limit(state_->limit);
    return judge_split(state_->runner.source(), state_->inputs, shapes, rows_at_a_time);
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Model::check_split");
}

ModelSummary inspect(const std::filesystem::path& path) try {
    ModelSummary summary = onnx::summarize(path);
    summary.batch = judge_split(path);
    return summary;
} catch (const std::bad_alloc&) {
    fail_out_of_memory("inspect");
}

}  // namespace muster
