#include "muster/model.hpp"

#include <algorithm>
#include <chrono>

#include "api/access.hpp"
#include "api/model_inputs.hpp"
#include "graph/executable.hpp"
#include "onnx/import.hpp"
#include "parallel/compute_pool.hpp"
#include "runtime/registry.hpp"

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

}  // namespace

struct Model::State {
    State(onnx::Imported model, const ModelOptions& options)
        : device(*runtime::registry().select(options.devices).front()),
          inputs(std::move(model.inputs)),
          outputs(std::move(model.outputs)),
          pruned_inputs(std::move(model.pruned_inputs)),
          executable(std::move(model.source), device, plan_options(options)) {}

    /// Inputs that were pruned may still be given.
    template <class Map>
    void check_names(const Map& given) const {
        std::vector<std::string> names;
        for (const auto& [name, value] : given) {
            if (std::ranges::count(pruned_inputs, name) == 0) names.push_back(name);
        }
        check_input_names(inputs, names);
    }

    /// Runs `body`, and blames its failure on the inputs' shapes where they contradict each other.
    template <class Body>
    auto explaining_failure(const std::vector<StridedTensor>& tensors, const Body& body) const {
        try {
            return body();
        } catch (const Error& error) {
            std::vector<Shape> shapes;
            shapes.reserve(tensors.size());
            for (const StridedTensor& tensor : tensors) shapes.push_back(tensor.shape());
            if (error.code() == ErrorCode::invalid_argument) check_named_axes(inputs, shapes);
            throw;
        }
    }

    runtime::Device& device;
    std::vector<ValueInfo> inputs;
    std::vector<ValueInfo> outputs;
    std::vector<std::string> pruned_inputs;
    graph::Executable executable;
};

Model::Model(const std::filesystem::path& path, const ModelOptions& options)
    : state_(std::make_shared<State>(onnx::import_file(path, options.outputs), options)) {}

Model::Model(std::span<const std::byte> bytes, const ModelOptions& options)
    : state_(std::make_shared<State>(onnx::import_bytes(bytes, options.outputs), options)) {}

const std::vector<ValueInfo>& Model::inputs() const { return state_->inputs; }
const std::vector<ValueInfo>& Model::outputs() const { return state_->outputs; }

NamedTensors Model::run(const NamedTensors& inputs) const {
    const auto start = std::chrono::steady_clock::now();
    RunReport report;
    state_->check_names(inputs);
    std::vector<StridedTensor> tensors;
    for (const ValueInfo& declared : state_->inputs) {
        const Tensor& given = inputs.at(declared.name);
        require(given.defined(), "input '{}' is an undefined tensor", declared.name);
        const op::Type type = fit_input(declared, {given.dtype(), given.shape()}, report.notes);
        StridedTensor tensor = Access::view(given.to(type.dtype).to(Access::handle(state_->device)));
        tensor.layout = tensor.layout.reshaped(type.shape).value();
        tensors.push_back(std::move(tensor));
    }

    auto results = state_->explaining_failure(tensors, [&] { return state_->executable.run(tensors); });
    NamedTensors outputs;
    for (size_t i = 0; i < results.size(); ++i)
        outputs[state_->outputs[i].name] = Access::handle(std::move(results[i])).to(Device("cpu"));

    const bool has_batch = !tensors.empty() && !tensors[0].shape().empty();
    report.devices.push_back({state_->device.info().key, has_batch ? tensors[0].shape()[0] : 1});
    report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    std::erase_if(last_reports, [](const auto& entry) { return entry.first.expired(); });
    last_reports[state_] = std::move(report);
    return outputs;
}

void Model::warm(const std::map<std::string, Shape>& shapes) const {
    std::map<std::string, Shape> all = shapes;
    for (const ValueInfo& declared : state_->inputs) {
        if (const auto shape = fixed_shape(declared)) all.emplace(declared.name, *shape);
    }
    state_->check_names(all);

    std::vector<StridedTensor> tensors;
    std::vector<std::string> notes;
    for (const ValueInfo& declared : state_->inputs) {
        const op::Type type = fit_input(declared, {declared.dtype.value(), all.at(declared.name)}, notes);
        tensors.push_back(StridedTensor::empty(state_->device, type.dtype, type.shape));
    }
    state_->explaining_failure(tensors, [&] { return state_->executable.plan(tensors); });
}

std::optional<RunReport> Model::report() const {
    const auto found = last_reports.find(state_);
    return found == last_reports.end() ? std::nullopt : std::optional(found->second);
}

ModelSummary inspect(const std::filesystem::path& path) { return onnx::summarize(path); }

}  // namespace muster
