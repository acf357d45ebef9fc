#pragma once

#include <mutex>
#include <vector>

#include "graph/executable.hpp"

namespace muster::schedule {

using Tensors = std::vector<StridedTensor>;

/// Whether it is the device on which callers have their data and want their results.
bool is_the_host(const runtime::Device& device);

/// Copies the first bytes of a contiguous tensor that is complete, without waiting for its device's other work.
void download(const StridedTensor& source, std::span<std::byte> destination);

/// The tensor itself if it is on the host, otherwise a copy there.
StridedTensor on_the_host(const StridedTensor& tensor);

/// A model on one device, where its weights are placed once. While one thread's chunk computes, another's can be
/// uploaded or downloaded.
class Replica {
public:
    Replica(graph::Source source, runtime::Device& device, const op::PlanOptions& options)
        : device_(device), executable_(std::move(source), device, options) {}

    runtime::Device& device() const { return device_; }
    const graph::Source& source() const { return executable_.source(); }

    /// Inputs may be on any device. The outputs are on this one, contiguous and complete.
    Tensors run(Tensors inputs);

    /// Plans for contiguous inputs of these types, and prepares the weights.
    void prepare(std::span<const op::Type> inputs);

private:
    Tensors compute(const Tensors& inputs);

    runtime::Device& device_;
    graph::Executable executable_;
    std::mutex submitting_;
};

}  // namespace muster::schedule
