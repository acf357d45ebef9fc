#include "ops/elementwise.hpp"

#include <cmath>
#include <limits>

#include "base/elements.hpp"
#include "ops/constants.hpp"
#include "ops/primitive.hpp"
#include "ops/value.hpp"

namespace muster::op {
namespace {

Value emit_step(const Formula& formula, const Values& arguments) {
    std::vector<const Type*> types;
    std::array<int, 3> positions{};
    for (const Value& argument : arguments) {
        positions.at(types.size()) = static_cast<int>(types.size());
        types.push_back(&argument.type());
    }
    return emit(Map{{{formula, result_dtype(formula.function, types), positions}}}, arguments);
}

/// Whether some value of the dtype lies beyond the bound, in the direction that `keep` cuts off.
bool can_exceed(DType dtype, double bound, Function keep) {
    return visit_dtype(dtype, [&]<class T>(T) {
        using Limits = std::numeric_limits<std::conditional_t<std::is_integral_v<T>, T, bool>>;
        return keep == Function::max ? bound > static_cast<double>(Limits::lowest())
                                     : bound < static_cast<double>(Limits::max());
    });
}

}  // namespace

Value unary(Function function, Value x, double alpha, double beta) { return emit_step({function, alpha, beta}, {x}); }

Value binary(Function function, Value x, Value y) { return emit_step({function}, {x, y}); }

Value where(Value condition, Value if_true, Value if_false) {
    return emit_step({Function::where}, {condition, if_true, if_false});
}

Value cast(Value x, DType dtype) { return x.dtype() == dtype ? x : emit(Map{{{{Function::cast}, dtype, {}}}}, {x}); }

Value widened(Value x) { return x && is_half_float(x.dtype()) ? cast(x, DType::f32) : x; }

Value copy(Value x) { return emit(Map{{{{Function::cast}, x.dtype(), {}}}}, {x}); }

// Unlike exp(x) - 1, this loses nothing near zero.
Value expm1(Value x) { return unary(Function::tanh, x * 0.5) * (unary(Function::exp, x) + 1); }

// The quotient undoes the rounding of 1 + x. It is NaN at 0 and at infinity, where x itself is the answer.
Value log1p(Value x) {
    const Value sum = x + 1;
    const Value correction = x / (sum - 1);
    const Value is_exact = binary(Function::bit_or, binary(Function::equal, sum, scalar_like(x, 1)),
                                  binary(Function::equal, x, scalar_like(x, INFINITY)));
    return where(is_exact, x, unary(Function::log, sum) * correction);
}

Value clamp(Value x, double low, double high) {
    if (is_float(x.dtype())) {
        return std::isnan(low) || std::isnan(high) ? x * NAN : unary(Function::clamp, x, low, high);
    }
    if (can_exceed(x.dtype(), low, Function::max)) x = binary(Function::max, x, scalar_like(x, low));
    if (can_exceed(x.dtype(), high, Function::min)) x = binary(Function::min, x, scalar_like(x, high));
    return x;
}

Value relu(Value x) { return clamp(x, 0, INFINITY); }

Value invert(Value x) { return binary(Function::bit_xor, x, scalar_like(x, -1)); }

Value is_nan(Value x) { return invert(binary(Function::equal, x, x)); }

Value operator-(Value x) { return unary(Function::neg, x); }
Value operator+(Value x, Value y) { return binary(Function::add, x, y); }
Value operator-(Value x, Value y) { return binary(Function::sub, x, y); }
Value operator*(Value x, Value y) { return binary(Function::mul, x, y); }
Value operator/(Value x, Value y) { return binary(Function::div, x, y); }
Value operator+(Value x, double y) { return x + scalar_like(x, y); }
Value operator-(Value x, double y) { return x - scalar_like(x, y); }
Value operator*(Value x, double y) { return x * scalar_like(x, y); }
Value operator/(Value x, double y) { return x / scalar_like(x, y); }

}  // namespace muster::op
