#pragma once

#include <optional>
#include <vector>

#include "kernels/gpu/launching.hpp"
#include "kernels/gpu/walk.hpp"

namespace muster::gpu {

/// An elementwise expression, written into the skeleton in map.cl. Its text knows only four kinds of dtype (f32, f64,
/// the two half floats, and the rest), and if just one step computes, that step's function is a parameter. So all
/// eager ops share about twenty texts, while fused expressions are straight code.
class Expression {
public:
    Expression(const op::Map& map, Operands inputs);

    /// Whether the kernel has a binding for a fault record after its result, and whether that must be present.
    bool takes_fault_record() const { return takes_fault_record_; }
    bool may_fault() const { return may_fault_; }

    /// The walk is through the result and then the inputs.
    KernelPointer kernel(Planner& planner, const Walk& walk, int64_t reach) const;

private:
    void write_inputs(size_t count);
    void write_step(const op::Map::Step& step, bool is_last);
    std::string cast(size_t from, size_t to, bool is_last);
    std::string call(const op::Map::Step& step, size_t to);
    void write_store();
    void include_helpers_for(DType dtype);

    Source source_{"map"};
    std::vector<DType> dtypes_;  // of the inputs, and then the steps
    std::vector<u64> constants_;
    std::optional<op::Function> open_function_;
    std::string bindings_;
    std::string finish_;
    bool takes_fault_record_ = false;
    bool may_fault_ = false;
};

}  // namespace muster::gpu
