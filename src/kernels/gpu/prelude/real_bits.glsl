// What maths.glsl needs to know of each type.

#define IS_WIDE_f32 false
#define IS_WIDE_f64 true

bool has_sign(f32 x) { return floatBitsToInt(x) < 0; }
f32 leading_digits(f32 x) { return uintBitsToFloat(floatBitsToUint(x) & 0xfffff000u); }

#ifdef USES_F64
bool has_sign(f64 x) { return int(unpackDouble2x32(x).y) < 0; }
f64 leading_digits(f64 x) { return packDouble2x32(unpackDouble2x32(x) & uvec2(0xf8000000u, ~0u)); }
#endif

#define PI 3.14159265358979324lf
// The first has 15 bits, so that its product with any exponent is exact.
#define LOG_2_HIGH 0.693145751953125lf
#define LOG_2_LOW 1.42860682030941723e-6lf

// 1 / 2 pi, from 64 bits before the point.
const u32 turns_per_radian[] = {
    0x00000000u, 0x00000000u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u,
    0x7f9458eau, 0xf7aef158u, 0x6dc91b8eu, 0x909374b8u, 0x01924bbau, 0x82746487u, 0x3f877ac7u, 0x2c4a69cfu,
    0xba208d7du, 0x4baed121u, 0x3a671c09u, 0xad17df90u, 0x4e64758eu, 0x60d4ce7du, 0x272117e2u, 0xef7e4a0eu,
    0xc7fe25ffu, 0xf7816603u, 0xfbcbc462u, 0xd6829b47u, 0xdb4d9fb3u, 0xc9f2c26du, 0xd3d18fd9u, 0xa797fa8bu,
    0x5d49eeb1u, 0xfaf97c5eu, 0xcf41ce7du, 0xe294a4bau, 0x9afed7ecu};

// digits * 2^exponent radians, as a fraction of a turn in 64 bits. Only 96 bits of the table bear on it.
uvec2 turns_of(u32 digits, int exponent) {
    const int first = (exponent + 64) >> 5;
    const int shift = exponent & 31;
    u32 window[3];
    UNROLL for (int i = 0; i < 3; ++i)
        window[i] = turns_per_radian[first + i] << shift | turns_per_radian[first + i + 1] >> 1 >> (31 - shift);
    u32 carry;
    const u32 low = uaddCarry(digits * window[1], HIGH_PRODUCT(digits, window[2]), carry);
    return uvec2(low, digits * window[0] + HIGH_PRODUCT(digits, window[1]) + carry);
}
