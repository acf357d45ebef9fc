#pragma once

// The elementwise functions, as the kernels' texts know them.

#include <string>
#include <string_view>

#include "base/function_ref.hpp"
#include "kernels/gpu/source_text.hpp"
#include "ops/function.hpp"

namespace muster::gpu {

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
