#include "kernels/gpu/expression.hpp"

#include <array>

#include "base/error.hpp"

namespace muster::gpu {
namespace {

// clang-format off
constexpr std::array names{
    "sqrt", "exp", "log", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh",
    "atanh", "erf", "floor", "ceil", "trunc", "round", "sigmoid", "softplus", "gelu", "gelu_tanh", "silu",
    "hard_sigmoid", "hard_swish", "leaky_relu", "elu", "clamp", "neg", "abs", "sign", "cast", "add", "sub", "mul",
    "div", "pow", "fmod", "remainder", "min", "max", "equal", "less", "less_equal", "bit_and", "bit_or", "bit_xor",
    "shift_left", "shift_right", "where"};
// clang-format on

static_assert(names.size() == op::function_count, "each op::Function needs its name here, in order");

}  // namespace

std::string helper_name(op::Function function, DType dtype) {
    return fmt::format("{}_{}", names[static_cast<size_t>(function)], is_float(dtype) ? real_name(dtype) : "integer");
}

void append_switch(Source& source, std::string_view name, DType dtype, FunctionRef<bool(op::Function)> is_chosen) {
    // Not inlined, because callers are unrolled, and each would get a copy of every function.
    if (is_float(dtype)) {
        source.append(fmt::format("OUTLINED {0} {1}(int function, {0} x, {0} y, {0} alpha, {0} beta) {{\n",
                                  real_name(dtype), name));
    } else {
        source.append(fmt::format("OUTLINED Word {}(int function, Word x, Word y, int dtype) {{\n", name));
    }
    source.append("    switch (function) {\n");
    for (int number = 0; number < op::function_count; ++number) {
        const auto function = static_cast<op::Function>(number);
        if (!is_chosen(function)) continue;
        source.append(fmt::format("        case {}: return {}(x, y, {});\n", number, helper_name(function, dtype),
                                  is_float(dtype) ? "alpha, beta" : "dtype"));
    }
    source.append("        default: return x;\n    }\n}\n");
}

}  // namespace muster::gpu
