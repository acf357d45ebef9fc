#include "kernels/cpu/simd/sliding.hpp"

#include "kernels/cpu/simd/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/sliding.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/three_taps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {
namespace {

/// Eight sums keep two multipliers with a latency of four busy, and leave registers for a row of seven weights.
constexpr int block_pixels = 8;

template <class T>
HWY_INLINE void finish_pixels(const SlidingRow<T>& row, const Epilogue<T>& epilogue, int64_t x, int64_t channel,
                              int64_t count, Vec<T> (&sums)[block_pixels]) {
    const Vec<T> low = splat(epilogue.low);
    const Vec<T> high = splat(epilogue.high);
    const int64_t pixels = row.output_width - x;
    const int64_t stride = row.channels;
    const T* residual = epilogue.residual;
    T* output = row.output;
    int64_t at = x * stride + channel;
#pragma GCC unroll 8
    for (int pixel = 0; pixel < block_pixels; ++pixel, at += stride) {
        if (pixel >= pixels) break;
        if (residual != nullptr) sums[pixel] = sums[pixel] + load(residual + at, count);
        store(clamp(sums[pixel], low, high), output + at, count);
    }
}

/// For a known size and stride: each input is loaded once, for all the sums that it goes into.
template <int Size, int Stride, bool AtEdge, class T>
HWY_INLINE void convolve_block(const SlidingRow<T>& row, const T* weights, const Epilogue<T>& epilogue, int64_t x,
                               int64_t channels) {
    const int64_t stride = row.channels;
    const int64_t first = row.window.coordinate(x, 0);
    const auto width = static_cast<std::uint64_t>(row.input_width);
    for (int64_t channel = 0; channel < channels; channel += lanes<T>) {
        Vec<T> sums[block_pixels];
        const Vec<T> bias = epilogue.bias != nullptr ? load(epilogue.bias + channel) : splat(T{0});
        for (Vec<T>& sum : sums) sum = bias;
        for (const TapRow<T>& input : row.rows) {
            Vec<T> taps[Size];
            for (int tap = 0; tap < Size; ++tap) taps[tap] = load(weights + (input.tap + tap) * stride + channel);
            const T* pixels = input.pixels + channel;
            int64_t at = first * stride;
#pragma GCC unroll 32
            for (int column = 0; column < (block_pixels - 1) * Stride + Size; ++column, at += stride) {
                if (AtEdge && static_cast<std::uint64_t>(first + column) >= width) continue;
                const Vec<T> value = load(pixels + at);
#pragma GCC unroll 8
                for (int tap = column % Stride; tap < Size; tap += Stride) {
                    const int pixel = (column - tap) / Stride;
                    if (pixel >= 0 && pixel < block_pixels) sums[pixel] = hn::MulAdd(value, taps[tap], sums[pixel]);
                }
            }
        }
        finish_pixels(row, epilogue, x, channel, lanes<T>, sums);
    }
}

/// Returns how many channels it did: those that fill whole vectors.
template <int Size, int Stride, class T>
HWY_NOINLINE int64_t convolve_known(const SlidingRow<T>& row, const T* weights, const Epilogue<T>& epilogue) {
    const int64_t channels = row.channels / lanes<T> * lanes<T>;
    for (int64_t x = 0; x < row.output_width; x += block_pixels) {
        if (row.window.coordinate(x, 0) >= 0 &&
            row.window.coordinate(x + block_pixels - 1, Size - 1) < row.input_width) {
            convolve_block<Size, Stride, false>(row, weights, epilogue, x, channels);
        } else {
            convolve_block<Size, Stride, true>(row, weights, epilogue, x, channels);
        }
    }
    return channels;
}

/// One vector of channels, or the `count` that are left.
template <bool IsWhole, class T>
HWY_INLINE void convolve_taps(const SlidingRow<T>& row, const T* weights, const Epilogue<T>& epilogue, int64_t x,
                              int64_t channel) {
    const int64_t count = IsWhole ? lanes<T> : row.channels - channel;
    const int64_t step = row.window.stride * row.channels;
    Vec<T> sums[block_pixels];
    const Vec<T> bias = epilogue.bias != nullptr ? load(epilogue.bias + channel, count) : splat(T{0});
    for (Vec<T>& sum : sums) sum = bias;
    for (const TapRow<T>& input : row.rows) {
        for (int64_t tap = 0; tap < row.window.size; ++tap) {
            const Vec<T> weight = load(weights + (input.tap + tap) * row.channels + channel, count);
            int64_t column = row.window.coordinate(x, tap);
            if (column >= 0 && row.window.coordinate(x + block_pixels - 1, tap) < row.input_width) {
                const T* first = input.pixels + column * row.channels + channel;
#pragma GCC unroll 8
                for (int pixel = 0; pixel < block_pixels; ++pixel)
                    add_product<T>(sums[pixel], load(first + pixel * step, count), weight);
                continue;
            }
#pragma GCC unroll 8
            for (int pixel = 0; pixel < block_pixels; ++pixel, column += row.window.stride) {
                if (column < 0 || column >= row.input_width) continue;
                add_product<T>(sums[pixel], load(input.pixels + column * row.channels + channel, count), weight);
            }
        }
    }
    finish_pixels(row, epilogue, x, channel, count, sums);
}

template <class T>
void convolve_any(const SlidingRow<T>& row, const T* weights, const Epilogue<T>& epilogue, int64_t first_channel) {
    for (int64_t x = 0; x < row.output_width && first_channel < row.channels; x += block_pixels) {
        int64_t channel = first_channel;
        for (; channel + lanes<T> <= row.channels; channel += lanes<T>)
            convolve_taps<true>(row, weights, epilogue, x, channel);
        if (channel < row.channels) convolve_taps<false>(row, weights, epilogue, x, channel);
    }
}

template <class T>
void convolve(const SlidingRow<T>& row, const T* weights, const Epilogue<T>& epilogue) {
    int64_t done = 0;
    if constexpr (std::is_same_v<T, float>) {
        const auto is = [&](int size, int stride) {
            return row.window.size == size && row.window.stride == stride && row.window.dilation == 1;
        };
        if (is(3, 1) || is(3, 2)) done = convolve_three(row, weights, epilogue);
        if (is(5, 1)) done = convolve_known<5, 1>(row, weights, epilogue);
        if (is(5, 2)) done = convolve_known<5, 2>(row, weights, epilogue);
        if (is(7, 1)) done = convolve_known<7, 1>(row, weights, epilogue);
    }
    convolve_any(row, weights, epilogue, done);
    epilogue.activate(row.output, row.output_width * row.channels);
}

/// `Vectors` vectors of one output pixel, the last of them with `count` elements.
template <bool IsMax, int Vectors, class T>
HWY_INLINE void pool_channels(const SlidingRow<T>& row, int64_t x, Range taps, int64_t channel, int64_t count,
                              T divisor) {
    Vec<T> results[Vectors];
    for (Vec<T>& result : results) result = splat(IsMax ? -std::numeric_limits<T>::infinity() : T{0});
    for (const TapRow<T>& input : row.rows) {
        for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
            const T* pixel = input.pixels + row.window.coordinate(x, tap) * row.channels + channel;
            for (int i = 0; i < Vectors; ++i) {
                const Vec<T> value = load(pixel + i * lanes<T>, count);
                results[i] = IsMax ? max_or_nan(results[i], value) : results[i] + value;
            }
        }
    }
    T* output = row.output + x * row.channels + channel;
    for (int i = 0; i < Vectors; ++i)
        store(IsMax ? results[i] : results[i] / splat(divisor), output + i * lanes<T>, count);
}

template <bool IsMax, class T>
HWY_INLINE void pool_pixel(const SlidingRow<T>& row, int64_t x, T divisor) {
    const Range taps = row.window.taps_inside(x, row.input_width);
    int64_t channel = 0;
    for (; channel + 4 * lanes<T> <= row.channels; channel += 4 * lanes<T>) {
        pool_channels<IsMax, 4>(row, x, taps, channel, lanes<T>, divisor);
    }
    for (; channel < row.channels; channel += lanes<T>) {
        pool_channels<IsMax, 1>(row, x, taps, channel, row.channels - channel, divisor);
    }
}

template <class T>
void max(const SlidingRow<T>& row) {
    for (int64_t x = 0; x < row.output_width; ++x) pool_pixel<true>(row, x, T{1});
}

template <class T>
void average(const SlidingRow<T>& row, int64_t divisor, Range counted) {
    op::WindowAxis window = row.window;
    window.pad_begin += counted.begin;
    for (int64_t x = 0; x < row.output_width; ++x) {
        pool_pixel<false>(row, x,
                          static_cast<T>(divisor) * static_cast<T>(window.taps_inside(x, counted.size()).size()));
    }
}

}  // namespace

SlidingKernels<float> sliding_kernels_f32() { return {convolve<float>, max<float>, average<float>}; }
SlidingKernels<double> sliding_kernels_f64() { return {convolve<double>, max<double>, average<double>}; }

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace muster::cpu {
MUSTER_DISPATCH_FLOATS(SlidingKernels, sliding_kernels)
}  // namespace muster::cpu
#endif
