#pragma once

#include "kernels/gpu/launching.hpp"

namespace muster::gpu {

/// The positions that sort each line of int64 indices by where they point in an axis of `size`. Ties keep their order.
Operand order_of_indices(Planner& planner, const Operand& indices, int axis, int64_t size);

}  // namespace muster::gpu
