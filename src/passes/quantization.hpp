#pragma once

// What quantising and dequantising look like as primitives.

#include "ops/primitives/quantized.hpp"
#include "passes/match.hpp"

namespace muster::passes {

/// As argument_of, but of a constant too.
op::Value operand_of(op::Value value, op::Function function, size_t index = 0);

/// (codes - zero) * scale, where the zero may be absent. They are all absent if the value is no such thing.
struct Dequantized {
    op::Value codes;
    op::Value scale;
    op::Value zero;

    /// If the codes are bytes, with one known zero and one known scale that is positive and finite.
    std::optional<op::Quantization> per_tensor() const;
};

/// It also looks into constants, which stay expressions until a kernel reads them.
Dequantized split_dequantized(op::Value value);

/// If the value is bytes that were rounded from `real` with one known step and zero; otherwise `real` is absent.
struct Quantized {
    op::Value real;
    op::Quantization rounding;
};

Quantized split_quantized(op::Value value);

}  // namespace muster::passes
