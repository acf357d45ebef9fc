#include "kernels/cpu/simd/grouped.hpp"

#include "kernels/cpu/simd/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/grouped.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {
namespace {

/// One vector of a group's output channels, from its `first`. A `Partial` one ends with the group.
template <bool Partial, class T>
HWY_INLINE void convolve_vector(const GroupedStrip<T>& strip, int64_t group, int64_t first) {
    const int64_t count = Partial ? strip.outputs - first : lanes<T>;
    const int64_t channel = group * strip.outputs + first;
    const Epilogue<T>& epilogue = strip.epilogue;

    Vec<T> sums[strip_pixels];
    const Vec<T> bias = epilogue.bias != nullptr ? load(epilogue.bias + channel, count) : splat(T{0});
    for (Vec<T>& sum : sums) sum = bias;

    const Range inputs{group * strip.inputs, (group + 1) * strip.inputs};
    int64_t row = inputs.begin * strip.taps * strip.outputs + first;
    for (int64_t tap = 0; tap < strip.taps; ++tap) {
        const T* sources[strip_pixels];
#pragma GCC unroll 8
        for (int pixel = 0; pixel < strip_pixels; ++pixel) sources[pixel] = strip.sources[tap * strip_pixels + pixel];
        for (int64_t input = inputs.begin; input < inputs.end; ++input, row += strip.outputs) {
            const Vec<T> weights = load(strip.weights + row, count);
#pragma GCC unroll 8
            for (int pixel = 0; pixel < strip_pixels; ++pixel) {
                add_product<T>(sums[pixel], splat(sources[pixel][input]), weights);
            }
        }
    }

#pragma GCC unroll 8
    for (int pixel = 0; pixel < strip_pixels; ++pixel) {
        if (pixel >= strip.pixels) break;
        const int64_t at = pixel * strip.result_stride + channel;
        if (epilogue.residual != nullptr) sums[pixel] = sums[pixel] + load(epilogue.residual + at, count);
        store(clamp(sums[pixel], splat(epilogue.low), splat(epilogue.high)), strip.result + at, count);
    }
}

template <class T>
void convolve_groups(const GroupedStrip<T>& strip) {
    const int64_t whole = strip.outputs / lanes<T> * lanes<T>;
    for (int64_t group = strip.groups.begin; group < strip.groups.end; ++group) {
        for (int64_t first = 0; first < whole; first += lanes<T>) convolve_vector<false>(strip, group, first);
        if (whole < strip.outputs) convolve_vector<true>(strip, group, whole);
    }
    strip.epilogue.activate(strip.result + strip.groups.begin * strip.outputs, strip.pixels, strip.result_stride,
                            strip.groups.size() * strip.outputs);
}

}  // namespace

GroupedKernel<float> grouped_kernel_f32() { return convolve_groups<float>; }
GroupedKernel<double> grouped_kernel_f64() { return convolve_groups<double>; }

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace muster::cpu {
MUSTER_DISPATCH_FLOATS(GroupedKernel, grouped_kernel)
}  // namespace muster::cpu
#endif
