#include "kernels/cpu/simd/grouped.hpp"

#include "kernels/cpu/simd/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/grouped.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {
namespace {

/// Takes `count` channels' sums, bias included, through the rest of the epilogue but its activation.
template <class T>
HWY_INLINE void write_sums(const GroupedStrip<T>& strip, Vec<T> sums, int64_t pixel, int64_t channel, int64_t count) {
    if (pixel >= strip.pixels) return;
    const Epilogue<T>& epilogue = strip.epilogue;
    const int64_t at = pixel * strip.result_stride + channel;
    if (epilogue.residual != nullptr) sums = sums + load(epilogue.residual + at, count);
    store(clamp(sums, splat(epilogue.low), splat(epilogue.high)), strip.result + at, count);
}

template <class T>
HWY_INLINE Vec<T> bias_of(const GroupedStrip<T>& strip, int64_t channel, int64_t count) {
    return strip.epilogue.bias != nullptr ? load(strip.epilogue.bias + channel, count) : splat(T{0});
}

template <class T>
HWY_INLINE void activate(const GroupedStrip<T>& strip, int64_t group_channels) {
    const int64_t first = strip.groups.begin * group_channels;
    strip.epilogue.activate(strip.result + first, strip.pixels, strip.result_stride,
                            std::min(strip.groups.end * group_channels, strip.channels) - first);
}

/// A group's output channels from its `first`. A `Partial` vector ends with the group. Eight sums keep two multipliers
/// with a latency of four busy, and the addresses of eight pixels fit the registers.
template <int Vectors, bool Partial, class T>
HWY_NOINLINE void convolve_outputs(const GroupedStrip<T>& strip, int64_t group, int64_t first) {
    constexpr int pixels = Vectors == 1 ? 8 : 6;
    const int64_t count = Partial ? strip.outputs - first : lanes<T>;
    const int64_t channel = group * strip.outputs + first;
    const Range inputs{group * strip.inputs, (group + 1) * strip.inputs};
    const int64_t step = strip.outputs;

    for (int64_t start = 0; start < strip.pixels; start += pixels) {
        Vec<T> sums[pixels][Vectors];
#pragma GCC unroll 2
        for (int i = 0; i < Vectors; ++i) {
            const Vec<T> bias = bias_of(strip, channel + i * lanes<T>, count);
#pragma GCC unroll 8
            for (auto& row : sums) row[i] = bias;
        }
        int64_t row = inputs.begin * strip.taps * step + first;
        for (int64_t tap = 0; tap < strip.taps; ++tap) {
            const T* sources[pixels];
#pragma GCC unroll 8
            for (int pixel = 0; pixel < pixels; ++pixel)
                sources[pixel] = strip.sources[tap * strip_pixels + start + pixel];
            for (int64_t input = inputs.begin; input < inputs.end; ++input, row += step) {
                Vec<T> weights[Vectors];
#pragma GCC unroll 2
                for (int i = 0; i < Vectors; ++i) weights[i] = load(strip.weights + row + i * lanes<T>, count);
#pragma GCC unroll 8
                for (int pixel = 0; pixel < pixels; ++pixel) {
                    const Vec<T> factor = splat(sources[pixel][input]);
#pragma GCC unroll 2
                    for (int i = 0; i < Vectors; ++i) add_product<T>(sums[pixel][i], factor, weights[i]);
                }
            }
        }
#pragma GCC unroll 8
        for (int pixel = 0; pixel < pixels; ++pixel) {
#pragma GCC unroll 2
            for (int i = 0; i < Vectors; ++i)
                write_sums(strip, sums[pixel][i], start + pixel, channel + i * lanes<T>, count);
        }
    }
}

template <class T>
void by_outputs(const GroupedStrip<T>& strip) {
    for (int64_t group = strip.groups.begin; group < strip.groups.end; ++group) {
        int64_t first = 0;
        for (; first + 2 * lanes<T> <= strip.outputs; first += 2 * lanes<T>)
            convolve_outputs<2, false>(strip, group, first);
        for (; first + lanes<T> <= strip.outputs; first += lanes<T>) convolve_outputs<1, false>(strip, group, first);
        if (first < strip.outputs) convolve_outputs<1, true>(strip, group, first);
    }
    activate(strip, strip.outputs);
}

/// Dot products for `Outputs` channels of a group, from its `first`. If `Ragged`, the inputs end within a vector, whose
/// mask takes registers from the sums.
template <int Outputs, bool Ragged, class T>
HWY_NOINLINE void convolve_inputs(const GroupedStrip<T>& strip, int64_t group, int64_t first) {
    constexpr int pixels = Outputs == 1 ? 8 : (Ragged ? 9 : 12) / Outputs;
    const Epilogue<T>& epilogue = strip.epilogue;
    const int64_t channel = group * strip.outputs + first;
    const int64_t first_input = group * strip.inputs;
    const T* weights = strip.weights + channel * strip.taps * strip.inputs;
    const int64_t to_next_strip = strip_pixels * strip.inputs * (strip.channels / strip.outputs);

    for (int64_t start = 0; start < strip.pixels; start += pixels) {
        // So little arithmetic is bound by memory, and the processor does not foresee several pixels read in step.
        for (int pixel = 0; pixel < pixels; ++pixel) {
            const T* last = strip.sources[(strip.taps - 1) * strip_pixels + start + pixel] + first_input;
            for (int64_t input = 0; input < strip.inputs; input += 64 / sizeof(T))
                prefetch(last, to_next_strip + input);
        }
        Vec<T> sums[pixels][Outputs];
#pragma GCC unroll 8
        for (int pixel = 0; pixel < pixels; ++pixel) {
#pragma GCC unroll 3
            for (int i = 0; i < Outputs; ++i) sums[pixel][i] = splat(T{0});
        }
        for (int64_t tap = 0; tap < strip.taps; ++tap) {
            const T* const* sources = strip.sources + tap * strip_pixels + start;
            for (int64_t input = 0; input < strip.inputs; input += lanes<T>) {
                const int64_t count = Ragged ? strip.inputs - input : lanes<T>;
                Vec<T> factors[Outputs];
#pragma GCC unroll 3
                for (int i = 0; i < Outputs; ++i)
                    factors[i] = load(weights + (i * strip.taps + tap) * strip.inputs + input, count);
#pragma GCC unroll 8
                for (int pixel = 0; pixel < pixels; ++pixel) {
                    const Vec<T> values = load(sources[pixel] + first_input + input, count);
                    // Given add_product, GCC 12 keeps these sums in memory.
#pragma GCC unroll 3
                    for (int i = 0; i < Outputs; ++i) sums[pixel][i] = hn::MulAdd(values, factors[i], sums[pixel][i]);
                }
            }
        }

        T totals[pixels][Outputs];
#pragma GCC unroll 8
        for (int pixel = 0; pixel < pixels; ++pixel) {
#pragma GCC unroll 3
            for (int i = 0; i < Outputs; ++i) totals[pixel][i] = sum_of(sums[pixel][i]);
        }
        for (int64_t pixel = 0; pixel < std::min<int64_t>(pixels, strip.pixels - start); ++pixel) {
            for (int i = 0; i < Outputs; ++i) {
                const int64_t at = (start + pixel) * strip.result_stride + channel + i;
                T sum = totals[pixel][i];
                if (epilogue.bias != nullptr) sum += epilogue.bias[channel + i];
                if (epilogue.residual != nullptr) sum += epilogue.residual[at];
                strip.result[at] = std::min(std::max(sum, epilogue.low), epilogue.high);
            }
        }
    }
}

template <bool Ragged, class T>
void convolve_dots(const GroupedStrip<T>& strip, int64_t group) {
    int64_t first = 0;
    for (; first + 3 <= strip.outputs && strip.outputs - first != 4; first += 3)
        convolve_inputs<3, Ragged>(strip, group, first);
    for (; first + 2 <= strip.outputs; first += 2) convolve_inputs<2, Ragged>(strip, group, first);
    if (first < strip.outputs) convolve_inputs<1, Ragged>(strip, group, first);
}

template <class T>
void by_inputs(const GroupedStrip<T>& strip) {
    for (int64_t group = strip.groups.begin; group < strip.groups.end; ++group)
        strip.inputs % lanes<T> == 0 ? convolve_dots<false>(strip, group) : convolve_dots<true>(strip, group);
    activate(strip, strip.outputs);
}

/// For some pixels, the sums of a vector of channels over `Rows` rows of each tap's weights. Lanes change places only
/// after the last tap.
template <int Rows, class T, int Pixels>
HWY_INLINE void sum_rotations(const GroupedStrip<T>& strip, int64_t start, int64_t channel, int64_t count,
                              const T* weights, Vec<T> (&results)[Pixels]) {
    Vec<T> sums[Pixels][Rows];
#pragma GCC unroll 6
    for (auto& row : sums) {
#pragma GCC unroll 4
        for (Vec<T>& sum : row) sum = splat(T{0});
    }
    for (int64_t tap = 0; tap < strip.taps; ++tap, weights += strip.inputs * rotated_channels) {
        // As many as the registers hold beside the sums.
        constexpr int held = 3;
#pragma GCC unroll 2
        for (int first = 0; first < Pixels; first += held) {
            Vec<T> values[held];
#pragma GCC unroll 3
            for (int i = 0; i < held; ++i)
                values[i] = load(strip.sources[tap * strip_pixels + start + first + i] + channel, count);
#pragma GCC unroll 4
            for (int row = 0; row < Rows; ++row) {
                const Vec<T> factors = load(weights + row * rotated_channels);
#pragma GCC unroll 3
                for (int i = 0; i < held; ++i) add_product<T>(sums[first + i][row], values[i], factors);
            }
        }
    }
#pragma GCC unroll 6
    for (int pixel = 0; pixel < Pixels; ++pixel) {
        const auto& own = sums[pixel];
        results[pixel] = own[0] + hn::Reverse2(Tag<T>(), own[1]);
        if constexpr (Rows == 4)
            results[pixel] = results[pixel] + hn::Reverse4(Tag<T>(), own[3] + hn::Reverse2(Tag<T>(), own[2]));
    }
}

template <int Width, bool Partial, class T>
HWY_NOINLINE void convolve_rotated(const GroupedStrip<T>& strip, int64_t channel) {
    constexpr int rows = std::min(Width, 4);
    constexpr int pixels = 12 / rows;
    const int64_t count = Partial ? strip.channels - channel : lanes<T>;
    const int64_t lane = channel % rotated_channels;
    const T* weights = strip.weights + (channel - lane) * strip.taps * Width + lane;
    for (int64_t start = 0; start < strip.pixels; start += pixels) {
        Vec<T> sums[pixels];
        sum_rotations<rows>(strip, start, channel, count, weights, sums);
        if constexpr (Width == 8) {
            Vec<T> others[pixels];
            sum_rotations<rows>(strip, start, channel, count, weights + rows * rotated_channels, others);
#pragma GCC unroll 3
            for (int i = 0; i < pixels; ++i) sums[i] = sums[i] + hn::Reverse8(Tag<T>(), others[i]);
        }
        const Vec<T> bias = bias_of(strip, channel, count);
#pragma GCC unroll 6
        for (int i = 0; i < pixels; ++i) write_sums(strip, sums[i] + bias, start + i, channel, count);
    }
}

template <class T, int Width = 2>
void by_rotation(const GroupedStrip<T>& strip) {
    if constexpr (Width <= std::min<int64_t>(lanes<T>, 8)) {
        if (strip.inputs != Width) return by_rotation<T, 2 * Width>(strip);
        const int64_t end = std::min(strip.groups.end * rotated_channels, strip.channels);
        int64_t channel = strip.groups.begin * rotated_channels;
        for (; channel + lanes<T> <= end; channel += lanes<T>) convolve_rotated<Width, false>(strip, channel);
        if (channel < end) convolve_rotated<Width, true>(strip, channel);
        activate(strip, rotated_channels);
    }
}

template <class T>
constexpr GroupedKernels<T> kernels{lanes<T>, by_outputs<T>, by_inputs<T>, by_rotation<T>};

}  // namespace

GroupedKernels<float> grouped_kernels_f32() { return kernels<float>; }
GroupedKernels<double> grouped_kernels_f64() { return kernels<double>; }

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace muster::cpu {
MUSTER_DISPATCH_FLOATS(GroupedKernels, grouped_kernels)
}  // namespace muster::cpu
#endif
