#pragma once

// What the graph layer asks of the portable kernels, and what it gives them.

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "hal/driver.hpp"
#include "hal/launch.hpp"
#include "ops/planner.hpp"
#include "ops/primitive.hpp"

namespace muster::gpu {

/// A kernel cannot throw, so the first to meet a bad index or the like writes it here. All zero means no fault.
using FaultRecord = std::array<int64_t, 4>;

/// A small case of a primitive, for which a form needs the same kernel as for the work in hand.
struct Trial {
    op::GpuForm form;
    op::Primitive primitive;
    std::vector<std::optional<op::Type>> inputs;
    op::Type result;
};

/// For people: "tiles of 128 on tensor cores".
const char* name_of(op::GpuForm form);

class Planner : public op::Planner {
public:
    virtual const hal::DeviceInfo& device() const = 0;

    /// Compiled once for each source, and kept in memory and on disk. Throws if it does not compile.
    virtual std::shared_ptr<const hal::Function> load(const std::string& source, const std::string& entry) = 0;

    virtual hal::LibraryKernel vendor_gemm(const hal::Gemm& gemm) = 0;

    /// Whether the form gives what small tiles do. The first to ask on a device runs both.
    virtual bool passes(const Trial& trial) = 0;

    /// Whether its first element will be at a multiple of hal::vector_bytes in every replay. That of an absent one is.
    virtual bool is_aligned(const op::Operand& operand) const = 0;

    /// A zeroed FaultRecord for the next command, which lists it among what it writes. A program that has any waits
    /// for its work to end, and passes those that are not zero to `throw_fault`.
    virtual op::Operand fault_record() = 0;
};

/// As cpu::plan. Throws ErrorCode::unsupported for f64 on a device without it.
op::Operand plan(Planner& planner, const op::Primitive& primitive, op::Operands inputs, const op::Type& result);

/// Between operands of one type that is not empty.
void plan_copy(Planner& planner, const op::Operand& source, const op::Operand& destination);

/// Throws what the CPU's kernel would have.
[[noreturn]] void throw_fault(const FaultRecord& record);

}  // namespace muster::gpu
