#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "muster/cancel.hpp"
#include "muster/export.h"
#include "muster/tensor.hpp"

namespace muster {

class Graph;

using CapturedFunction = std::function<std::vector<Tensor>(const std::vector<Tensor>& inputs)>;

/// Calls the function once, on copies of the examples, and keeps the ops that it calls on this thread, optimised as a
/// model's are. They must all be on one device.
///
/// Other tensors that it uses are read, or written, anew by every replay. Numbers, and the choices that its own code
/// makes, are fixed now: so reading a tensor on the host while capturing throws ErrorCode::invalid_state.
MUSTER_API Graph capture(const CapturedFunction& function, const std::vector<Tensor>& examples);

/// Whether the calling thread is inside `capture`.
MUSTER_API bool is_capturing();

/// A captured function. Copies of the handle share it, and any number of threads may replay it at once.
class MUSTER_API Graph {
public:
    /// Takes tensors of the examples' dtypes, ranks and device, and gives new contiguous ones. Other sizes are planned
    /// for as they come, unless the function looked at a size or wrote into a tensor. A replay that is stopped may
    /// have made some of its writes.
    std::vector<Tensor> operator()(const std::vector<Tensor>& inputs, const StopOptions& stop = {}) const;

    /// In traces and in the recorder. Plans for other shapes or strides have ids of their own.
    std::uint32_t id() const;

    Device device() const;
    std::size_t input_count() const;
    std::size_t output_count() const;

private:
    friend Graph capture(const CapturedFunction& function, const std::vector<Tensor>& examples);

    class State;
    explicit Graph(std::shared_ptr<State> state);

    std::shared_ptr<State> state_;
};

}  // namespace muster
