#include "exec/replay.hpp"

#include "base/cancellation.hpp"
#include "base/error.hpp"
#include "base/small_buffer.hpp"
#include "exec/instance.hpp"
#include "exec/timed_launch.hpp"
#include "kernels/gpu/planners.hpp"
#include "trace/span.hpp"

namespace muster::exec {
namespace {

/// The records in which one replay's kernels report bad indices and the like, on a device where they cannot throw.
class Faults {
public:
    /// Clears the records, in the queue's order.
    Faults(const Program& program, hal::Queue& queue)
        : program_(program),
          queue_(queue),
          records_(program.fallible_commands.size()),
          storage_(*program.device, records_.size() * sizeof(gpu::FaultRecord), queue) {
        queue.upload(std::as_bytes(std::span(records_)), address());
    }

    hal::Address address() const { return {storage_.buffer()}; }

    /// Waits for the queue, and throws the earliest command's fault, if there is one.
    void check() {
        finish_unless_cancelled(*program_.device, queue_);
        queue_.download(address(), std::as_writable_bytes(std::span(records_)));
        for (size_t i = 0; i < records_.size(); ++i) {
            if (records_[i] == gpu::FaultRecord{}) continue;
            try {
                gpu::throw_fault(records_[i]);
            } catch (const Error& error) {
                const auto& origins = program_.commands[program_.fallible_commands[i]].origins;
                if (origins.empty()) throw;
                rethrow_with("[" + origins.front() + "]", error);
            }
        }
    }

private:
    const Program& program_;
    hal::Queue& queue_;
    std::vector<gpu::FaultRecord> records_;
    Storage storage_;
};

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

    std::optional<Faults> faults;
    if (!program.fallible_commands.empty()) slots.push_back(faults.emplace(program, queue).address());

    if (options.instance != nullptr) {
        options.instance->launch(queue, slots.view());
    } else if (trace::is_on()) {
        submit_traced(program, queue, slots.view());
    } else if (!program.commands.empty()) {
        queue.submit(program.commands, slots.view());
    }
    if (faults) faults->check();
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
