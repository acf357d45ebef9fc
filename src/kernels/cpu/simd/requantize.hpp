#pragma once

// What op::QuantizedLayer does with its sums on their way to memory.

#include "kernels/cpu/simd/epilogue.hpp"

namespace muster::cpu {

/// The arrays have a value for each channel, and a vector's room after those.
struct Requantization {
    DType dtype;
    const std::int32_t* biases;
    const float* scales;
    const float* offsets;
    Epilogue<float> epilogue;  ///< its clamp and activation. For bytes, the bounds less the zero point

    // Only for bytes. With a residual, the result is own * own_factor + residual * residual_factor + sum_offset.
    float own_factor, residual_factor, sum_offset, sum_low, sum_high;
    std::int32_t zero;  ///< that is added last
};

/// Rows of sums, each with a vector's room after it, and where they go.
struct SumRows {
    const void* sums;
    int64_t sums_stride;
    int64_t rows;
    int64_t first_channel;
    int64_t channels;
    void* results;
    const void* residual;  ///< laid out like the results; or null
    int64_t stride;
};

struct RequantizeKernels {
    void (*of_integers)(const Requantization& how, const SumRows& rows);
    void (*of_floats)(const Requantization& how, const SumRows& rows);  ///< that are whole

    /// (byte ^ flip) - zero.
    void (*centre)(const std::uint8_t* bytes, std::uint8_t flip, std::int32_t zero, int64_t count, float* reals);
};

RequantizeKernels requantize_kernels();

}  // namespace muster::cpu
