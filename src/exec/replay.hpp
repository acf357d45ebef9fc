#pragma once

#include <optional>
#include <vector>

#include "plan/program.hpp"

namespace muster::exec {

class Instance;
using plan::Inputs;
using plan::Program;

/// A tensor without storage counts as absent.
std::vector<const StridedTensor*> pointers_to(std::span<const StridedTensor> tensors);

/// Memory for intermediates that one replay after another uses, on one queue. It grows to the most that any needs.
class Arena {
public:
    void* with_room(runtime::Device& device, hal::Queue& queue, int64_t bytes);

private:
    std::optional<Storage> storage_;
    int64_t bytes_ = 0;
};

/// What a replay uses in place of its defaults.
struct ReplayOptions {
    /// For the first outputs, in place of new memory; null for none. Each is contiguous, aligned, of the output's type
    /// and apart from the inputs, and its output is no view.
    Inputs destinations;

    hal::Queue* queue = nullptr;   ///< one of the device's, in place of its compute queue
    Arena* arena = nullptr;        ///< in place of a block of the allocator
    Instance* instance = nullptr;  ///< the program's, to launch it as a graph

    /// A bad index or the like is then thrown when a result is read, so that this need not wait for the device.
    bool defers_faults = false;
};

std::vector<StridedTensor> replay(const Program& program, Inputs inputs, const ReplayOptions& options = {});

/// Submits one kernel of (source, destination), outside any program.
void run_now(const char* name, std::shared_ptr<const hal::Kernel> kernel, const StridedTensor& source,
             const StridedTensor& destination);

/// If it is cancelled, the device goes on with the work that it has been given.
void wait_unless_cancelled(const hal::Event& event);

/// Call it before a download, which cannot be cancelled, so that it has nothing to wait for.
void finish_unless_cancelled(runtime::Device& device, hal::Queue& queue);

}  // namespace muster::exec
