#pragma once

#include "base/integers.hpp"
#include "muster/dtype.hpp"
#include "ops/function.hpp"

namespace muster::cpu {

/// Applies an elementwise function to `count` contiguous elements. The result may be one of the arguments.
using Loop = void (*)(const void* const* arguments, void* result, int64_t count, const op::Formula& formula);

/// The hand-vectorised loop, or null. Most functions have one for f32, and plain arithmetic has one for half floats.
Loop vector_loop(op::Function function, DType dtype);

/// The same for a cast. There are loops between f32 and the half floats or bytes.
Loop vector_cast_loop(DType from, DType to);

}  // namespace muster::cpu
