#include "kernels/gpu/planners.hpp"

#include "base/error.hpp"

namespace muster::gpu {

op::Operand plan(Planner& planner, const op::Primitive& primitive, op::Operands, const op::Type&) {
    fail(ErrorCode::unsupported, "{} has no kernel for {}", planner.device().key, primitive.name());
}

void plan_copy(Planner& planner, const op::Operand&, const op::Operand&) {
    fail(ErrorCode::unsupported, "{} has no kernel for copying", planner.device().key);
}

void throw_fault(const FaultRecord& record) { fail(ErrorCode::internal, "unknown fault {}", record[0]); }

}  // namespace muster::gpu
