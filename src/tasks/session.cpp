#include "tasks/session.hpp"

#include <unordered_set>

#include "base/error.hpp"
#include "exec/eager.hpp"
#include "sys/threads.hpp"

namespace muster::tasks {
namespace {

bool is_empty_tensor(const ir::Object& object) {
    const auto* tensor = std::get_if<StridedTensor>(&object);
    return tensor != nullptr && tensor->shape().numel() == 0;
}

/// The memory of tensors that only the session can see, and which it never changes.
using Storages = std::unordered_set<const void*>;

void add_storages(Storages& storages, const ir::Object& object) {
    if (const auto* tensor = std::get_if<StridedTensor>(&object)) storages.insert(tensor->storage.get());
    if (const auto* list = std::get_if<std::shared_ptr<ir::List>>(&object)) {
        for (const StridedTensor& item : (*list)->items) storages.insert(item.storage.get());
    }
}

}  // namespace

/// Turns a second caller away, who would otherwise share the arena. One in the parent of a fork does not count.
class Session::Turn {
public:
    explicit Turn(std::atomic<int>& busy_at_depth) : busy_at_depth_(busy_at_depth) {
        if (busy_at_depth.exchange(fork_depth()) == fork_depth())
            fail(ErrorCode::invalid_state, "the session is running; make one for each thread");
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { busy_at_depth_ = idle; }

private:
    std::atomic<int>& busy_at_depth_;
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
    std::vector<ValueInfo> inputs = model_->inputs;
    inputs.insert(inputs.end(), model_->overridable.begin(), model_->overridable.end());
    for (const auto [output, input] : present_to_past(inputs, model_->outputs))
        add_state(model_->outputs[output].name, inputs[input].name);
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
    states_.push_back({{from, *to}});
}

std::map<std::string, std::string> Session::state_names() const {
    std::map<std::string, std::string> names;
    for (const State& state : states_) names[model_->outputs[state.output].name] = model_->input_at(state.input).name;
    return names;
}

void Session::reset() {
    const Turn turn(busy_at_depth_);
    for (State& state : states_) state.value = {};
}

ir::Objects Session::call(ir::Objects& inputs, std::span<const StridedTensor> destinations, bool defers_faults) {
    std::vector<StateLink> fresh;
    Storages old;
    std::vector<bool> is_state_output(model_->outputs.size());
    for (const State& state : states_) {
        add_storages(old, state.value);
        is_state_output[state.output] = true;
        const ValueInfo& declared = model_->input_at(state.input);
        const bool may_be_missing = declared.is_optional || state.input >= model_->inputs.size();
        if (inputs[state.input].index() != 0 || may_be_missing) continue;
        if (declared.is_sequence) inputs[state.input] = std::make_shared<ir::List>(ir::List{declared.dtype.value()});
        if (!declared.is_sequence) fresh.push_back(state);
    }
    const exec::Bindings bindings{destinations,
                                  &arena_,
                                  [&](size_t output, const StridedTensor& tensor) {
                                      return is_state_output[output] && old.contains(tensor.storage.get());
                                  },
                                  {},
                                  nullptr,
                                  defers_faults};
    // A cache grows where it lies, which leaves all that the old state shows as it was.
    const auto is_kept = [&](const DecoderPorts::Cache& cache) {
        return std::ranges::any_of(states_, [&](const State& state) { return state == cache; });
    };
    const auto is_own = [&](const DecoderPorts::Cache& cache) {
        const auto* tensor = std::get_if<StridedTensor>(&inputs[cache.input]);
        return tensor != nullptr && old.contains(tensor->storage.get());
    };
    const bool keeps = std::ranges::all_of(model_->ports.caches, is_kept);
    const CacheUse use{.may_extend = keeps && std::ranges::all_of(model_->ports.caches, is_own), .keeps_room = keeps};
    const auto run = [&] { return model_->call(executable_, inputs, bindings, use); };
    return fresh.empty() ? run() : run_from_zeros(*model_, device(), fresh, inputs, run);
}

std::vector<std::optional<ir::Object>> Session::run(Request request) {
    const Turn turn(busy_at_depth_);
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
    // A run that fails must leave the state as it was, and so has to know now.
    ir::Objects outputs = call(inputs, direct, !request.to_host && states_.empty());

    ir::Objects next;
    std::vector<bool> is_left_out(outputs.size());
    for (const State& state : states_) {
        const auto* given = was_given[next.size()] ? std::get_if<StridedTensor>(&inputs[state.input]) : nullptr;
        if (!is_empty_tensor(outputs[state.output])) {
            next.push_back(outputs[state.output]);
        } else {
            next.push_back(given != nullptr ? ir::Object(exec::copy_of(*given)) : state.value);
        }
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
