// Depthwise convolution with windows of three columns, which is most of it. Included once per SIMD target.

#if defined(MUSTER_SIMD_THREE_TAPS) == defined(HWY_TARGET_TOGGLE)
#ifdef MUSTER_SIMD_THREE_TAPS
#undef MUSTER_SIMD_THREE_TAPS
#else
#define MUSTER_SIMD_THREE_TAPS
#endif

#include <utility>

#include "kernels/cpu/simd/sliding.hpp"
#include "kernels/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {

/// One vector of channels along a row, with all nine weights in registers and each input loaded once.
template <int Rows, int Stride>
HWY_INLINE void slide_three(const SlidingRow<float>& row, const float* weights, const Epilogue<float> epilogue,
                            int64_t channel) {
    using V = Vec<float>;
    const int64_t step = row.channels;
    V taps[3][Rows];
    const float* inputs[Rows];
    for (int y = 0; y < Rows; ++y) {
        inputs[y] = row.rows[y].pixels + channel;
        for (int x = 0; x < 3; ++x) taps[x][y] = load(weights + (row.rows[y].tap + x) * step + channel);
    }
    const V bias = epilogue.bias != nullptr ? load(epilogue.bias + channel) : splat(0.F);
    const V low = splat(epilogue.low);
    const V high = splat(epilogue.high);
    float* output = row.output + channel;
    const auto write = [&](V sum) HWY_ATTR {
        if (epilogue.residual != nullptr) sum = sum + load(epilogue.residual + (output - row.output));
        store(clamp(sum, low, high), std::exchange(output, output + step));
    };
    // Adds the next column of the input to sums that have it under these columns of their windows.
    int64_t at = 0;
    const auto add = [&](V* first, V* second, V* third) HWY_ATTR {
#pragma GCC unroll 3
        for (int y = 0; y < Rows; ++y) {
            const V value = load(inputs[y] + at);
            if (third != nullptr) add_product<float>(*third, value, taps[2][y]);
            if (second != nullptr) add_product<float>(*second, value, taps[1][y]);
            if (first != nullptr) add_product<float>(*first, value, taps[0][y]);
        }
        at += step;
    };

    const int64_t pad = row.window.pad_begin;
    const int64_t inside =
        std::min((row.input_width + pad - 3) / Stride + 1, row.output_width);  // windows that end inside
    V sum = bias;
    V next = bias;
    if (pad == 0) add(&sum, nullptr, nullptr);
    if constexpr (Stride == 1) add(&next, &sum, nullptr);
#pragma GCC unroll 3
    for (int64_t x = 0; x < inside; ++x) {
        V fresh = bias;
        if constexpr (Stride == 2) add(nullptr, &sum, nullptr);
        add(&fresh, Stride == 1 ? &next : nullptr, &sum);
        write(sum);
        sum = Stride == 1 ? std::exchange(next, fresh) : fresh;
    }
    if (inside == row.output_width) return;
    if constexpr (Stride == 2) add(nullptr, &sum, nullptr);
    write(sum);
}

template <int Rows, int Stride>
HWY_NOINLINE int64_t slide_all_channels(const SlidingRow<float>& row, const float* weights,
                                        const Epilogue<float>& epilogue) {
    const int64_t channels = row.channels / lanes<float> * lanes<float>;
    for (int64_t channel = 0; channel < channels; channel += lanes<float>)
        slide_three<Rows, Stride>(row, weights, epilogue, channel);
    return channels;
}

/// For a stride of 1 or 2. Returns how many channels it did: those that fill whole vectors, or none if the windows
/// reach more than a pixel beyond an end of the row, or cover more than three rows.
inline int64_t convolve_three(const SlidingRow<float>& row, const float* weights, const Epilogue<float>& epilogue) {
    const op::WindowAxis& window = row.window;
    if (row.input_width < 3 || window.pad_begin < 0 || window.pad_begin > 1 ||
        window.coordinate(row.output_width - 1, 2) > row.input_width)
        return 0;
    switch (row.rows.size()) {
        case 1:
            return (window.stride == 1 ? slide_all_channels<1, 1> : slide_all_channels<1, 2>)(row, weights, epilogue);
        case 2:
            return (window.stride == 1 ? slide_all_channels<2, 1> : slide_all_channels<2, 2>)(row, weights, epilogue);
        case 3:
            return (window.stride == 1 ? slide_all_channels<3, 1> : slide_all_channels<3, 2>)(row, weights, epilogue);
        default: return 0;
    }
}

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
