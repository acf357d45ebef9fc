#pragma once

// An eager call is a program of one op, planned once for each signature.

#include "exec/replay.hpp"
#include "ops/named_op.hpp"

namespace muster::exec {

/// What eager calls, and the functions captured from them, are planned with.
op::PlanOptions eager_options();
void set_eager_precision(Precision precision);

/// To the attribute "dtype".
extern const op::NamedOp cast_op;

/// How constants are computed.
const ir::Evaluator& evaluator();

/// Runs on the inputs' device, or on the current one if there are none. Outputs may be views of inputs.
std::vector<StridedTensor> call(const op::NamedOp& op, Inputs inputs, const op::Attributes& attributes);

/// The same for an op with one output, into a tensor of its type, which may be strided and may overlap an input.
void call_into(const StridedTensor& destination, const op::NamedOp& op, Inputs inputs,
               const op::Attributes& attributes);

/// Runs one primitive, without passes, into a new contiguous tensor. An absent input has no storage.
void run_primitive(const op::Primitive& primitive, const std::vector<StridedTensor>& inputs,
                   const StridedTensor& destination, const op::PlanOptions& options);

/// Between tensors of one type, which may overlap.
void copy_into(const StridedTensor& destination, const StridedTensor& source);

/// Throws unless a result of this type can be written into it.
void check_destination(const StridedTensor& destination, DType dtype, const Shape& shape);

void fill_with_zeros(const StridedTensor& destination);

// New and contiguous.
StridedTensor zeros(runtime::Device& device, DType dtype, const Shape& shape);
StridedTensor copy_of(const StridedTensor& tensor);

/// The tensor itself if it is contiguous, otherwise a copy that is.
StridedTensor contiguous(const StridedTensor& tensor);

/// The elements in row-major order.
std::vector<std::byte> read_bytes(const StridedTensor& tensor);

/// The only element, converted. Throws if there are more, or none.
int64_t read_integer(const StridedTensor& tensor);

/// The tensor itself if it has this dtype, otherwise a converted copy.
StridedTensor cast(const StridedTensor& tensor, DType dtype);

/// The tensor itself if it is on the device, otherwise a contiguous copy there, which is complete if that is the host.
StridedTensor moved_to(const StridedTensor& tensor, runtime::Device& device);

}  // namespace muster::exec
