#include "tasks/generation/stage.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "exec/eager.hpp"
#include "onnx/padded/padded.hpp"
#include "ops/constants.hpp"

namespace muster::tasks {
namespace {

/// Stands in for use_cache_branch. Its shape is [1] or [0], so that the branch is chosen while planning.
constexpr std::string_view past_marker = "whether there is a past";

/// Has the input's old variable computed from a new one.
void derive_input(onnx::Imported& model, size_t input, std::string label, ir::Op derive) {
    ir::Function& function = model.function;
    const int old = std::exchange(function.inputs[input], function.variable_count++);
    function.nodes.insert(function.nodes.begin(),
                          {std::move(label), {function.inputs[input]}, {old}, std::move(derive)});
}

}  // namespace

onnx::Imported Stage::with_sampler(onnx::Imported model, Traits& traits) {
    ir::Function& function = model.function;
    traits.appends_by_row = onnx::appends_by_row(function);
    if (const auto flag = find_named(model.inputs, {"use_cache_branch"})) {
        traits.is_merged = true;
        model.inputs[*flag].name = past_marker;
        derive_input(
            model, *flag, "use_cache_branch", {[](op::Builder& builder, std::span<const op::Value> marker) {
                return op::Values{op::full(builder, {1}, static_cast<double>(marker[0].size(0)), DType::boolean)};
            }});
    }

    // Only the state and the tokens leave it.
    const size_t logits = find_named(model.outputs, {"logits"}).value_or(0);
    if (const auto& shape = model.outputs[logits].shape; shape && !shape->empty())
        traits.vocabulary = shape->back().size;
    ir::Function::Node sampler{
        "the sampler", {function.outputs[logits]}, {function.variable_count++}, ir::Op{choose_tokens}};
    std::vector<ValueInfo> outputs{{"tokens", DType::i64}};
    std::vector<int> variables = sampler.outputs;
    for (size_t i = 0; i < model.outputs.size(); ++i) {
        if (!model.outputs[i].name.starts_with("present")) continue;
        outputs.push_back(model.outputs[i]);
        variables.push_back(function.outputs[i]);
    }
    model.outputs = std::move(outputs);
    function.outputs = std::move(variables);

    for (size_t i = 0; i < sampler_inputs; ++i) {
        sampler.inputs.push_back(function.variable_count++);
        function.inputs.insert(function.inputs.begin() + std::ssize(model.inputs), sampler.inputs.back());
        model.inputs.push_back({.name = fmt::format("the sampler's input {}", i), .is_optional = true});
    }
    function.nodes.push_back(std::move(sampler));
    return model;
}

Stage::Stage(const std::filesystem::path& file, const ModelOptions& options, schedule::Calibrations& calibrations,
             const GenerationConfig& config, const Stage* next)
    : model_(with_sampler(onnx::import_file(file, {}), traits_), options, calibrations), head_size_(config.head_size) {
    const std::optional<size_t> tokens = model_.ports.tokens;
    require(tokens && is_integer(model_.inputs[*tokens].dtype.value()),
            "'{}' is no decoder of tokens: it has no input_ids", file.string());
    if (!traits_.vocabulary) traits_.vocabulary = config.vocabulary;
    for (size_t i = 0; i < model_.inputs.size(); ++i) roles_.push_back(role_of(i));
    const std::vector<ValueInfo>& fed = (next != nullptr ? next : this)->model_.inputs;
    for (const auto [output, input] : present_to_past(fed, model_.outputs))
        feeds_.emplace_back(output, fed[input].name);
}

Stage::Role Stage::role_of(size_t input) const {
    const ValueInfo& declared = model_.inputs[input];
    if (input + sampler_inputs >= model_.inputs.size()) return Role::sampler;
    if (input == model_.ports.tokens) return Role::tokens;
    if (input == model_.ports.mask) return Role::mask;
    if (declared.name == "position_ids") return Role::positions;
    if (declared.name == "cache_position") return Role::cache_positions;
    if (declared.name == past_marker) return Role::has_past;
    return is_past(declared) && declared.shape && !declared.is_sequence ? Role::state : Role::given;
}

std::vector<ValueInfo> Stage::needs() const {
    std::vector<ValueInfo> inputs;
    for (size_t i = 0; i < roles_.size(); ++i) {
        if (roles_[i] == Role::given) inputs.push_back(model_.inputs[i]);
    }
    return inputs;
}

Stage::Padding Stage::padding() const {
    if (!model_.ports.mask || model_.ports.caches.empty()) return Padding::impossible;
    if (traits_.appends_by_row) return Padding::after;
    return std::ranges::count(roles_, Role::positions) > 0 ? Padding::before : Padding::impossible;
}

/// For one row: no positions, or zeros where there is no such axis.
StridedTensor Stage::first_state(runtime::Device& device, const ValueInfo& declared) const {
    Shape shape;
    for (const Dimension& axis : declared.shape.value()) {
        const bool is_last = shape.size() + 1 == declared.shape->size();
        std::optional<int64_t> size = axis.size;
        if (shape.rank() == length_axis(declared)) size = 0;
        if (!size && (shape.empty() || axis.name.starts_with("batch"))) size = 1;
        if (!size && is_last) size = head_size_;
        require(size.has_value(), "neither the model nor its config tells the shape of '{}', {}", declared.name,
                describe(declared));
        shape.push_back(*size);
    }
    return exec::zeros(device, declared.dtype.value(), shape);
}

TokenIds Stage::run(runtime::Device& device, Step step, Held& held, const CacheUse& use, int64_t& plans) {
    exec::Executable& executable = model_.executable_on(device);
    const size_t first_of_sampler = roles_.size() - sampler_inputs;
    const auto argument_for = [&](size_t input) -> ir::Object {
        const ValueInfo& declared = model_.inputs[input];
        const auto integers = [&](const TokenIds& values, const Shape& shape) {
            return exec::cast(host_tensor(values, shape), declared.dtype.value());
        };
        switch (roles_[input]) {
            case Role::tokens: return integers(step.tokens, {step.rows, step.fresh});
            case Role::mask: return integers(step.mask, {step.rows, step.past + step.fresh});
            case Role::positions: return integers(step.positions, {step.rows, step.fresh});
            case Role::cache_positions: {
                TokenIds places(static_cast<size_t>(step.fresh));
                std::iota(places.begin(), places.end(), step.past);
                return integers(places, {step.fresh});
            }
            case Role::has_past: return exec::zeros(runtime::host_device(), DType::boolean, {step.past > 0 ? 1 : 0});
            case Role::sampler: return std::move(step.sampler[input - first_of_sampler]);
            default: break;
        }
        const auto found = held.find(declared.name);
        if (found != held.end()) return found->second;
        return roles_[input] == Role::state ? first_state(device, declared) : ir::Object();
    };
    ir::Objects arguments(executable.function().inputs.size());
    for (size_t i = 0; i < roles_.size(); ++i) arguments[i] = argument_for(i);

    // While the caches are not held, each can be freed as soon as a larger one has its contents.
    const std::vector<DecoderPorts::Cache>& caches = model_.ports.caches;
    const auto hold_caches = [&] {
        for (const DecoderPorts::Cache& cache : caches)
            held[model_.inputs[cache.input].name] = std::get<StridedTensor>(arguments[cache.input]);
    };
    for (const DecoderPorts::Cache& cache : caches) held[model_.inputs[cache.input].name] = {};
    ir::Objects outputs;
    std::vector<std::byte> chosen;
    try {
        outputs = model_.call(executable, arguments, {.plans_made = &plans}, use);
        chosen = exec::read_bytes(std::get<StridedTensor>(outputs[0]));
    } catch (...) {
        hold_caches();
        throw;
    }
    hold_caches();

    // A merged decoder gives the encoder's keys and values once, and empty tensors from then on.
    for (const auto& [output, input] : feeds_) {
        auto* present = std::get_if<StridedTensor>(&outputs[output]);
        if (present != nullptr && present->shape().numel() > 0) held[input] = std::move(*present);
    }
    TokenIds tokens(chosen.size() / sizeof(int64_t));
    require(std::ssize(tokens) == step.rows, "the model gave logits for {} rows, not {}", tokens.size(), step.rows);
    std::memcpy(tokens.data(), chosen.data(), chosen.size());
    return tokens;
}

}  // namespace muster::tasks
