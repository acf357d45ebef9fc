#include "kernels/cpu/simd/requantize.hpp"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/requantize.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/bytes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t width = lanes<float>;
using Integers = Vec<std::int32_t>;

/// Adding this leaves no fraction, so it rounds a small number to even; the sum's low bits are then that integer.
constexpr float rounder = 0x1.8p23F;

template <class Byte>
HWY_INLINE Integers load_bytes(const Byte* from, int64_t count) {
    const hn::Rebind<Byte, Tag<float>> narrow;
    if (HWY_LIKELY(count >= width)) return hn::PromoteTo(Tag<std::int32_t>(), hn::LoadU(narrow, from));
    Byte part[width] = {};
    std::memcpy(part, from, count);
    return hn::PromoteTo(Tag<std::int32_t>(), hn::LoadU(narrow, part));
}

HWY_INLINE void store_low_bytes(Integers integers, std::uint8_t zero, void* to, int64_t count) {
    const hn::Rebind<std::uint8_t, Tag<float>> narrow;
#if HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
    // Highway's own has a shuffle across the whole vector, which is slow on Zen.
    const __m256i firsts = _mm256_shuffle_epi8(integers.raw, _mm256_set1_epi32(0x0c080400));
    const hn::Vec<decltype(narrow)> low{
        _mm_unpacklo_epi32(_mm256_castsi256_si128(firsts), _mm256_extracti128_si256(firsts, 1))};
#else
    const auto low = hn::TruncateTo(narrow, hn::BitCast(Tag<std::uint32_t>(), integers));
#endif
    const auto bytes = hn::Add(low, hn::Set(narrow, zero));
    if (HWY_LIKELY(count >= width)) return hn::StoreU(bytes, narrow, static_cast<std::uint8_t*>(to));
    std::uint8_t part[width];
    hn::StoreU(bytes, narrow, part);
    std::memcpy(to, part, count);
}

HWY_INLINE Integers load_sums(const std::int32_t* from, int64_t /*count*/) { return load(from); }

/// What lies beyond them may be NaN, whose conversion C++ leaves undefined.
HWY_INLINE Integers load_sums(const float* from, int64_t count) {
    return hn::ConvertTo(Tag<std::int32_t>(), load(from, count));
}

/// The same for four whole vectors, whose bytes make one.
[[maybe_unused]] HWY_INLINE void store_low_bytes(const Integers (&integers)[4], std::uint8_t zero, void* to) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    const auto low = [&](int i) HWY_ATTR { return hn::And(integers[i], splat<std::int32_t>(0xff)).raw; };
    const auto packed = (Bytes)MUSTER_X86(packus_epi16, MUSTER_X86(packs_epi32, low(0), low(1)),
                                          MUSTER_X86(packs_epi32, low(2), low(3)));
    write(deal_quads(packed) + zero, to);  // packing goes block by block
#else
    for (int i = 0; i < 4; ++i) store_low_bytes(integers[i], zero, static_cast<std::byte*>(to) + i * width, width);
#endif
}

/// The channels of so many vectors go through all rows, so that their constants stay in registers. Only a single
/// vector may be partial.
template <class Sum, class Result, bool HasResidual, int Vectors>
HWY_INLINE void finish_channels(const Requantization& how, const SumRows rows, int64_t channel) {
    const auto low = splat(how.epilogue.low), high = splat(how.epilogue.high);
    const auto own_factor = splat(how.own_factor), residual_factor = splat(how.residual_factor);
    const auto sum_offset = splat(how.sum_offset), sum_low = splat(how.sum_low), sum_high = splat(how.sum_high);
    const auto zero = static_cast<std::uint8_t>(how.zero);
    const int64_t count = Vectors == 1 ? rows.channels - channel : width;
    Integers biases[Vectors];
    Vec<float> scales[Vectors], offsets[Vectors];
#pragma GCC unroll 4
    for (int i = 0; i < Vectors; ++i) {
        biases[i] = load(how.biases + rows.first_channel + channel + i * width);
        scales[i] = load(how.scales + rows.first_channel + channel + i * width);
        offsets[i] = load(how.offsets + rows.first_channel + channel + i * width);
    }
    const Sum* from = static_cast<const Sum*>(rows.sums) + channel;
    for (int64_t left = rows.rows, at = channel; left > 0; --left, from += rows.sums_stride, at += rows.stride) {
        Result* to = static_cast<Result*>(rows.results) + at;
        const Result* residual = HasResidual ? static_cast<const Result*>(rows.residual) + at : nullptr;
        [[maybe_unused]] Integers codes[Vectors];
#pragma GCC unroll 4
        for (int i = 0; i < Vectors; ++i) {
            const Integers sum = load_sums(from + i * width, count) + biases[i];
            auto real = hn::MulAdd(hn::ConvertTo(Tag<float>(), sum), scales[i], offsets[i]);
            if constexpr (std::is_same_v<Result, std::int32_t>) {
                store(sum, to + i * width, count);
            } else if constexpr (std::is_same_v<Result, float>) {
                if (HasResidual) real = real + load(residual + i * width, count);
                store(clamp(real, low, high), to + i * width, count);
            } else {
                real = clamp(real, low, high) + splat(rounder);
                if (HasResidual) {
                    const auto other = hn::ConvertTo(Tag<float>(), load_bytes(residual + i * width, count));
                    real =
                        hn::MulAdd(real - splat(rounder), own_factor, hn::MulAdd(other, residual_factor, sum_offset));
                    real = clamp(real, sum_low, sum_high) + splat(rounder);
                }
                codes[i] = hn::BitCast(Tag<std::int32_t>(), real);
            }
        }
        if constexpr (sizeof(Result) == 1 && Vectors == 1) store_low_bytes(codes[0], zero, to, count);
        if constexpr (sizeof(Result) == 1 && Vectors == 4) store_low_bytes(codes, zero, to);
    }
}

template <class Sum, class Result, bool HasResidual>
HWY_NOINLINE void finish(const Requantization& how, const SumRows& rows) {
    int64_t channel = 0;
    if constexpr (tile_vectors == 4) {  // or the constants would not fit the registers
        for (; channel + 4 * width <= rows.channels; channel += 4 * width)
            finish_channels<Sum, Result, HasResidual, 4>(how, rows, channel);
    }
    for (; channel < rows.channels; channel += width) finish_channels<Sum, Result, HasResidual, 1>(how, rows, channel);
}

template <class Sum>
void requantize(const Requantization& how, const SumRows& rows) {
    if (how.dtype == DType::i32) return finish<Sum, std::int32_t, false>(how, rows);
    if (how.dtype == DType::f32) {
        rows.residual != nullptr ? finish<Sum, float, true>(how, rows) : finish<Sum, float, false>(how, rows);
        return how.epilogue.activate(static_cast<float*>(rows.results), rows.rows, rows.stride, rows.channels);
    }
    if (rows.residual == nullptr) return finish<Sum, std::uint8_t, false>(how, rows);
    how.dtype == DType::u8 ? finish<Sum, std::uint8_t, true>(how, rows) : finish<Sum, std::int8_t, true>(how, rows);
}

void centre(const std::uint8_t* bytes, std::uint8_t flip, std::int32_t zero, int64_t count, float* reals) {
    for (int64_t i = 0; i < count; i += width) {
        const Integers centred = hn::Xor(load_bytes(bytes + i, count - i), splat<std::int32_t>(flip)) - splat(zero);
        store(hn::ConvertTo(Tag<float>(), centred), reals + i, count - i);
    }
}

}  // namespace

RequantizeKernels own_requantize_kernels() { return {requantize<std::int32_t>, requantize<float>, centre}; }

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace muster::cpu {

HWY_EXPORT(own_requantize_kernels);

RequantizeKernels requantize_kernels() { return HWY_DYNAMIC_DISPATCH(own_requantize_kernels)(); }

}  // namespace muster::cpu
#endif
