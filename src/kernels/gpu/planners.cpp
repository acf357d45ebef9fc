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

const char* name_of(op::GpuForm form) {
    constexpr std::array names{"the best kernels",
                               "tiles of 128",
                               "tiles of 64",
                               "tiles of 32",
                               "tiles of 32 in teams",
                               "tiles of 128 on tensor cores",
                               "tiles of 64 on tensor cores",
                               "tiles of 32 on tensor cores",
                               "the vendor's library"};
    return names.at(static_cast<size_t>(form));
}

void throw_fault(const FaultRecord& record) {
    if (record[0] == fault_bad_index) op::fail_index(record[1], record[2]);
    if (record[0] == fault_division_by_zero) op::fail_division_by_zero();
    fail(ErrorCode::internal, "a kernel reported the unknown fault {}", record[0]);
}

}  // namespace muster::gpu
