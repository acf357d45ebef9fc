#include "exec/capture.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/error.hpp"
#include "base/fork_safe_mutex.hpp"
#include "base/key.hpp"
#include "exec/eager.hpp"
#include "runtime/registry.hpp"

namespace muster::exec {
namespace {

thread_local Capture* this_threads = nullptr;

/// The memory whose contents differ from one replay to the next, with the capture that it is part of.
struct Claims {
    ForkSafeMutex mutex{LockRank::leaf};
    std::unordered_map<const Storage*, const Capture*> owners;
};

Claims& claims() {
    static auto* const instance = new Claims;
    return *instance;
}

const Capture* owner_of(const StridedTensor& tensor) {
    const std::scoped_lock lock(claims().mutex);
    const auto found = claims().owners.find(tensor.storage.get());
    return found != claims().owners.end() ? found->second : nullptr;
}

void drop_claims(const Capture* owner) {
    const std::scoped_lock lock(claims().mutex);
    std::erase_if(claims().owners, [&](const auto& entry) { return entry.second == owner; });
}

}  // namespace

const op::NamedOp copy_op{"copy", [](op::Builder&, std::span<const op::Value> inputs, const op::Attributes&) {
                              return op::Values{inputs[0]};
                          }};

Capture::Capture(Inputs examples) {
    refuse("start another capture");
    for_use_of(examples);
    for (const StridedTensor* example : examples) {
        use_device(example->device());
        arguments_.push_back(std::make_shared<const StridedTensor>(copy_of(*example)));
    }
    try {
        for (const auto& argument : arguments_) {
            const StridedTensor& view = *argument;
            captured_.arguments.push_back({view.dtype, view.shape()});
            claim(view, captured_.function->inputs.emplace_back(new_variable())).is_argument = true;
            variables_[&view] = captured_.function->inputs.back();
        }
    } catch (...) {
        drop_claims(this);
        throw;
    }
    this_threads = this;
    ++open_count;
}

Capture::~Capture() {
    --open_count;
    this_threads = nullptr;
    drop_claims(this);
}

void Capture::refuse(const char* what) {
    if (this_threads != nullptr) fail(ErrorCode::invalid_state, "cannot {} during capture", what);
}

Capture* Capture::current() { return this_threads; }

Capture* Capture::for_use_of(Inputs tensors) {
    for (const StridedTensor* tensor : tensors) {
        const Capture* owner = tensor != nullptr ? owner_of(*tensor) : nullptr;
        if (owner == nullptr || owner == this_threads) continue;
        fail(ErrorCode::invalid_state,
             "a tensor that is being captured cannot be used by another thread or a host function: replays would not "
             "repeat that");
    }
    return this_threads;
}

Capture::Pause::Pause() : paused_(std::exchange(this_threads, nullptr)) {}
Capture::Pause::~Pause() { this_threads = paused_; }

void Capture::check_host_access(const StridedTensor& tensor) {
    const bool is_older = this_threads != nullptr && this_threads->memory_of(tensor) == nullptr;
    if (!is_older && owner_of(tensor) == nullptr) return;
    fail(ErrorCode::invalid_state,
         "a {}{} tensor cannot be read on the host or moved during capture: replays would go on using its present "
         "values",
         tensor.dtype, tensor.shape());
}

void Capture::note_new(const StridedTensor& tensor, bool owns_memory) {
    const auto role = owns_memory ? Memory::Role::made_on_host : Memory::Role::wrapped;
    memories_[tensor.storage.get()] = {tensor.storage, tensor.dtype, tensor.layout, role};
}

void Capture::note_size_read(const StridedTensor& tensor) {
    if (is_variable(tensor)) fix_sizes("looked at a tensor's shape");
}

void Capture::fix_sizes(const char* why) {
    if (captured_.why_sizes_are_fixed == nullptr) captured_.why_sizes_are_fixed = why;
}

Capture::Memory* Capture::memory_of(const StridedTensor& tensor) {
    const auto found = memories_.find(tensor.storage.get());
    return found != memories_.end() ? &found->second : nullptr;
}

bool Capture::is_variable(const StridedTensor& tensor) {
    const Memory* memory = memory_of(tensor);
    return memory != nullptr && memory->role == Memory::Role::variable;
}

Capture::Memory& Capture::claim(const StridedTensor& tensor, int variable) {
    Memory& memory = memories_[tensor.storage.get()];
    memory = {tensor.storage, tensor.dtype, tensor.layout, Memory::Role::variable, variable};
    const std::scoped_lock lock(claims().mutex);
    claims().owners[tensor.storage.get()] = this;
    return memory;
}

void Capture::use_device(runtime::Device& device) {
    if (captured_.device == nullptr) captured_.device = &device;
    if (captured_.device == &device) return;
    fail(ErrorCode::unsupported, "a captured function must keep to one device, and this one uses {} and {}",
         captured_.device->info().key, device.info().key);
}

int Capture::variable_of(const StridedTensor& tensor) {
    use_device(tensor.device());
    return is_variable(tensor) ? variables_.at(&tensor) : hold(tensor);
}

int Capture::hold(const StridedTensor& tensor) {
    const std::string view((Key() << tensor.dtype << tensor.layout).bytes());
    const auto [found, is_new] = held_[tensor.storage.get()].try_emplace(view, captured_.held.size());
    if (is_new) {
        captured_.held.push_back(tensor);
        captured_.function->inputs.push_back(new_variable());
    }
    return captured_.function->inputs[arguments_.size() + found->second];
}

void Capture::add_node(std::string_view name, std::vector<int> inputs, std::vector<int> outputs,
                       decltype(ir::Function::Node::action) action) {
    std::vector<ir::Function::Node>& nodes = captured_.function->nodes;
    nodes.push_back(
        {fmt::format("{} #{}", name, nodes.size() + 1), std::move(inputs), std::move(outputs), std::move(action)});
}

void Capture::add_call(const op::NamedOp& op, Inputs inputs, const op::Attributes& attributes, Inputs outputs) {
    std::vector<int> taken;
    std::vector<int> given;
    for (const StridedTensor* input : inputs) taken.push_back(input != nullptr ? variable_of(*input) : ir::absent);
    const auto any_input = [&](const auto& test) {
        return std::ranges::any_of(inputs,
                                   [&](const StridedTensor* input) { return input != nullptr && test(*input); });
    };
    for (const StridedTensor* output : outputs) {
        const StridedTensor& view = *output;
        use_device(view.device());
        const bool is_view = any_input([&](const StridedTensor& input) { return input.storage == view.storage; });
        if (is_view && !is_variable(view)) {
            // A view of a held tensor never moves, so it can be held in its turn.
            given.push_back(ir::absent);
            if (any_input([&](const StridedTensor& input) { return is_variable(input); }))
                fix_sizes("shaped a view after another tensor");
            continue;
        }
        variables_[&view] = given.emplace_back(new_variable());
        if (!is_view) claim(view, given.back());
    }
    add_node(op.name, std::move(taken), std::move(given), ir::Op{CapturedCall{&op, attributes, outputs.size()}});
}

void Capture::add_callback(std::string label, std::shared_ptr<const ir::Callback> callback, runtime::Device& device) {
    use_device(device);
    captured_.function->nodes.push_back({std::move(label), {}, {}, std::move(callback)});
}

size_t Capture::input_position(int variable) const {
    const std::vector<int>& inputs = captured_.function->inputs;  // in the order in which they were made
    return std::ranges::lower_bound(inputs, variable) - inputs.begin();
}

void Capture::add_seed(const StridedTensor& seed) { captured_.seeds.push_back(input_position(variable_of(seed))); }

int Capture::add_copy(int source) {
    const int copy = new_variable();
    add_node(copy_op.name, {source}, {copy}, ir::Op{CapturedCall{&copy_op, {}, 1}});
    return copy;
}

void Capture::add_write(int source, int destination) {
    add_node("write", {destination, source}, {}, ir::Write{});
    captured_.written.push_back(input_position(destination));
}

/// Each call of the function would make this memory afresh, so each replay starts from what it holds now.
void Capture::keep_first_contents(Memory& memory) {
    const StridedTensor whole = memory.whole();
    const StridedTensor first = copy_of(whole);
    for (const auto& [view, position] : std::exchange(held_[whole.storage.get()], {})) {
        captured_.held[position].storage = first.storage;
    }
    claim(whole, hold(first));
}

void Capture::copy_into(const StridedTensor& destination, const StridedTensor& source) {
    use_device(destination.device());
    check_destination(destination, source.dtype, source.shape());
    int value = variable_of(source);
    Memory* memory = memory_of(destination);
    if (memory != nullptr && memory->role == Memory::Role::made_on_host) keep_first_contents(*memory);
    fix_sizes("wrote into a tensor");

    const bool has_other_views = destination.storage.use_count() > 1;
    value = add_copy(value);
    if (is_variable(destination) && has_other_views) {
        memory->role = Memory::Role::held_temporary;
        captured_.holds_temporaries = true;
        add_write(add_copy(memory->variable), hold(memory->whole()));
    }
    if (!is_variable(destination)) {
        add_write(value, hold(destination));
        if (memory != nullptr && memory->is_argument) add_write(add_copy(hold(memory->whole())), memory->variable);
    } else if (memory->is_argument) {
        add_write(value, memory->variable);
    } else {
        variables_[&destination] = value;
        claim(destination, value);
    }
    exec::copy_into(destination, source);
}

Captured Capture::finish(Inputs outputs) && {
    for_use_of(outputs);
    for (const StridedTensor* output : outputs) {
        require(output != nullptr, "the captured function returned an undefined tensor");
        captured_.function->outputs.push_back(variable_of(*output));
    }
    if (captured_.device == nullptr) captured_.device = &runtime::current_device();
    return std::move(captured_);
}

}  // namespace muster::exec
