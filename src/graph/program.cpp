#include "graph/program.hpp"

#include <optional>

#include "base/small_buffer.hpp"
#include "graph/faults.hpp"
#include "graph/instance.hpp"
#include "graph/labels.hpp"
#include "graph/timed_launch.hpp"
#include "trace/span.hpp"

namespace muster::graph {
namespace {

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

std::vector<StridedTensor> Program::replay(Inputs inputs, const StridedTensor* destination, hal::Queue* queue) const {
    if (queue == nullptr) queue = &device->queue();
    SmallBuffer<hal::Address, 8> slots;
    for (const StridedTensor* input : inputs) slots.push_back(input != nullptr ? input->address() : hal::Address{});

    std::vector<StridedTensor> results;
    results.reserve(outputs.size());
    for (const Output& output : outputs) {
        if (output.viewed_input >= 0) {
            const StridedTensor& input = *inputs[output.viewed_input];
            results.push_back({input.storage, output.dtype, output.layout});
            results.back().layout.offset += input.layout.offset;
        } else if (destination != nullptr) {
            results.push_back(*destination);
        } else {
            const size_t bytes = static_cast<size_t>(output.layout.shape.numel()) * size_of(output.dtype);
            results.push_back({std::make_shared<Storage>(*device, bytes, *queue), output.dtype, output.layout});
        }
        slots.push_back(results.back().address());
    }

    std::optional<Storage> arena;
    slots.push_back({arena_bytes > 0 ? arena.emplace(*device, arena_bytes, *queue).buffer() : nullptr});
    for (const auto& resident : residents) slots.push_back({resident->buffer()});

    std::optional<Faults> faults;
    if (!fallible_commands.empty()) slots.push_back(faults.emplace(*this, *queue).address());

    if (instance) {
        instance->launch(*this, *queue, slots.view());
    } else if (trace::is_on()) {
        submit_traced(*this, *queue, slots.view());
    } else {
        queue->submit(commands, slots.view());
    }
    if (faults) faults->check();
    return results;
}

void Program::instantiate() { instance = std::make_shared<Instance>(*this); }

size_t Program::bytes() const {
    // Measured: a command with its kernel, signature and record, or a constant with what describes it.
    constexpr size_t item_bytes = 1024;
    return (commands.size() + constants.size()) * item_bytes + outputs.size() * sizeof(Output) + generated_bytes;
}

hal::Binding bind(int slot, DType dtype, const Layout& layout, bool writes) {
    const auto element = static_cast<int64_t>(size_of(dtype));
    const Range extent = layout.extent();
    return {slot, layout.offset * element, {extent.begin * element, extent.end * element}, writes};
}

void run_now(const char* name, std::shared_ptr<const hal::Kernel> kernel, const StridedTensor& source,
             const StridedTensor& destination) {
    const hal::Command command{
        name,
        std::move(kernel),
        {bind(0, source.dtype, source.layout, false), bind(1, destination.dtype, destination.layout, true)}};
    const std::array slots{hal::Address{source.storage->buffer()}, hal::Address{destination.storage->buffer()}};
    hal::Queue& queue = destination.device().queue();
    if (!trace::is_on()) return queue.submit({&command, 1}, slots);
    const auto signature = std::make_shared<const Program::Signature>(
        Program::Signature{{{source.dtype, source.shape()}}, {destination.dtype, destination.shape()}});
    submit_traced({.device = &destination.device(), .commands = {command}, .signatures = {signature}}, queue, slots);
}

}  // namespace muster::graph
