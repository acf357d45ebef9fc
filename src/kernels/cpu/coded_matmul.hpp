#pragma once

// Matmuls whose weights stay narrower than floats: blocks of 4 or 8 bits, and half floats.

#include "kernels/cpu/planning.hpp"

namespace muster::cpu {

/// f16 or bf16 if a matrix of weights is better kept so, which changes none of them. Otherwise its own dtype.
DType narrowest_dtype(Planner& planner, const Operand& matrix);

/// The inputs are those of a MatMul of two matrices.
void plan_with_half_weights(Planner& planner, const op::Formula& activation, std::array<Operand, 4> inputs, DType kept,
                            const Operand& result);

// The layouts are those of CodedPanels.

/// A matrix [columns, any] of codes of so many bits, or else of scales or zeros. An absent one stays so.
Operand pack_blocks(Planner& planner, const Operand& matrix, int64_t bits = 0);

/// A matrix [depth, columns] of floats.
Operand pack_halves(Planner& planner, const Operand& matrix, DType kept);

}  // namespace muster::cpu
