#include "kernels/gpu/planners.hpp"

#include "base/error.hpp"
#include "kernels/gpu/planning.hpp"
#include "ops/scalar.hpp"

namespace muster::gpu {

#include "kernels/gpu/source/faults.cl"

op::Operand plan(Planner& planner, const op::Primitive& primitive, op::Operands inputs, const op::Type& result) {
    const Request request{{}, planner, inputs, result};
    return primitive.apply([&]<class T>(const T& attributes) -> Operand {
        if constexpr (op::View<T>) {
            fail(ErrorCode::internal, "{} is a view, and needs no kernel", T::name);
        } else {
            return plan(request, attributes);
        }
    });
}

void throw_fault(const FaultRecord& record) {
    if (record[0] == fault_bad_index) op::fail_index(record[1], record[2]);
    if (record[0] == fault_division_by_zero) op::fail_division_by_zero();
    fail(ErrorCode::internal, "a kernel reported the unknown fault {}", record[0]);
}

}  // namespace muster::gpu
