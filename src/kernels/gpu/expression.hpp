#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "base/function_ref.hpp"
#include "kernels/gpu/launching.hpp"
#include "kernels/gpu/source_text.hpp"
#include "kernels/gpu/strided_iterator.hpp"
#include "ops/function.hpp"

namespace muster::gpu {

/// An elementwise expression, written into the skeleton in map.cl. Its text knows only four kinds of dtype (f32, f64,
/// the two half floats, and the rest), and if just one step computes, that step's function is a parameter where the
/// device `can_outline`. So all eager ops share about twenty texts, while fused expressions are straight code.
class Expression {
public:
    Expression(const Planner& planner, const op::Map& map, Operands inputs);

    /// Whether the kernel has a binding for a fault record after its result, and whether that must be present.
    bool takes_fault_record() const { return takes_fault_record_; }
    bool may_fault() const { return may_fault_; }

    /// The iterator is through the result and then the inputs.
    KernelPointer kernel(Planner& planner, const StridedIterator& iterator, int64_t reach) const;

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

// The elementwise functions, as the kernels' texts know them.

/// The name of the helper for arguments of a dtype, which is f32, f64 or no float. It takes (x, y, alpha, beta) for
/// floats, and (x, y, dtype) otherwise.
std::string helper_name(op::Function function, DType dtype);

/// Adds a helper `name` that takes a function's number before those arguments, and knows the chosen functions. All
/// items of a launch take the same branch, so it costs a GPU a few instructions, and saves a text for each function.
void append_switch(Source& source, std::string_view name, DType dtype, FunctionRef<bool(op::Function)> is_chosen);

/// Whether activations.cl has it.
constexpr bool is_activation(op::Function function) {
    return function == op::Function::tanh || (function >= op::Function::sigmoid && function <= op::Function::clamp);
}

}  // namespace muster::gpu
