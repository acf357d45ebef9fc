#pragma once

#include <mutex>

#include "base/function_ref.hpp"
#include "exec/executable.hpp"
#include "ops/named_op.hpp"

namespace muster::exec {

/// The lowering of a captured function's ir::Op, which tells the call that it came from.
struct CapturedCall {
    op::Values operator()(op::Builder& builder, std::span<const op::Value> inputs) const;

    const op::NamedOp* op = nullptr;
    op::Attributes attributes;
    size_t outputs = 0;
};

/// What a capture leaves. The function's inputs are the arguments, and then the tensors held here.
struct Captured {
    runtime::Device* device = nullptr;
    std::shared_ptr<ir::Function> function = std::make_shared<ir::Function>();
    std::vector<op::Type> arguments;
    std::vector<StridedTensor> held;

    // Positions among the function's inputs.
    std::vector<size_t> seeds;  ///< each replay draws its own
    std::vector<size_t> written;

    /// Why it holds only for the arguments' sizes; null if it holds for any.
    const char* why_sizes_are_fixed = nullptr;

    /// Whether some of what is held and written stands for a temporary, which replays must take turns at.
    bool holds_temporaries = false;
};

/// A captured function that is ready to be replayed. Safe to call from any thread.
class CapturedGraph {
public:
    CapturedGraph(Captured recorded, Inputs examples);

    std::uint32_t id() const { return first_->instance->id(); }

    /// Throws unless it can take these.
    void check(Inputs arguments) const;

    std::vector<StridedTensor> replay(Inputs arguments, FunctionRef<StridedTensor()> new_seed);

    const Captured captured;

private:
    std::vector<StridedTensor> inputs_for(Inputs arguments) const;
    void check_writes(const std::vector<StridedTensor>& inputs) const;

    Executable executable_;
    std::shared_ptr<const Plan> first_;  // for the examples; held, so that the graph keeps its id
    std::recursive_mutex writing_;       // held across host functions, which may replay
};

}  // namespace muster::exec
