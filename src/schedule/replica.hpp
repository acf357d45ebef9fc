#pragma once

#include <mutex>
#include <vector>

#include "exec/executable.hpp"

namespace muster::schedule {

using Tensors = std::vector<StridedTensor>;

/// Whether it is the device on which callers have their data and want their results.
bool is_the_host(const runtime::Device& device);

/// Copies the first bytes of a contiguous tensor that is complete, without waiting for its device's other work.
void download(const StridedTensor& source, std::span<std::byte> destination);

/// Where a caller wants the outputs of a run. A batch that runs in parts gives new tensors on the host all the same.
struct Delivery {
    std::span<const StridedTensor> destinations;  ///< as in exec::Bindings
    bool to_host = true;                          ///< otherwise they stay where they were computed
};

/// A model on one device, where its weights are placed once. While one thread's chunk computes, another's can be
/// uploaded or downloaded.
class Replica {
public:
    Replica(std::shared_ptr<const ir::Function> function, runtime::Device& device, const op::PlanOptions& options)
        : device_(device), executable_(std::move(function), device, options) {}

    runtime::Device& device() const { return device_; }
    exec::Executable& executable() { return executable_; }

    /// Inputs may be on any device. The outputs are on this one, contiguous and complete.
    Tensors run(Tensors inputs, const exec::Bindings& bindings = {});

    /// Plans for contiguous inputs of these types, and prepares the weights.
    void prepare(std::span<const op::Type> inputs);

private:
    Tensors compute(const Tensors& inputs, const exec::Bindings& bindings);

    runtime::Device& device_;
    exec::Executable executable_;
    std::recursive_mutex submitting_;  // held while a run asks whether to stop, which may run another
};

}  // namespace muster::schedule
