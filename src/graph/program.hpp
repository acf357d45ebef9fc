#pragma once

#include <memory>
#include <vector>

#include "graph/constant.hpp"

namespace muster::graph {

class Instance;

/// An absent input is null.
using Inputs = std::span<const StridedTensor* const>;

/// A tensor without storage counts as absent.
std::vector<const StridedTensor*> pointers_to(std::span<const StridedTensor> tensors);

/// Commands for inputs of fixed dtypes, shapes and strides. Replay only binds buffers and submits, and changes
/// nothing here, so any number of threads may replay at once.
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

    /// `destination`, if given, takes the only output in place of new memory. It must be contiguous, of the right
    /// type, and apart from the inputs; the output must not be a view. `queue` is the device's compute queue unless
    /// another of its queues is given.
    std::vector<StridedTensor> replay(Inputs inputs, const StridedTensor* destination = nullptr,
                                      hal::Queue* queue = nullptr) const;

    /// Makes the finished program a graph: it is in the recorder while it lives, and may be instantiated by its driver.
    void instantiate();

    /// About what it keeps in memory, apart from weights.
    size_t bytes() const;

    runtime::Device* device = nullptr;
    std::string_view name;  ///< the op, for an eager call
    std::vector<hal::Command> commands;
    std::vector<std::shared_ptr<const Signature>> signatures;  ///< for each command; a primitive's share one

    // The slots are the inputs, the outputs, the arena, the resident constants, and then any fault records.
    std::vector<Output> outputs;
    int64_t arena_bytes = 0;
    std::vector<std::shared_ptr<Storage>> residents;

    /// The command that each fault record is for. Where there are any, replay waits for its work to end.
    std::vector<int> fallible_commands;

    /// The commands, in order, whose effects their bindings do not tell: host steps, and writes to inputs.
    std::vector<int> barriers;

    /// What the residents were made of. Holding these is what lets later plans recognise and share them.
    std::vector<std::shared_ptr<Constant::Data>> constants;
    size_t generated_bytes = 0;  ///< of those among them that are no weights, and that no earlier plan answers for

    /// Null for an eager call. It is last, because it must not outlive the commands.
    std::shared_ptr<Instance> instance;
};

hal::Binding bind(int slot, DType dtype, const Layout& layout, bool writes);

/// Submits one kernel of (source, destination), outside any program.
void run_now(const char* name, std::shared_ptr<const hal::Kernel> kernel, const StridedTensor& source,
             const StridedTensor& destination);

}  // namespace muster::graph
