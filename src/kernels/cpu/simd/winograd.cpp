#include "kernels/cpu/simd/winograd.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/winograd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {
namespace {

using V = Vec<float>;

HWY_INLINE V scaled_sum(float factor, V a, V b) { return hn::MulAdd(splat(factor), a, b); }

/// The one-dimensional transforms. Tiles apply them along rows and then along columns.
template <int M>
struct Transform;

/// Interpolates at 0, 1, -1 and infinity.
template <>
struct Transform<2> {
    static HWY_INLINE void weights(const V (&g)[3], V (&out)[4]) {
        out[0] = g[0];
        out[1] = (g[0] + g[2] + g[1]) * splat(0.5F);
        out[2] = (g[0] + g[2] - g[1]) * splat(0.5F);
        out[3] = g[2];
    }

    static HWY_INLINE void input(const V (&d)[4], V (&out)[4]) {
        out[0] = d[0] - d[2];
        out[1] = d[1] + d[2];
        out[2] = d[2] - d[1];
        out[3] = d[3] - d[1];
    }

    static HWY_INLINE void output(const V (&m)[4], V (&out)[2]) {
        out[0] = m[0] + m[1] + m[2];
        out[1] = m[1] - m[2] + m[3];
    }
};

/// Interpolates at 0, ±p, ±q and infinity. With p and q nearly reciprocal, no coefficient is far from 1, and the
/// rounding error is well below that of the textbook ±1 and ±2 for the same number of operations.
template <>
struct Transform<4> {
    static constexpr float p = 0.625F;
    static constexpr float q = 1.5F;
    static constexpr float pp = p * p;
    static constexpr float qq = q * q;

    static HWY_INLINE void weights(const V (&g)[3], V (&out)[6]) {
        const V even_p = scaled_sum(pp, g[2], g[0]);
        const V even_q = scaled_sum(qq, g[2], g[0]);
        out[0] = g[0] * splat(1 / (pp * qq));
        out[1] = scaled_sum(p, g[1], even_p) * splat(1 / (2 * pp * (pp - qq)));
        out[2] = scaled_sum(-p, g[1], even_p) * splat(1 / (2 * pp * (pp - qq)));
        out[3] = scaled_sum(q, g[1], even_q) * splat(1 / (2 * qq * (qq - pp)));
        out[4] = scaled_sum(-q, g[1], even_q) * splat(1 / (2 * qq * (qq - pp)));
        out[5] = g[2];
    }

    static HWY_INLINE void input(const V (&d)[6], V (&out)[6]) {
        const V even_p = scaled_sum(-qq, d[2], d[4]);
        const V odd_p = scaled_sum(-qq, d[1], d[3]);
        const V even_q = scaled_sum(-pp, d[2], d[4]);
        const V odd_q = scaled_sum(-pp, d[1], d[3]);
        out[0] = scaled_sum(pp * qq, d[0], scaled_sum(-(pp + qq), d[2], d[4]));
        out[1] = scaled_sum(p, odd_p, even_p);
        out[2] = scaled_sum(-p, odd_p, even_p);
        out[3] = scaled_sum(q, odd_q, even_q);
        out[4] = scaled_sum(-q, odd_q, even_q);
        out[5] = scaled_sum(pp * qq, d[1], scaled_sum(-(pp + qq), d[3], d[5]));
    }

    static HWY_INLINE void output(const V (&m)[6], V (&out)[4]) {
        const V even_p = m[1] + m[2];
        const V odd_p = m[1] - m[2];
        const V even_q = m[3] + m[4];
        const V odd_q = m[3] - m[4];
        out[0] = m[0] + even_p + even_q;
        out[1] = scaled_sum(p, odd_p, odd_q * splat(q));
        out[2] = scaled_sum(pp, even_p, even_q * splat(qq));
        out[3] = scaled_sum(pp * p, odd_p, scaled_sum(qq * q, odd_q, m[5]));
    }
};

/// Takes read(row, column) of an In x In tile to write(row, column, value) of an Out x Out one.
template <int In, int Out, void (*transform)(const V (&)[In], V (&)[Out]), class Read, class Write>
HWY_INLINE void transform_tile(const Read& read, const Write& write) {
    V half_done[Out][In];
#pragma GCC unroll 6
    for (int row = 0; row < In; ++row) {
        V line[In];
        V result[Out];
#pragma GCC unroll 6
        for (int column = 0; column < In; ++column) line[column] = read(row, column);
        transform(line, result);
#pragma GCC unroll 6
        for (int column = 0; column < Out; ++column) half_done[column][row] = result[column];
    }
#pragma GCC unroll 6
    for (int column = 0; column < Out; ++column) {
        V result[Out];
        transform(half_done[column], result);
#pragma GCC unroll 6
        for (int row = 0; row < Out; ++row) write(row, column, result[row]);
    }
}

HWY_INLINE bool contains(Range range, int index) { return index >= range.begin && index < range.end; }

template <int M>
void transform_weights(const float* taps, int64_t channels, int64_t width, float* points, int64_t point_stride) {
    for (; channels > 0; --channels, taps += 8 * width) {
        for (int64_t i = 0; i < width; i += lanes<float>, taps += lanes<float>, points += lanes<float>) {
            float* point = points;
            transform_tile<3, M + 2, Transform<M>::weights>(
                [=](int row, int column) HWY_ATTR { return load(taps + (row * 3 + column) * width); },
                [&](int, int, V value) HWY_ATTR { store(value, std::exchange(point, point + point_stride)); });
        }
    }
}

/// `Whole` tiles have no padding, and `Full` vectors no missing channels.
template <int M, bool Whole, bool Full>
HWY_INLINE void input_channels(const PixelTile<const float> tile, Range channels, float* points, int64_t point_stride) {
    for (int64_t channel = channels.begin; channel < channels.end; channel += lanes<float>) {
        float* point = points + channel;
        transform_tile<M + 2, M + 2, Transform<M>::input>(
            [&](int row, int column) HWY_ATTR {
                if (!Whole && !(contains(tile.rows, row) && contains(tile.columns, column))) return splat(0.F);
                const int64_t at = tile.corner + channel + row * tile.row_stride + column * tile.pixel_stride;
                return load(tile.image + at, Full ? lanes<float> : channels.end - channel);
            },
            [&](int, int, V value) HWY_ATTR {
                store(value, point);
                point += point_stride;
            });
    }
}

template <int M>
void transform_input(const PixelTile<const float>& tile, float* points, int64_t point_stride) {
    const int64_t full = tile.channels / lanes<float> * lanes<float>;
    if (tile.rows.size() == M + 2 && tile.columns.size() == M + 2) {
        input_channels<M, true, true>(tile, {0, full}, points, point_stride);
    } else {
        input_channels<M, false, true>(tile, {0, full}, points, point_stride);
    }
    input_channels<M, false, false>(tile, {full, tile.channels}, points, point_stride);
}

/// Compares cells of 2 x 2 pixels, since the window of every output holds one whole.
template <int M>
bool is_even(const PixelTile<const float>& tile, const float* channel_weights) {
    float least = INFINITY;
    float total = 0;
    for (int64_t top = tile.rows.begin / 2 * 2; top < tile.rows.end; top += 2) {
        for (int64_t left = tile.columns.begin / 2 * 2; left < tile.columns.end; left += 2) {
            // In place of padding, a cell counts its other pixels again.
            const auto pixel = [&](int64_t row, int64_t column) {
                return tile.image +
                       (tile.corner + std::clamp(row, tile.rows.begin, tile.rows.end - 1) * tile.row_stride +
                        std::clamp(column, tile.columns.begin, tile.columns.end - 1) * tile.pixel_stride);
            };
            const float* pixels[] = {pixel(top, left), pixel(top, left + 1), pixel(top + 1, left),
                                     pixel(top + 1, left + 1)};
            V sum = splat(0.F);
            const auto add = [&](int64_t channel, int64_t count) HWY_ATTR {
                const V a = load(pixels[0] + channel, count), b = load(pixels[1] + channel, count);
                const V c = load(pixels[2] + channel, count), d = load(pixels[3] + channel, count);
                const V squares = hn::MulAdd(a, a, hn::MulAdd(b, b, hn::MulAdd(c, c, d * d)));
                sum = hn::MulAdd(squares, load(channel_weights + channel, count), sum);
            };
            int64_t channel = 0;
            for (; channel + lanes<float> <= tile.channels; channel += lanes<float>) add(channel, lanes<float>);
            if (channel < tile.channels) add(channel, tile.channels - channel);
            const float energy = sum_of(sum);
            least = std::min(least, energy);
            total += energy;
        }
    }
    // Rounding errors go by the root of the total. At this limit they are eight times those of an even tile.
    constexpr float most_per_cell = 64;
    return total < INFINITY && total <= least * (most_per_cell * (M + 2) * (M + 2) / 4);
}

template <int M, bool Whole, bool Full>
HWY_INLINE void output_channels(const float* points, int64_t point_stride, const PixelTile<float> tile, Range channels,
                                const Epilogue<float>& epilogue) {
    const V low = splat(epilogue.low);
    const V high = splat(epilogue.high);
    const float* residual = epilogue.residual;
    for (int64_t channel = channels.begin; channel < channels.end; channel += lanes<float>) {
        const int64_t count = Full ? lanes<float> : channels.end - channel;
        const V bias = epilogue.bias != nullptr ? load(epilogue.bias + channel, count) : splat(0.F);
        const float* point = points + channel;
        // Points are stored column by column, so this second transposition brings rows and columns back.
        transform_tile<M + 2, M, Transform<M>::output>(
            [&](int, int) HWY_ATTR { return load(std::exchange(point, point + point_stride), count); },
            [&](int column, int row, V value) HWY_ATTR {
                if (!Whole && (row >= tile.rows.end || column >= tile.columns.end)) return;
                const int64_t at = tile.corner + channel + row * tile.row_stride + column * tile.pixel_stride;
                value = value + bias;
                if (residual != nullptr) value = value + load(residual + at, count);
                store(clamp(value, low, high), tile.image + at, count);
            });
    }
}

template <int M>
void transform_output(const float* points, int64_t point_stride, const PixelTile<float>& tile,
                      const Epilogue<float>& epilogue) {
    const int64_t full = tile.channels / lanes<float> * lanes<float>;
    if (tile.rows.size() == M && tile.columns.size() == M) {
        output_channels<M, true, true>(points, point_stride, tile, {0, full}, epilogue);
    } else {
        output_channels<M, false, true>(points, point_stride, tile, {0, full}, epilogue);
    }
    output_channels<M, false, false>(points, point_stride, tile, {full, tile.channels}, epilogue);
    for (int64_t row = 0; row < tile.rows.end && epilogue.activation != nullptr; ++row) {
        for (int64_t column = 0; column < tile.columns.end; ++column) {
            epilogue.activate(tile.image + tile.corner + row * tile.row_stride + column * tile.pixel_stride,
                              tile.channels);
        }
    }
}

template <int M>
constexpr WinogradKernels kernels{transform_weights<M>, transform_input<M>, is_even<M>, transform_output<M>};

}  // namespace

WinogradKernels find_transforms(int64_t m) { return m == 2 ? kernels<2> : kernels<4>; }

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace muster::cpu {

HWY_EXPORT(find_transforms);

WinogradKernels winograd_kernels(int64_t m) { return HWY_DYNAMIC_DISPATCH(find_transforms)(m); }

}  // namespace muster::cpu
#endif
