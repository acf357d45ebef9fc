// Vectors of bytes and their products, which Highway 1.0 lacks. Included once per SIMD target.
//
// These are the compiler's own vector types, so that the scalar target has them too, 16 bytes wide.

#if defined(MUSTER_SIMD_BYTES) == defined(HWY_TARGET_TOGGLE)
#ifdef MUSTER_SIMD_BYTES
#undef MUSTER_SIMD_BYTES
#else
#define MUSTER_SIMD_BYTES
#endif

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/cpu/simd/vectors-inl.hpp"

#if HWY_ARCH_ARM_A64
#include <sys/auxv.h>
#endif

#undef MUSTER_X86
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
#define MUSTER_X86(name, x, y) _mm512_##name((__m512i)(x), (__m512i)(y))
#elif HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
#define MUSTER_X86(name, x, y) _mm256_##name((__m256i)(x), (__m256i)(y))
#elif HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
#define MUSTER_X86(name, x, y) _mm_##name((__m128i)(x), (__m128i)(y))
#endif

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {

/// A vector has a quad of bytes for each of so many columns.
inline constexpr int64_t quads = std::max<int64_t>(lanes<float>, 4);
inline constexpr int64_t vector_bytes = 4 * quads;

using Bytes [[gnu::vector_size(vector_bytes)]] = std::uint8_t;
using Shorts [[gnu::vector_size(vector_bytes)]] = std::uint16_t;
using Words [[gnu::vector_size(vector_bytes)]] = std::uint32_t;  // unsigned, so that sums wrap
using Signed [[gnu::vector_size(vector_bytes)]] = std::int32_t;
using Reals [[gnu::vector_size(vector_bytes)]] = float;

template <class V>
HWY_INLINE V read(const void* from) {
    V value;
    std::memcpy(static_cast<void*>(&value), from, sizeof value);
    return value;
}

template <class V>
HWY_INLINE void write(V value, void* to) {
    std::memcpy(to, &value, sizeof value);
}

/// Four bytes, in every lane.
HWY_INLINE Words broadcast(const void* from) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    // On Zen, the integer form takes a vector pipe as well as the load.
    using Four [[gnu::may_alias]] = std::uint32_t;
    Words words;
    asm("vbroadcastss %1, %0" : "=v"(words) : "m"(*static_cast<const Four*>(from)));
    return words;
#else
    return Words{} + read<std::uint32_t>(from);
#endif
}

/// The first `count` bytes, and then zeros. It reads nothing from `end` on.
HWY_INLINE Bytes read_first(const std::uint8_t* from, int64_t count, const std::uint8_t* end) {
    static constexpr auto ones_then_zeros = [] {
        std::array<std::uint8_t, 2 * vector_bytes> mask{};
        std::fill_n(mask.begin(), vector_bytes, 0xff);
        return mask;
    }();
    if (HWY_LIKELY(count >= vector_bytes)) return read<Bytes>(from);
    if (reinterpret_cast<std::uintptr_t>(end) >= reinterpret_cast<std::uintptr_t>(from) + vector_bytes)
        return read<Bytes>(from) & read<Bytes>(&ones_then_zeros[vector_bytes - count]);
    Bytes part{};
    std::memcpy(&part, from, count);
    return part;
}

HWY_INLINE std::uint32_t sum_of_lanes(Words words) {
#if HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
    // By halves, since Highway's shuffles across the whole vector are slow on Zen.
    const auto all = read<Vec<std::uint32_t>>(&words);
    const hn::Full128<std::uint32_t> half;
    return sum_of(hn::LowerHalf(half, all) + hn::UpperHalf(half, all));
#else
    if constexpr (lanes<std::uint32_t> == quads) return sum_of(read<Vec<std::uint32_t>>(&words));
    std::uint32_t sum = 0;
    for (int64_t i = 0; i < quads; ++i) sum += words[i];
    return sum;
#endif
}

/// Deals the quads to the blocks of 16 bytes in turn, for instructions that work block by block. With four blocks, it
/// is its own reverse.
HWY_INLINE Bytes deal_quads(Bytes bytes) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    static constexpr auto order = [] {
        std::array<std::int32_t, quads> from{};
        for (int i = 0; i < quads; ++i) from[i] = i % 4 * (quads / 4) + i / 4;
        return from;
    }();
    const auto dealt =
        hn::TableLookupLanes(read<Vec<std::int32_t>>(&bytes), hn::SetTableIndices(Tag<std::int32_t>(), order.data()));
    return read<Bytes>(&dealt);
#else
    static_assert(vector_bytes == 16);
    return bytes;
#endif
}

HWY_INLINE Shorts even_bytes(Bytes bytes) { return (Shorts)bytes & 0xff; }
HWY_INLINE Shorts odd_bytes(Bytes bytes) { return (Shorts)bytes >> 8; }

/// In each lane, the sum of two products of signed 16-bit numbers.
HWY_INLINE Words pair_products(Shorts x, Shorts y) {
#ifdef MUSTER_X86
    return (Words)MUSTER_X86(madd_epi16, x, y);
#else
    const Signed low = ((Signed)((Words)x << 16) >> 16) * ((Signed)((Words)y << 16) >> 16);
    return (Words)low + (Words)(((Signed)x >> 16) * ((Signed)y >> 16));
#endif
}

#ifdef MUSTER_X86
/// In each 16 bits, the sum of two products of an unsigned and a signed byte, which saturates.
template <class Unsigned, class WithSign>
HWY_INLINE Shorts byte_products(Unsigned x, WithSign y) {
    return (Shorts)MUSTER_X86(maddubs_epi16, x, y);
}

/// Has a value computed here. GCC would otherwise start all of a tile's products first, and spill them.
template <class V>
HWY_INLINE V in_turn(V value) {
    asm volatile("" : "+v"(value));
    return value;
}
#endif

/// Adds the four products of each lane's bytes, exactly. Those of `y` are signed, and so are those of `x` except on
/// x86.
template <bool HasInstruction>
HWY_INLINE void add_quad_products(Words& sum, Words x, Words y) {
    if constexpr (HasInstruction) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
        asm volatile("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(y));
#elif HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
        asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(x), "x"(y));
#elif HWY_ARCH_ARM_A64
        asm volatile(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(x), "w"(y));
#endif
    } else {
        for (int shift = 0; shift < 32; shift += 8)
            sum += (Words)(((Signed)(x << shift) >> 24) * ((Signed)(y << shift) >> 24));
    }
}

/// VNNI, or Arm's dot product. The target must be one that may have it.
inline constexpr bool may_have_quad_products =
    (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) || (HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON);

inline bool has_quad_products() {
#if HWY_ARCH_X86
    return may_have_quad_products &&
           (HWY_TARGET <= HWY_AVX3 ? __builtin_cpu_supports("avx512vnni") : __builtin_cpu_supports("avxvnni"));
#elif HWY_ARCH_ARM_A64
    return may_have_quad_products && (::getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
    return false;
#endif
}

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
