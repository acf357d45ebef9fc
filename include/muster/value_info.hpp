#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "muster/dtype.hpp"
#include "muster/export.h"

namespace muster {

/// One axis as a model declares it: a fixed size, a name such as "batch", or neither.
struct Dimension {
    std::optional<std::int64_t> size;
    std::string name;
};

/// An input or output as a model declares it. Inputs always have a type; the rest may be undeclared.
struct ValueInfo {
    std::string name;
    std::optional<DType> dtype;
    std::optional<std::vector<Dimension>> shape;
    bool is_sequence = false;  ///< of such tensors
    bool is_optional = false;
};

/// The type and shape, such as "float32[batch, 3, ?, ?]" or "optional sequence of int64[?]".
MUSTER_API std::string describe(const ValueInfo& value);

}  // namespace muster
