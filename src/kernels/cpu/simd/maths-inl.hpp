// Elementary functions of f32 vectors, good over the whole range, with infinities and NaN. Highway's own are not.
// The polynomials are minimax fits. Included once per SIMD target.

#if defined(MUSTER_SIMD_MATHS) == defined(HWY_TARGET_TOGGLE)
#ifdef MUSTER_SIMD_MATHS
#undef MUSTER_SIMD_MATHS
#else
#define MUSTER_SIMD_MATHS
#endif

#include <cmath>
#include <numbers>

#include "kernels/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {

using Floats = Vec<float>;
using Bits = Vec<std::int32_t>;

HWY_INLINE Bits bits_of(Floats x) { return hn::BitCast(Tag<std::int32_t>(), x); }
HWY_INLINE Floats floats_of(Bits x) { return hn::BitCast(Tag<float>(), x); }

/// first + x * (second + x * (...))
template <class... Rest>
HWY_INLINE Floats polynomial([[maybe_unused]] Floats x, float first, Rest... rest) {
    if constexpr (sizeof...(rest) == 0) {
        return splat(first);
    } else {
        return hn::MulAdd(polynomial(x, rest...), x, splat(first));
    }
}

/// Adding this to a float below 2^22 rounds it, and leaves the integer, with the exponent's bias, in the low bits.
inline constexpr float rounder = 0x1.8p23F + 127;

/// 2^n for an integer n + rounder with n from -126 to 127, and 0 for n = -127.
HWY_INLINE Floats power_of_two(Floats rounded) { return floats_of(hn::ShiftLeft<23>(bits_of(rounded))); }

/// exp(r) - 1 for |r| up to ln(2) / 2.
HWY_INLINE Floats expm1_near_zero(Floats r) {
    return hn::MulAdd(r * r, polynomial(r, 0.499999935F, 0.166665207F, 0.0416683874F, 0.00836870993F, 0.00138146132F),
                      r);
}

/// exp(x - n ln 2). The first part of ln 2 has so few bits that its product with n is exact.
HWY_INLINE Floats exp_remainder(Floats x, Floats n) {
    const Floats r = hn::NegMulAdd(n, splat(1.42860682e-6F), hn::NegMulAdd(n, splat(0.693145751953125F), x));
    return expm1_near_zero(r) + splat(1.F);
}

HWY_INLINE Floats exp(Floats x) {
    x = clamp(x, splat(-104.F), splat(89.F));
    // 2^n comes in two factors, since n may be beyond the exponents of normal numbers.
    const Floats n = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), splat(rounder)) - splat(rounder);
    const Floats half = hn::MulAdd(n, splat(0.5F), splat(rounder));
    return exp_remainder(x, n) * power_of_two(half) * power_of_two(n - (half - splat(rounder)) + splat(rounder));
}

/// A quicker exp for x up to 0. Results that would be subnormal, and slow down whatever follows, are 0.
HWY_INLINE Floats exp_of_negative(Floats x) {
    const Floats rounded = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), splat(rounder));
    return hn::IfThenZeroElse(hn::Lt(x, splat(-87.F)),
                              exp_remainder(x, rounded - splat(rounder)) * power_of_two(rounded));
}

HWY_INLINE Vec<double> exp_of_negative(Vec<double> x) {
    double each[lanes<double>];
    store(x, each);
    for (double& lane : each) lane = std::exp(lane);
    return load(each);
}

HWY_INLINE Floats expm1_of_negative(Floats x) {
    return hn::IfThenElse(hn::Gt(x, splat(-0.34F)), expm1_near_zero(x), exp_of_negative(x) - splat(1.F));
}

/// log((1 + s) / (1 - s)) for |s| up to 1/3.
HWY_INLINE Floats log_of_ratio(Floats s) {
    return s * polynomial(s * s, 2.F, 2.F / 3, 2.F / 5, 2.F / 7, 2.F / 9, 2.F / 11, 2.F / 13);
}

HWY_INLINE Floats log(Floats x) {
    // x = m * 2^e with m from sqrt(1/2) to sqrt(2).
    const auto is_subnormal = hn::Lt(x, splat(0x1p-126F));
    const Bits bits = bits_of(hn::Abs(hn::IfThenElse(is_subnormal, x * splat(0x1p23F), x)));
    const Bits e = hn::ShiftRight<23>(bits - bits_of(splat(std::numbers::sqrt2_v<float> / 2)));
    const Floats m = floats_of(bits - hn::ShiftLeft<23>(e));
    const Floats exponent = hn::ConvertTo(Tag<float>(), e) - hn::IfThenElseZero(is_subnormal, splat(23.F));
    Floats result =
        hn::MulAdd(exponent, splat(std::numbers::ln2_v<float>), log_of_ratio((m - splat(1.F)) / (m + splat(1.F))));
    result = hn::IfThenElse(hn::Lt(x, splat(INFINITY)), result, x);
    result = hn::IfThenElse(hn::Lt(x, splat(0.F)), splat(NAN), result);
    return hn::IfThenElse(hn::Eq(x, splat(0.F)), splat(-INFINITY), result);
}

HWY_INLINE Floats sigmoid(Floats x) {
    const Floats small = exp_of_negative(hn::Neg(hn::Abs(x)));
    return hn::IfThenElse(hn::Lt(x, splat(0.F)), small, splat(1.F)) / (small + splat(1.F));
}

HWY_INLINE Floats softplus(Floats x) {
    const Floats small = exp_of_negative(hn::Neg(hn::Abs(x)));
    return hn::IfThenElseZero(hn::Gt(x, splat(0.F)), x) + log_of_ratio(small / (small + splat(2.F)));
}

HWY_INLINE Floats tanh(Floats x) {
    const Floats size = hn::Abs(x);
    const Floats near = x * polynomial(x * x, 1.F, -0.333329575F, 0.133209419F, -0.0526841438F, 0.0164587587F);
    const Floats small = exp_of_negative(size * splat(-2.F));
    return hn::IfThenElse(hn::Lt(size, splat(0.55F)), near,
                          hn::CopySign((splat(1.F) - small) / (splat(1.F) + small), x));
}

/// The share of a normal distribution beyond x, for x from 0 on, to 2e-7. Its logarithm is nearly a parabola.
HWY_INLINE Floats normal_tail(Floats x) {
    const Floats exponent = polynomial(x, -1.F, -1.15111394F, -0.45911571F, -0.0528080715F, 0.0075344498F,
                                       -0.000497630057F, -4.16151309e-05F, 1.06038605e-05F, -5.93859097e-07F);
    const Floats rounded = exponent + splat(rounder);
    const Floats fraction = polynomial(exponent - (rounded - splat(rounder)), 1.F, 0.693146978F, 0.240222421F,
                                       0.0555073374F, 0.00967151281F, 0.00132647272F);
    return hn::IfThenZeroElse(hn::Gt(x, splat(6.F)), fraction * power_of_two(rounded));
}

/// 1 - 2^t, where t is the logarithm of erfc. With t = n + f, that is (1 - 2^n) - 2^n (2^f - 1), in which nothing
/// cancels near 0. From 4 on, the result rounds to 1.
HWY_INLINE Floats erf(Floats x) {
    const Floats size = clamp(hn::Abs(x), splat(0.F), splat(4.F));
    const Floats slope = polynomial(size, -1.62790704F, -0.918444693F, -0.148321569F, 0.0278522111F, -0.000265117415F,
                                    -0.00182816002F, 0.000557350402F, -5.9753278e-05F);
    const Floats rounded = hn::MulAdd(slope, size, splat(rounder));
    const Floats f = hn::MulAdd(slope, size, splat(rounder) - rounded);
    const Floats power = power_of_two(rounded);
    const Floats growth =
        polynomial(f, 0.693147182F, 0.240226492F, 0.0555036739F, 0.00961831026F, 0.00133873941F, 0.000153822068F);
    return hn::CopySignToAbs(hn::NegMulAdd(f * power, growth, splat(1.F) - power), x);
}

HWY_INLINE Floats gelu(Floats x) {
    const Floats tail = normal_tail(hn::Abs(x));
    return x * hn::IfThenElse(hn::Lt(x, splat(0.F)), tail, splat(1.F) - tail);
}

HWY_INLINE Floats gelu_tanh(Floats x) {
    constexpr float slope = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
    return x * sigmoid(x * polynomial(x * x, slope, slope * 0.044715F));
}

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
