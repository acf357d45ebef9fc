// f16 and bf16, which are only stored. Conversion rounds to nearest even, as base/half.hpp does.

CONSTANT(dtype_f16, 2);

#ifdef __CUDACC_RTC__

// One instruction each. The dozen of the portable form would take longer than the memory does.
HELPER f32 f32_of_f16(u32 bits) {
    f32 value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((unsigned short)bits));
    return value;
}

HELPER u32 f16_of_f32(f32 value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

#else

HELPER f32 f32_of_f16(u32 bits) {
    const u32 magnitude = bits & 0x7fffu;
    const u32 subnormal = BITS_OF_F32(f32(magnitude) * (1.0f / 16777216.0f));
    const u32 rebiased = (magnitude << 13) + (magnitude >= 0x7c00u ? 0x70000000u : 0x38000000u);
    return F32_OF_BITS((bits & 0x8000u) << 16 | (magnitude < 0x400u ? subnormal : rebiased));
}

HELPER u32 f16_of_f32(f32 value) {
    const u32 bits = BITS_OF_F32(value);
    const u32 magnitude = bits & 0x7fffffffu;
    u32 result = magnitude > 0x7f800000u ? 0x7e00u : 0x7c00u;
    if (magnitude < 0x47800000u) result = (magnitude - 0x38000000u + 0xfffu + ((magnitude >> 13) & 1u)) >> 13;
    // The last place of 0.5 is the step between subnormal halves, so the addition rounds.
    if (magnitude < 0x38800000u) result = BITS_OF_F32(F32_OF_BITS(magnitude) + 0.5f) - 0x3f000000u;
    return ((bits >> 16) & 0x8000u) | result;
}

#endif

HELPER f32 f32_of_half(u32 bits, int dtype) { return dtype == dtype_f16 ? f32_of_f16(bits) : F32_OF_BITS(bits << 16); }

HELPER u32 half_of_f32(f32 value, int dtype) {
    if (dtype == dtype_f16) return f16_of_f32(value);
    const u32 bits = BITS_OF_F32(value);
    return ((bits & 0x7fffffffu) > 0x7f800000u ? bits | 0x400000u : bits + 0x7fffu + ((bits >> 16) & 1u)) >> 16;
}
