#pragma once

#include "base/integers.hpp"
#include "kernels/cpu/simd/epilogue.hpp"

namespace muster::cpu {

/// The kernels take 3, 4, 6 or 8 pixels at a time, as their registers allow.
inline constexpr int64_t strip_pixels = 24;

/// The channels that `by_rotation` takes for a group: a whole number of vectors on every target.
inline constexpr int64_t rotated_channels = 16;

/// Some consecutive output pixels of a convolution, in some of its groups.
template <class T>
struct GroupedStrip {
    const T* const* sources;  ///< [taps, strip_pixels]: the input pixel under each tap, or a pixel of zeros
    const T* weights;
    int64_t taps;
    int64_t inputs;    ///< channels per group
    int64_t outputs;   ///< channels per group
    int64_t channels;  ///< the outputs of all groups
    Range groups;
    int64_t pixels;  ///< those that are written
    T* result;
    int64_t result_stride;
    Epilogue<T> epilogue;
};

/// They differ in what a vector holds.
template <class T>
struct GroupedKernels {
    using Kernel = void (*)(const GroupedStrip<T>& strip);

    int64_t lanes;

    /// Outputs of one group. The weights are [groups, taps, inputs, outputs].
    Kernel by_outputs;

    /// Inputs of one group, for outputs too few to fill it. The weights are [groups, outputs, taps, inputs].
    Kernel by_inputs;

    /// Whole groups, of as many outputs as inputs: 2, 4 or 8, and at most `lanes`. The strip's groups are runs of
    /// `rotated_channels` instead, and the weights are [runs, taps, inputs, rotated_channels]. Row r of a tap has the
    /// weights from each input c to the output c ^ rotation(r).
    Kernel by_rotation;
};

/// In the order in which reversals of 2, 4 and 8 lanes bring the sums to their outputs.
constexpr int64_t rotation(int64_t row) { return row < 4 ? row : (row - 4) ^ 7; }

/// For float and double.
template <class T>
GroupedKernels<T> grouped_kernels();

}  // namespace muster::cpu
