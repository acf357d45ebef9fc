#pragma once

#include "kernels/gpu/gemm.hpp"

namespace muster::gpu {

/// All dense, by output channel, and then in the order of the patches. Scales and zeros may be absent.
struct CodedWeights {
    Operand codes;
    Operand scales;
    Operand zeros;
    int64_t bits;
    int64_t block;
};

/// The result is dense and channels-last, and has the data's dtype: f32 with scales, and otherwise int32. The
/// epilogue has matrices of pixels by channels, and must be empty unless there is one group.
void convolve_codes(Planner& planner, const char* name, const op::Conv& conv, const Operand& data,
                    const CodedWeights& weights, const Epilogue& epilogue, const Operand& result);

/// Whether a convolution with weights of this shape is computed without tiles.
bool has_narrow_groups(int64_t groups, const Shape& weights);

}  // namespace muster::gpu
