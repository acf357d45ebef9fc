#include "exec/replay.hpp"

#include <algorithm>

#include "base/cancellation.hpp"
#include "base/error.hpp"
#include "base/small_buffer.hpp"
#include "exec/faults.hpp"
#include "exec/instance.hpp"
#include "exec/timed_launch.hpp"
#include "trace/span.hpp"

namespace muster::exec {
namespace {

/// Whether another library can see any of them.
bool is_any_shared(Inputs inputs, Inputs destinations) {
    const auto is_shared = [](const StridedTensor* tensor) {
        return tensor != nullptr && tensor->storage->is_shared();
    };
    return std::ranges::any_of(inputs, is_shared) || std::ranges::any_of(destinations, is_shared);
}

void submit_traced(const Program& program, hal::Queue& queue, std::span<const hal::Address> slots) {
    if (program.commands.empty()) return;
    const trace::Label label = label_of(program, {0, std::ssize(program.commands)});
    TimedLaunch(*program.device, queue, label.name, std::make_shared<const trace::Legend>(trace::Legend{{}, {label}}))
        .submit(program.commands, 0, slots);
}

}  // namespace

std::vector<const StridedTensor*> pointers_to(std::span<const StridedTensor> tensors) {
    std::vector<const StridedTensor*> pointers;
    pointers.reserve(tensors.size());
    for (const StridedTensor& tensor : tensors) pointers.push_back(tensor.storage ? &tensor : nullptr);
    return pointers;
}

void* Arena::with_room(runtime::Device& device, hal::Queue& queue, int64_t bytes) {
    if (!storage_ || bytes > bytes_) {
        storage_.emplace(device, bytes, queue);
        bytes_ = bytes;
    }
    return storage_->buffer();
}

std::vector<StridedTensor> replay(const Program& program, Inputs inputs, const ReplayOptions& options) {
    runtime::Device& device = *program.device;
    hal::Queue& queue = options.queue != nullptr ? *options.queue : device.queue();
    SmallBuffer<hal::Address, 8> slots;
    for (const StridedTensor* input : inputs) slots.push_back(input != nullptr ? input->address() : hal::Address{});

    std::vector<StridedTensor> results;
    results.reserve(program.outputs.size());
    for (const Program::Output& output : program.outputs) {
        const size_t index = results.size();
        if (output.viewed_input >= 0) {
            const StridedTensor& input = *inputs[output.viewed_input];
            results.push_back({input.storage, output.dtype, output.layout});
            results.back().layout.offset += input.layout.offset;
        } else if (index < options.destinations.size() && options.destinations[index] != nullptr) {
            results.push_back(*options.destinations[index]);
        } else {
            const size_t bytes = static_cast<size_t>(output.layout.shape.numel()) * size_of(output.dtype);
            results.push_back({std::make_shared<Storage>(device, bytes, queue), output.dtype, output.layout});
        }
        slots.push_back(results.back().address());
    }

    Arena own;
    Arena& arena = options.arena != nullptr ? *options.arena : own;
    slots.push_back({program.arena_bytes > 0 ? arena.with_room(device, queue, program.arena_bytes) : nullptr});
    for (const auto& resident : program.residents) slots.push_back({resident->buffer()});

    const auto faults = program.fallible_commands.empty() ? nullptr : std::make_shared<Faults>(program, queue);
    if (faults) slots.push_back(faults->address());

    const bool is_shared = !device.is_host() && is_any_shared(inputs, options.destinations);
    if (is_shared) queue.wait_for_stream(nullptr);
    if (options.instance != nullptr) {
        options.instance->launch(queue, slots.view());
    } else if (trace::is_on()) {
        submit_traced(program, queue, slots.view());
    } else if (!program.commands.empty()) {
        queue.submit(program.commands, slots.view());
    }
    if (is_shared) queue.hold_back_stream(nullptr);
    if (faults && !options.defers_faults) faults->make();
    if (!device.is_host()) pass_on_checks(program, inputs, options.defers_faults ? faults : nullptr, results);
    return results;
}

void run_now(const char* name, std::shared_ptr<const hal::Kernel> kernel, const StridedTensor& source,
             const StridedTensor& destination) {
    const hal::Command command{name,
                               std::move(kernel),
                               {plan::bind(0, source.dtype, source.layout, false),
                                plan::bind(1, destination.dtype, destination.layout, true)}};
    const std::array slots{hal::Address{source.storage->buffer()}, hal::Address{destination.storage->buffer()}};
    hal::Queue& queue = destination.device().queue();
    if (!trace::is_on()) return queue.submit({&command, 1}, slots);
    const auto signature = std::make_shared<const Program::Signature>(
        Program::Signature{{{source.dtype, source.shape()}}, {destination.dtype, destination.shape()}});
    submit_traced({.device = &destination.device(), .commands = {command}, .signatures = {signature}}, queue, slots);
}

void wait_unless_cancelled(const hal::Event& event) {
    if (Cancellation::current() != nullptr) poll_until([&] { return event.is_reached(); });
    event.wait();
}

void finish_unless_cancelled(runtime::Device& device, hal::Queue& queue) {
    if (device.is_host() || Cancellation::current() == nullptr) return;
    try {
        wait_unless_cancelled(*queue.record());
    } catch (const Error& error) {
        device.note_failure(error);
        throw;
    }
}

}  // namespace muster::exec
