#pragma once

// Eager calls on public tensors. An undefined tensor is an absent input. Errors begin with the op's name in brackets.

#include <span>
#include <vector>

#include "exec/capture.hpp"
#include "muster/tensor.hpp"
#include "ops/named_op.hpp"

namespace muster {

/// Runs on the inputs' device, or on the current one if there are none. An output that only rearranges an input is a
/// view of it; the others are new and contiguous.
std::vector<Tensor> call(const op::NamedOp& op, std::span<const Tensor> inputs, const op::Attributes& attributes = {});

/// Writes the op's only output into `out`, which must have its dtype and shape. It may be strided, or overlap an input.
void call_into(const Tensor& out, const op::NamedOp& op, std::span<const Tensor> inputs,
               const op::Attributes& attributes = {});

/// Copies between tensors of one dtype, shape and device, which may be strided and may overlap.
void copy_into(const Tensor& destination, const Tensor& source);

/// A new contiguous tensor with the same elements.
Tensor copy_of(const Tensor& tensor);

/// Runs it at once, and writes it down if the thread is capturing.
void run_callback(std::string label, const std::shared_ptr<const ir::Callback>& callback, runtime::Device& device);

// Inside `capture` the calls above are also written down. What else it must know of, it is told through these.

/// The calling thread's capture, or null. Throws if the tensors are part of another's.
exec::Capture* capture_using(std::span<const Tensor> tensors);

/// Throws ErrorCode::invalid_state if a capture rules out using its values outside ops.
void check_host_access(const Tensor& tensor);

void note_size_read(const Tensor& tensor);

/// For a tensor that no op made. Returns it.
Tensor note_new(Tensor tensor, bool owns_memory = true);

}  // namespace muster
