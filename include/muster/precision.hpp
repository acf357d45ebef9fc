#pragma once

#include <cstdint>
#include <string_view>

#include "muster/export.h"

namespace muster {

/// How far kernels may depart from the textbook order of arithmetic.
enum class Precision : std::uint8_t {
    strict,    ///< neither Winograd nor Strassen, and on a card no rounding between a half-float model's nodes
    standard,  ///< any algorithm in full f32 arithmetic
    fast,      ///< also reduced-precision arithmetic, on devices that have it
};

/// Takes "strict", "standard" or "fast"; throws for anything else.
MUSTER_API Precision parse_precision(std::string_view name);

/// For eager ops, and for graphs that are captured from now on, in the whole process. It is `strict` at first.
MUSTER_API void set_op_precision(Precision precision);

}  // namespace muster
