#pragma once

#include "base/integers.hpp"
#include "kernels/cpu/simd/epilogue.hpp"

namespace muster::cpu {

/// Eight sums keep two multipliers with a latency of four busy, and their addresses fit the registers.
inline constexpr int64_t strip_pixels = 8;

/// A few consecutive output pixels of a grouped convolution, in some of its groups.
template <class T>
struct GroupedStrip {
    const T* const* sources;  ///< [taps, strip_pixels]: the input pixel under each tap, or a pixel of zeros
    const T* weights;         ///< [groups, taps, inputs, outputs]
    int64_t taps;
    int64_t inputs;   ///< channels per group
    int64_t outputs;  ///< channels per group
    Range groups;
    int64_t pixels;  ///< those that are written
    T* result;
    int64_t result_stride;
    Epilogue<T> epilogue;
};

template <class T>
using GroupedKernel = void (*)(const GroupedStrip<T>& strip);

/// For float and double.
template <class T>
GroupedKernel<T> grouped_kernel();

}  // namespace muster::cpu
