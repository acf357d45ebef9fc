#include "graph/program.hpp"

#include <optional>

#include "base/small_buffer.hpp"
#include "graph/faults.hpp"

namespace muster::graph {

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

    queue->submit(commands, slots.view());
    if (faults) faults->check();
    return results;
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
    destination.device().queue().submit({&command, 1}, slots);
}

}  // namespace muster::graph
