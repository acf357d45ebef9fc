#pragma once

// From a function's nodes to primitives.

#include "base/function_ref.hpp"
#include "ir/function.hpp"

namespace muster::ir {

/// A variable's value while a function is lowered.
struct Variable {
    op::Value stored;
    std::optional<DType> stands_for;  ///< a half float, if that is kept in f32

    DType dtype() const { return stands_for.value_or(stored.dtype()); }

    /// The value in its own dtype, as it leaves the program.
    op::Value rounded() const;
};

using Variables = std::vector<Variable>;

/// Thrown where what a node emits depends on the inputs' data, and for a node that is interpreted.
struct NeedsData {
    op::Value value;  ///< that was to be read, if any
};

/// Is told of each node before it emits anything, also of those in a branch.
using Announce = FunctionRef<void(const Function::Node&)>;

/// The condition of an If. Throws NeedsData unless it is constant.
bool known_condition(const Function::Node& node, const Variables& variables);

/// Emits an op, or the branch that a constant condition picks, and assigns the node's outputs among `variables`. Errors
/// name the node.
void lower_node(op::Builder& builder, const Function::Node& node, Variables& variables, Announce announce);

/// The same for a whole function, from its inputs to its outputs.
Variables lower_function(op::Builder& builder, const Function& function, const Variables& inputs, Announce announce);

}  // namespace muster::ir
