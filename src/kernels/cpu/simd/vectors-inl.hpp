// What Highway lacks or, in older versions, gets wrong. Included once per SIMD target.

#if defined(MUSTER_SIMD_VECTORS) == defined(HWY_TARGET_TOGGLE)
#ifdef MUSTER_SIMD_VECTORS
#undef MUSTER_SIMD_VECTORS
#else
#define MUSTER_SIMD_VECTORS
#endif

#include <hwy/highway.h>

#include "base/integers.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;

template <class T>
using Vec = hn::Vec<Tag<T>>;

/// A constant, because targets with vectors of unknown length are not built.
template <class T>
inline constexpr int64_t lanes = hn::MaxLanes(Tag<T>());

// A product's tile. With 16 registers, six rows by two vectors: 12 sums, 2 loads and 1 broadcast. With 32, six by four:
// 24, 4 and 1. The scalar fallback takes the wider tile too, so that its logic is tested on processors that have
// only 16.
inline constexpr int tile_vectors = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3&& lanes<float> > 1 ? 2 : 4;

template <class T>
inline constexpr int64_t panel_width = tile_vectors * lanes<T>;

template <class T>
HWY_INLINE Vec<T> splat(T value) {
    return hn::Set(Tag<T>(), value);
}

template <class T>
HWY_INLINE Vec<T> load(const T* from) {
    return hn::LoadU(Tag<T>(), from);
}

template <class T>
HWY_INLINE void store(Vec<T> vector, T* to) {
    hn::StoreU(vector, Tag<T>(), to);
}

/// Reads at most `count` elements; further lanes get `rest`.
template <class T>
HWY_INLINE Vec<T> load(const T* from, int64_t count, T rest = 0) {
    if (HWY_LIKELY(count >= lanes<T>)) return load(from);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !HWY_IS_ASAN
    const auto wanted = hn::FirstN(Tag<T>(), static_cast<size_t>(count));
    return hn::IfThenElse(wanted, hn::MaskedLoad(wanted, Tag<T>(), from), splat(rest));
#else
    T buffer[lanes<T>];
    for (int64_t i = 0; i < lanes<T>; ++i) buffer[i] = i < count ? from[i] : rest;
    return load(buffer);
#endif
}

#if HWY_TARGET != HWY_SCALAR
/// Fewer elements than the vector has, by halves.
template <class D>
HWY_INLINE void store_first(D /*tag*/, hn::Vec<D> vector, hn::TFromD<D>* to, int64_t count) {
    if constexpr (hn::MaxLanes(D()) > 1) {
        const hn::Half<D> half;
        constexpr int64_t size = hn::MaxLanes(hn::Half<D>());
        auto rest = hn::LowerHalf(half, vector);
        if (count >= size) {
            hn::StoreU(rest, half, to);
            rest = hn::UpperHalf(half, vector);
            to += size;
            count -= size;
        }
        store_first(half, rest, to, count);
    }
}
#endif

/// Writes at most `count` elements. AVX2's masked store takes some forty micro-operations on AMD's processors.
template <class T>
HWY_INLINE void store(Vec<T> vector, T* to, int64_t count) {
    if (HWY_LIKELY(count >= lanes<T>)) return store(vector, to);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3 && !HWY_IS_ASAN
    hn::BlendedStore(vector, hn::FirstN(Tag<T>(), static_cast<size_t>(count)), Tag<T>(), to);
#elif HWY_TARGET != HWY_SCALAR
    store_first(Tag<T>(), vector, to, count);
#endif
}

/// Given the choice of the instruction's three forms, GCC shuffles the sums between registers and spills some.
template <class T>
HWY_INLINE void add_product(Vec<T>& sum, Vec<T> x, Vec<T> y) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && HWY_COMPILER_GCC_ACTUAL
    if constexpr (sizeof(T) == 4) asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(y.raw));
    if constexpr (sizeof(T) == 8) asm volatile("vfmadd231pd %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(y.raw));
#else
    sum = hn::MulAdd(x, y, sum);
#endif
}

/// The element need not exist.
template <class T>
HWY_INLINE void prefetch(const T* array, int64_t index) {
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(array) + index * sizeof(T)));
}

// Highway's Min and Max treat NaN differently on every processor. In these two it wins.

#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
// Given a NaN, x86 returns the second operand. All bits set are a NaN too.

template <class V>
HWY_INLINE V max_or_nan(V a, V b) {
    return hn::Or(hn::Max(a, b), hn::VecFromMask(hn::DFromV<V>(), hn::IsNaN(a)));
}

template <class V>
HWY_INLINE V min_or_nan(V a, V b) {
    return hn::Or(hn::Min(a, b), hn::VecFromMask(hn::DFromV<V>(), hn::IsNaN(a)));
}
#else
template <class V>
HWY_INLINE V max_or_nan(V a, V b) {
    return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b);
}

template <class V>
HWY_INLINE V min_or_nan(V a, V b) {
    return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b);
}
#endif

/// A NaN in `x` stays.
template <class V>
HWY_INLINE V clamp(V x, V low, V high) {
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
    return hn::Min(high, hn::Max(low, x));  // given a NaN, x86 returns the second operand
#else
    x = hn::IfThenElse(hn::Lt(x, low), low, x);
    return hn::IfThenElse(hn::Gt(x, high), high, x);
#endif
}

/// A wide vector is halved first. Highway would swap its halves, which is slow on the first Zens.
template <class V>
HWY_INLINE auto sum_of(V vector) {
    if constexpr (sizeof vector > 16) {
        const hn::Half<hn::DFromV<V>> half;
        return sum_of(LowerHalf(half, vector) + UpperHalf(half, vector));
    } else {
        return hn::GetLane(hn::SumOfLanes(hn::DFromV<V>(), vector));
    }
}

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
