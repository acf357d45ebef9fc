#pragma once

// Windows over images whose channels lie apart, as PyTorch's do and a single one does. They are vectorised along the
// rows, which saves turning the image channels-last and back. Each plans nothing, and returns no operand, where that
// would be slower.

#include "kernels/cpu/planning.hpp"

namespace muster::cpu {

Operand plan_on_planes(const Request& request, const op::Pool& pool);
Operand plan_on_planes(const Request& request, const op::Conv& conv);

}  // namespace muster::cpu
