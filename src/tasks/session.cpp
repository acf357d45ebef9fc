#include "tasks/session.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "exec/eager.hpp"

namespace muster::tasks {
namespace {

/// What follows the prefix, so that "past_key_values.0.key" and "present.0.key" agree.
std::optional<std::string_view> cache_suffix(std::string_view name, std::string_view prefix) {
    if (!name.starts_with(prefix)) return std::nullopt;
    name.remove_prefix(prefix.size());
    constexpr std::string_view optional_part = "_key_values";
    return name.starts_with(optional_part) ? name.substr(optional_part.size()) : name;
}

bool is_empty_tensor(const ir::Object& object) {
    const auto* tensor = std::get_if<StridedTensor>(&object);
    return tensor != nullptr && tensor->shape().numel() == 0;
}

/// The sizes that the given inputs tell for the open axes of a first state.
class OpenAxes {
public:
    OpenAxes(const LoadedModel& model, const ir::Objects& inputs) {
        for (size_t i = 0; i < inputs.size(); ++i) {
            const auto* tensor = std::get_if<StridedTensor>(&inputs[i]);
            const auto& axes = model.input_at(i).shape;
            if (tensor == nullptr || !axes || axes->size() != tensor->shape().size()) continue;
            for (int axis = 0; axis < tensor->shape().rank(); ++axis) {
                const Dimension& declared = (*axes)[axis];
                if (declared.size) continue;
                if (axis == 0 && !batch_) batch_ = tensor->shape()[0];
                if (!declared.name.empty())
                    (axis == 0 ? first_axes_ : later_axes_).emplace(declared.name, tensor->shape()[axis]);
            }
        }
    }

    /// An axis that is named as another input's first is the batch, and any other open one is empty, as a cache's
    /// length is. With `fills_all` other names count too, and without a batch so far the first open axis is taken for
    /// it.
    Shape shape_of(const ValueInfo& state, bool fills_all) const {
        require(state.shape.has_value(),
                "the model does not declare the shape of state '{}', so the first run must give it", state.name);
        const auto is_batch = [&](const Dimension& axis) { return !axis.size && first_axes_.contains(axis.name); };
        bool lacks_batch = fills_all && std::ranges::none_of(*state.shape, is_batch);
        Shape shape;
        for (const Dimension& axis : *state.shape) {
            if (axis.size || is_batch(axis)) {
                shape.push_back(axis.size ? *axis.size : first_axes_.at(axis.name));
            } else if (fills_all && later_axes_.contains(axis.name)) {
                shape.push_back(later_axes_.at(axis.name));
            } else {
                shape.push_back(std::exchange(lacks_batch, false) ? batch_.value_or(1) : 0);
            }
        }
        return shape;
    }

private:
    std::optional<int64_t> batch_;
    std::map<std::string, int64_t> first_axes_;
    std::map<std::string, int64_t> later_axes_;
};

StridedTensor zeros(runtime::Device& device, DType dtype, const Shape& shape) {
    const std::vector<std::byte> zero(size_of(dtype));
    StridedTensor element = StridedTensor::from_host(device, dtype, {}, zero);
    element.layout = element.layout.broadcast_to(shape);
    return exec::copy_of(element);
}

}  // namespace

/// Turns a second caller away, who would otherwise share the arena.
class Session::Turn {
public:
    explicit Turn(std::atomic<bool>& is_busy) : is_busy_(is_busy) {
        if (is_busy.exchange(true)) fail(ErrorCode::invalid_state, "the session is running; make one for each thread");
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { is_busy_ = false; }

private:
    std::atomic<bool>& is_busy_;
};

Session::Session(std::shared_ptr<LoadedModel> model, runtime::Device& device,
                 const std::optional<std::map<std::string, std::string>>& state)
    : model_(std::move(model)),
      executable_(model_->executable_on(device)),
      is_state_(executable_.function().inputs.size()) {
    if (state) {
        for (const auto& [output, input] : *state) add_state(output, input);
        return;
    }
    std::map<std::string_view, std::string_view> pasts;
    for (size_t i = 0; i < is_state_.size(); ++i) {
        const std::string& name = model_->input_at(i).name;
        if (const auto suffix = cache_suffix(name, "past")) pasts.emplace(*suffix, name);
    }
    for (const ValueInfo& output : model_->outputs) {
        const auto suffix = cache_suffix(output.name, "present");
        if (suffix && pasts.contains(*suffix)) add_state(output.name, pasts.at(*suffix));
    }
}

void Session::add_state(std::string_view output, std::string_view input) {
    const size_t from = model_->find_output(output);
    const std::optional<size_t> to = model_->find_input(input);
    require(to.has_value(), "input '{}' cannot be state: the model's outputs do not depend on it", input);
    require(!is_state_[*to], "two outputs feed the state '{}'", input);
    const ValueInfo& given = model_->outputs[from];
    const ValueInfo& taken = model_->input_at(*to);
    require(!given.dtype || (given.dtype == taken.dtype && given.is_sequence == taken.is_sequence),
            "output '{}' is {}, and cannot feed input '{}', which is {}", output, describe(given), input,
            describe(taken));
    is_state_[*to] = true;
    states_.push_back({from, *to});
}

std::map<std::string, std::string> Session::state_names() const {
    std::map<std::string, std::string> names;
    for (const State& state : states_) names[model_->outputs[state.output].name] = model_->input_at(state.input).name;
    return names;
}

void Session::reset() {
    const Turn turn(is_busy_);
    for (State& state : states_) state.value = {};
}

/// Declarations do not tell a cache's length from a recurrent network's batch. So a state that was never given starts
/// empty if the model can go on from that, and otherwise as zeros.
ir::Objects Session::call(ir::Objects& inputs, std::span<const StridedTensor> destinations) {
    std::vector<const State*> fresh;
    for (const State& state : states_) {
        const ValueInfo& declared = model_->input_at(state.input);
        const bool may_be_missing = declared.is_optional || state.input >= model_->inputs.size();
        if (inputs[state.input].index() != 0 || may_be_missing) continue;
        if (declared.is_sequence) inputs[state.input] = std::make_shared<ir::List>(ir::List{declared.dtype.value()});
        if (!declared.is_sequence) fresh.push_back(&state);
    }
    const auto run = [&] { return model_->call(executable_, inputs, {destinations, &arena_}); };
    if (fresh.empty()) return run();

    const OpenAxes axes(*model_, inputs);
    const auto start = [&](bool fills_all) {
        for (const State* state : fresh) {
            const ValueInfo& declared = model_->input_at(state->input);
            inputs[state->input] = zeros(device(), declared.dtype.value(), axes.shape_of(declared, fills_all));
        }
        return run();
    };
    const auto is_in_doubt = [&](const State* state) {
        return axes.shape_of(model_->input_at(state->input), false) !=
               axes.shape_of(model_->input_at(state->input), true);
    };
    if (std::ranges::none_of(fresh, is_in_doubt)) return start(false);
    try {
        ir::Objects outputs = start(false);
        const auto stays_empty = [&](const State* state) {
            return is_in_doubt(state) && is_empty_tensor(outputs[state->output]);
        };
        if (std::ranges::none_of(fresh, stays_empty)) return outputs;
    } catch (const Error& error) {
        if (error.code() != ErrorCode::invalid_argument) throw;
    }
    return start(true);
}

std::vector<std::optional<ir::Object>> Session::run(Request request) {
    const Turn turn(is_busy_);
    const std::vector<StridedTensor> destinations = model_->bind_outputs(request);
    std::vector<std::string> notes;
    ir::Objects inputs = model_->bind_inputs(request, is_state_, notes);

    // The caller may change what it gave or gets, so the state is never in its memory.
    std::vector<StridedTensor> direct = destinations;
    std::vector<bool> was_given;
    for (const State& state : states_) {
        was_given.push_back(inputs[state.input].index() != 0);
        if (!was_given.back()) inputs[state.input] = state.value;
        if (!direct.empty()) direct[state.output] = {};
    }
    ir::Objects outputs = call(inputs, direct);

    ir::Objects next;
    std::vector<bool> is_left_out(outputs.size());
    for (const State& state : states_) {
        const auto* old =
            is_empty_tensor(outputs[state.output]) ? std::get_if<StridedTensor>(&inputs[state.input]) : nullptr;
        const bool is_callers = was_given[next.size()];
        next.push_back(old == nullptr ? outputs[state.output] : ir::Object(is_callers ? exec::copy_of(*old) : *old));
        is_left_out[state.output] = destinations.empty() || !destinations[state.output].storage;
        if (is_left_out[state.output]) outputs[state.output] = {};
    }
    model_->deliver(outputs, destinations, request.to_host);

    std::vector<std::optional<ir::Object>> results(outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
        if (!is_left_out[i]) results[i] = std::move(outputs[i]);
    }
    for (size_t i = 0; i < states_.size(); ++i) states_[i].value = std::move(next[i]);
    return results;
}

}  // namespace muster::tasks
