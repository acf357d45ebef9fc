#pragma once

// Elementwise ops. Arguments broadcast but are never promoted: their dtypes must agree. A plain number takes the
// dtype of the value beside it.

#include "ops/function.hpp"
#include "ops/value.hpp"

namespace muster::op {

Value unary(Function function, Value x, double alpha = 0, double beta = 0);
Value binary(Function function, Value x, Value y);
Value where(Value condition, Value if_true, Value if_false);
Value cast(Value x, DType dtype);

/// The same elements, never as a view of x.
Value copy(Value x);

/// Half floats as f32; anything else, an absent value too, as it is. Ops made of several primitives widen once at the
/// start, so that they round only at the end.
Value widened(Value x);

/// exp(x) - 1 and log(1 + x), accurate near zero. Half floats should be widened first.
Value expm1(Value x);
Value log1p(Value x);

/// Bounds may be infinite. Unlike Function::clamp, these two take integers too.
Value clamp(Value x, double low, double high);
Value relu(Value x);

/// Logical for booleans, bitwise for integers.
Value invert(Value x);
Value is_nan(Value x);

Value operator-(Value x);
Value operator+(Value x, Value y);
Value operator-(Value x, Value y);
Value operator*(Value x, Value y);
Value operator/(Value x, Value y);
Value operator+(Value x, double y);
Value operator-(Value x, double y);
Value operator*(Value x, double y);
Value operator/(Value x, double y);

}  // namespace muster::op
