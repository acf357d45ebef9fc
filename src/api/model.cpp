#include "muster/model.hpp"

#include "api/access.hpp"
#include "api/calibrations.hpp"
#include "base/cancellation.hpp"
#include "exec/capture.hpp"
#include "tasks/batch_axis.hpp"
#include "tasks/embedding.hpp"
#include "tasks/session.hpp"

namespace muster {
namespace {

/// Each thread's last report from each model. The keys are weak, so that they keep no model alive.
thread_local std::map<std::weak_ptr<const void>, RunReport, std::owner_less<>> last_reports;

ir::Object object_of(const Tensor& tensor) { return tensor.defined() ? Access::view(tensor) : ir::Object(); }

ir::Object object_of(const ModelValue& value) {
    if (const auto* tensor = std::get_if<Tensor>(&value)) return object_of(*tensor);
    const auto* items = std::get_if<std::vector<Tensor>>(&value);
    if (items == nullptr) return {};
    const auto list = std::make_shared<ir::List>();
    for (const Tensor& item : *items) list->items.push_back(Access::view(item));
    return list;
}

void add_result(NamedTensors& results, const std::string& name, ir::Object object) {
    require(!std::holds_alternative<std::shared_ptr<ir::List>>(object),
            "output '{}' is a sequence, which only run_values gives", name);
    auto* tensor = std::get_if<StridedTensor>(&object);
    results[name] = tensor != nullptr ? Access::handle(std::move(*tensor)) : Tensor();
}

void add_result(NamedValues& results, const std::string& name, ir::Object object) {
    ModelValue& value = results[name];
    if (auto* tensor = std::get_if<StridedTensor>(&object)) value = Access::handle(std::move(*tensor));
    if (const auto* list = std::get_if<std::shared_ptr<ir::List>>(&object)) {
        auto& items = value.emplace<std::vector<Tensor>>();
        for (const StridedTensor& item : (*list)->items) items.push_back(Access::handle(item));
    }
}

/// Returns run(the request), under the options' cancellation.
template <class Named, class Run>
Named serve(const Named& inputs, const RunOptions& options, const Run& run) try {
    exec::Capture::refuse("run a model");
    const StopOptions stop{options.timeout, options.cancel, options.should_stop};
    const Cancellation cancellation(stop);
    check_cancelled();
    tasks::Request request{.to_host = options.to_host};
    request.inputs.reserve(inputs.size());
    for (const auto& [name, value] : inputs) request.inputs.emplace_back(name, object_of(value));
    for (const auto& [name, tensor] : options.out) request.out.emplace_back(name, Access::view(tensor));
    return run(std::move(request));
} catch (const std::bad_alloc&) {
    fail_out_of_memory("run");
}

template <class Named>
Named run_model(const std::shared_ptr<tasks::LoadedModel>& model, const Named& inputs, const RunOptions& options) {
    return serve(inputs, options, [&](tasks::Request request) {
        const schedule::Stopwatch clock;
        RunReport report;
        ir::Objects outputs = model->run(std::move(request), report);
        Named results;
        for (size_t i = 0; i < outputs.size(); ++i) add_result(results, model->outputs[i].name, std::move(outputs[i]));
        report.seconds = clock.seconds();
        std::erase_if(last_reports, [](const auto& entry) { return entry.first.expired(); });
        last_reports[model] = std::move(report);
        return results;
    });
}

template <class Named>
Named run_session(tasks::Session& session, const Named& inputs, const RunOptions& options) {
    return serve(inputs, options, [&](tasks::Request request) {
        auto outputs = session.run(std::move(request));
        Named results;
        for (size_t i = 0; i < outputs.size(); ++i) {
            if (auto& output = outputs[i]) add_result(results, session.model().outputs[i].name, std::move(*output));
        }
        return results;
    });
}

onnx::Imported with_embedding(onnx::Imported model, const ModelOptions& options) {
    tasks::append_embedding(model, options.pool, options.normalize);
    return model;
}

}  // namespace

struct Model::State : tasks::LoadedModel {
    State(onnx::Imported model, const ModelOptions& options, std::filesystem::path file)
        : LoadedModel(with_embedding(std::move(model), options), options, calibrations()), path(std::move(file)) {}

    std::filesystem::path path;
};

struct Session::State : tasks::Session {
    using tasks::Session::Session;
};

Model::Model(const std::filesystem::path& path, const ModelOptions& options) try
    : state_(std::make_shared<State>(onnx::import_file(path, options.outputs), options, path)) {
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Model");
}

Model::Model(std::span<const std::byte> bytes, const ModelOptions& options) try
    : state_(std::make_shared<State>(onnx::import_bytes(bytes, options.outputs), options, std::filesystem::path())) {
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Model");
}

const std::filesystem::path& Model::path() const { return state_->path; }
const ModelHeader& Model::header() const { return state_->header; }
const std::vector<ValueInfo>& Model::inputs() const { return state_->inputs; }
const std::vector<ValueInfo>& Model::overridable_inputs() const { return state_->overridable; }
const std::vector<ValueInfo>& Model::outputs() const { return state_->outputs; }
ScoreKind Model::score_kind(const std::string& output) const {
    return state_->score_kinds[state_->find_output(output)];
}

NamedTensors Model::run(const NamedTensors& inputs, const RunOptions& options) const {
    return run_model(state_, inputs, options);
}

NamedValues Model::run_values(const NamedValues& inputs, const RunOptions& options) const {
    return run_model(state_, inputs, options);
}

Session Model::session(const SessionOptions& options) const try {
    runtime::Device& device = options.device ? Access::state(*options.device) : state_->preferred_device();
    return Session(std::make_shared<Session::State>(state_, device, options.state));
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Model::session");
}

void Model::warm(const std::map<std::string, Shape>& shapes, const StopOptions& stop) const try {
    const Cancellation cancellation(stop);
    check_cancelled();
    state_->warm(shapes);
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
    return state_->check_split(shapes, rows_at_a_time);
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Model::check_split");
}

Session::Session(std::shared_ptr<State> state) : state_(std::move(state)) {}

NamedTensors Session::run(const NamedTensors& inputs, const RunOptions& options) const {
    return run_session(*state_, inputs, options);
}

NamedValues Session::run_values(const NamedValues& inputs, const RunOptions& options) const {
    return run_session(*state_, inputs, options);
}

void Session::reset() const { state_->reset(); }
Device Session::device() const { return Access::handle(state_->device()); }
std::map<std::string, std::string> Session::state() const { return state_->state_names(); }

ModelSummary inspect(const std::filesystem::path& path) try {
    ModelSummary summary = onnx::summarize(path);
    summary.batch = tasks::judge_split(path);
    return summary;
} catch (const std::bad_alloc&) {
    fail_out_of_memory("inspect");
}

}  // namespace muster
