#include "kernels/cpu/simd/sampling.hpp"

#include <algorithm>

#include "kernels/cpu/simd/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/sampling.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {
namespace {

using Filter = op::GridSample::Filter;
using Outside = op::GridSample::Outside;

/// For each tap of each point, where it lies and how much it counts. An offset of -1 is outside the image.
template <class T, int Count>
struct Taps {
    hwy::MakeSigned<T> offsets[Count][points_per_block];
    T weights[Count][points_per_block];
};

/// Positions along one axis of the image, in pixels.
template <class T>
struct Axis {
    op::GridSample options;
    T size;
    bool is_of_volume;

    HWY_INLINE Vec<T> locate(Vec<T> coordinate) const {
        const Vec<T> from_edge = coordinate + splat(T{1});
        return options.align_corners ? from_edge * splat((size - 1) / 2) : from_edge * splat(size / 2) - splat(T{0.5});
    }

    HWY_INLINE Vec<T> bring_inside(Vec<T> position) const {
        if (options.outside == Outside::zeros) return position;
        if (options.outside == Outside::reflection) {
            const Vec<T> edge = splat(options.align_corners ? T{0} : T{-0.5});
            const Vec<T> period = splat(2 * (options.align_corners ? size - 1 : size));
            const Vec<T> distance = hn::Abs(position - edge);
            const Vec<T> phase = hn::NegMulAdd(hn::Floor(distance / period), period, distance);
            position = min_or_nan(phase, period - phase) + edge;
        }
        const Vec<T> clipped = clamp(position, splat(T{0}), splat(size - 1));
        return hn::IfThenElse(hn::IsNaN(position), splat(is_of_volume ? size - 1 : 0), clipped);
    }

    HWY_INLINE void put(Vec<T> position, Vec<T> weight, Taps<T, 4>& taps, int tap, int64_t point) const {
        const auto is_inside = hn::And(hn::Ge(position, splat(T{0})), hn::Lt(position, splat(size)));
        store(hn::ConvertTo(Tag<hwy::MakeSigned<T>>(), hn::IfThenElse(is_inside, position, splat(T{-1}))),
              taps.offsets[tap] + point);
        store(is_of_volume ? hn::IfThenElseZero(is_inside, weight) : weight, taps.weights[tap] + point);
    }

    HWY_INLINE void find_taps(Vec<T> coordinate, Taps<T, 4>& taps, int64_t point) const {
        const Vec<T> one = splat(T{1});
        const Vec<T> exact = locate(coordinate);
        if (options.filter == Filter::nearest) return put(hn::Round(bring_inside(exact)), one, taps, 0, point);

        const Vec<T> position = options.filter == Filter::linear ? bring_inside(exact) : exact;
        const Vec<T> left = hn::Floor(position);
        const Vec<T> fraction = position - left;
        if (options.filter == Filter::linear) {
            put(left, one - fraction, taps, 0, point);
            return put(left + one, fraction, taps, 1, point);
        }
        // Keys' kernel, factored so that each weight vanishes exactly at the other pixels.
        const Vec<T> a = splat(static_cast<T>(op::GridSample::cubic_a));
        const Vec<T> rest = one - fraction;
        const Vec<T> bend = a + one + one;
        const Vec<T> weights[4]{a * fraction * rest * rest, rest * (one + fraction - bend * fraction * fraction),
                                fraction * (one + rest - bend * rest * rest), a * rest * fraction * fraction};
        for (int tap = 0; tap < 4; ++tap) {
            put(bring_inside(left + splat(static_cast<T>(tap - 1))), weights[tap], taps, tap, point);
        }
    }
};

/// Replaces each of `count` taps by its combinations with those along one more axis.
template <class T>
void extend(Taps<T, 16>& taps, int count, const Taps<T, 4>& along, int along_count, int64_t size) {
    const auto length = static_cast<hwy::MakeSigned<T>>(size);
    // Backwards, so that no tap is overwritten before its last use.
    for (int tap = count * along_count - 1; tap >= 0; --tap) {
        const int outer = tap / along_count;
        const int inner = tap % along_count;
#pragma GCC ivdep
        for (int64_t i = 0; i < points_per_block; ++i) {
            const auto before = taps.offsets[outer][i];
            const auto step = along.offsets[inner][i];
            taps.offsets[tap][i] = (before | step) < 0 ? -1 : before * length + step;
            taps.weights[tap][i] = taps.weights[outer][i] * along.weights[inner][i];
        }
    }
}

template <class T, int Count>
void sum_taps(const SampleBlock<T>& block, const Taps<T, 16>& taps, int64_t pixels) {
    for (int64_t channel = 0; channel < block.channels; ++channel) {
        const T* plane = block.image + channel * pixels;
        for (int64_t point = 0; point < block.count; point += lanes<T>) {
            Vec<T> sum = splat(T{0});
            for (int tap = 0; tap < Count; ++tap) {
                const auto offset = load(taps.offsets[tap] + point);
                const auto is_outside = hn::BroadcastSignBit(offset);
                const Vec<T> pixel = hn::GatherIndex(Tag<T>(), plane, hn::AndNot(is_outside, offset));
                sum = hn::MulAdd(hn::AndNot(hn::BitCast(Tag<T>(), is_outside), pixel), load(taps.weights[tap] + point),
                                 sum);
            }
            store(sum, block.result + channel * block.result_stride + point, block.count - point);
        }
    }
}

/// Plain loads are as quick as the gather instruction, and on AMD's processors quicker.
template <class T>
void pick_taps(const SampleBlock<T>& block, const Taps<T, 16>& taps, int64_t pixels) {
    for (int64_t channel = 0; channel < block.channels; ++channel) {
        const T* plane = block.image + channel * pixels;
        T* result = block.result + channel * block.result_stride;
        for (int64_t point = 0; point < block.count; ++point) {
            const auto offset = taps.offsets[0][point];
            result[point] = offset < 0 ? 0 : plane[offset];
        }
    }
}

template <class T>
void sample(const SampleBlock<T>& block) {
    Taps<T, 16> taps;
    std::fill_n(taps.offsets[0], points_per_block, 0);
    std::fill_n(taps.weights[0], points_per_block, 1);
    int count = 1;
    int64_t pixels = 1;
    for (int i = 0; i < block.axes; ++i) {
        T coordinates[points_per_block]{};
        for (int64_t point = 0; point < block.count; ++point)
            coordinates[point] = block.points[(point + 1) * block.axes - 1 - i];
        const Axis<T> axis{block.options, static_cast<T>(block.size[i]), block.axes == 3};
        Taps<T, 4> along;
        for (int64_t point = 0; point < points_per_block; point += lanes<T>) {
            axis.find_taps(load(coordinates + point), along, point);
        }
        extend(taps, count, along, block.options.taps(), block.size[i]);
        count *= block.options.taps();
        pixels *= block.size[i];
    }
    switch (count) {
        case 1: return pick_taps(block, taps, pixels);
        case 4: return sum_taps<T, 4>(block, taps, pixels);
        case 8: return sum_taps<T, 8>(block, taps, pixels);
        default: return sum_taps<T, 16>(block, taps, pixels);
    }
}

}  // namespace

SampleKernel<float> sample_kernel_f32() { return sample<float>; }
SampleKernel<double> sample_kernel_f64() { return sample<double>; }

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace muster::cpu {
MUSTER_DISPATCH_FLOATS(SampleKernel, sample_kernel)
}  // namespace muster::cpu
#endif
