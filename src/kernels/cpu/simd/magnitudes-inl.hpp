// Sizes of floats as powers of two, by which scaling rounds nothing. Included once per SIMD target.

#if defined(MUSTER_SIMD_MAGNITUDES) == defined(HWY_TARGET_TOGGLE)
#ifdef MUSTER_SIMD_MAGNITUDES
#undef MUSTER_SIMD_MAGNITUDES
#else
#define MUSTER_SIMD_MAGNITUDES
#endif

#include <cmath>

#include "kernels/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {

/// The product of two numbers below this, and a long sum of such products, cannot overflow.
inline constexpr float moderate_magnitude = 0x1p50F;

/// The power of two at or below the size of x; infinite for infinities and NaN, and 0 for subnormal numbers.
HWY_INLINE Vec<float> magnitude(Vec<float> x) { return hn::And(x, splat(INFINITY)); }

HWY_INLINE Vec<float> finite_magnitude(Vec<float> x) {
    return hn::IfThenZeroElse(hn::Eq(magnitude(x), splat(INFINITY)), hn::Min(magnitude(x), splat(0x1p126F)));
}

/// Of a power of two below 2^127: its exponent, negated.
HWY_INLINE Vec<float> reciprocal_or_zero(Vec<float> x) {
    const Tag<std::int32_t> bits;
    const auto negated = hn::Set(bits, 254 << 23) - hn::BitCast(bits, x);
    return hn::IfThenZeroElse(hn::Eq(x, splat(0.F)), hn::BitCast(Tag<float>(), negated));
}

HWY_INLINE float largest_lane(Vec<float> x) { return hn::GetLane(hn::MaxOfLanes(Tag<float>(), x)); }

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
