#pragma once

// Layers with large weights by Strassen's algorithm, which simd/strassen.hpp explains.

#include <functional>

#include "kernels/cpu/gemm.hpp"

namespace muster::cpu {

/// result = activation(data * weight + bias + residual), in f32. The last two and the result are dense rows.
struct Layer {
    int64_t rows;
    int64_t depth;
    int64_t columns;
    op::Formula activation;
    Operand data;
    Operand weight;
    Operand bias;
    Operand residual;
    Operand result;

    /// Puts the weights of some columns, at most a panel's width, into a panel.
    std::function<void(const Gemm<float>& gemm, const float* weight, Range columns, float* panel)> pack;

    /// From one row of the data to the next, unless there is a function that gathers them.
    int64_t data_stride = 0;
    std::function<void(const float* data, Range rows, float* gathered, int64_t stride)> gather;
};

/// For constant weights the rows do not matter, so that a model keeps one form of them for inputs of any size.
bool suits_strassen(const Planner& planner, const Operand& weight, int64_t rows, int64_t depth, int64_t columns);

void plan_strassen(Planner& planner, const Layer& layer);

}  // namespace muster::cpu
