#pragma once

#include <memory>
#include <vector>

#include "ir/constant.hpp"

namespace muster::plan {

/// An absent input is null.
using Inputs = std::span<const StridedTensor* const>;

/// Commands for inputs of fixed dtypes, shapes and strides. Replay only binds buffers and submits, and changes nothing
/// here, so any number of threads may replay at once.
struct Program {
    struct Output {
        DType dtype;
        Layout layout;
        int viewed_input = -1;  ///< if it is a view of an input; otherwise it is contiguous, in a slot of its own
    };

    /// The types of the primitive that a command is for.
    struct Signature {
        std::vector<op::Type> inputs;
        op::Type output;
    };

    /// About what it keeps in memory, apart from weights.
    size_t bytes() const {
        // Measured: a command with its kernel, signature and record, or a constant with what describes it.
        constexpr size_t item_bytes = 1024;
        return (commands.size() + constants.size()) * item_bytes + outputs.size() * sizeof(Output) + generated_bytes;
    }

    runtime::Device* device = nullptr;
    std::string_view name;  ///< the op, for an eager call
    std::vector<hal::Command> commands;
    std::vector<std::shared_ptr<const Signature>> signatures;  ///< for each command; a primitive's share one

    // The slots are the inputs, the outputs, the arena, the resident constants, and then any fault records.
    std::vector<Output> outputs;
    int64_t arena_bytes = 0;
    std::vector<std::shared_ptr<Storage>> residents;

    std::vector<bool> reads_input;

    /// The inputs that it updates in place. Nobody else may see their memory.
    std::vector<int> consumed_inputs;

    /// The command that each fault record is for. Where there are any, replay waits for its work to end.
    std::vector<int> fallible_commands;

    /// The commands, in order, whose effects their bindings do not tell: callbacks, and writes to inputs that others
    /// may view.
    std::vector<int> barriers;

    /// What the residents were made of. Holding these is what lets later plans recognise and share them.
    std::vector<std::shared_ptr<ir::Constant::Data>> constants;
    size_t generated_bytes = 0;  ///< of those among them that are no weights, and that no earlier plan answers for
};

inline hal::Binding bind(int slot, DType dtype, const Layout& layout, bool writes) {
    const auto element = static_cast<int64_t>(size_of(dtype));
    const Range extent = layout.extent();
    return {slot, layout.offset * element, {extent.begin * element, extent.end * element}, writes};
}

}  // namespace muster::plan
