#pragma once

#include "tensor/strided_tensor.hpp"

namespace muster {

/// A copy of a contiguous tensor on another device, ordered with the work on both devices' compute queues. Unless it
/// is `blocking` it may return before the copy is made, and the source may still be changed or dropped at once.
StridedTensor transfer(const StridedTensor& source, runtime::Device& device, bool blocking);

}  // namespace muster
