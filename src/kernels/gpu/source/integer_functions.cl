// The functions of integers and booleans, as ops/scalar.hpp defines them. The caller wraps the result to its dtype,
// and reports a division by zero.

#define INTEGER_FUNCTION(name, value) \
    HELPER u64 name##_integer(i64 x, i64 y, int dtype) { return (u64)(value); }

HELPER bool is_negative(i64 x, int dtype) { return is_signed(dtype) && x < 0; }
HELPER u64 magnitude_of(i64 x, int dtype) { return is_negative(x, dtype) ? -(u64)x : (u64)x; }

// By magnitudes, because the lowest integer divided by -1 traps.
HELPER u64 quotient_of(i64 x, i64 y, int dtype) {
    const u64 whole = magnitude_of(x, dtype) / (y == 0 ? 1 : magnitude_of(y, dtype));
    return is_negative(x ^ y, dtype) ? -whole : whole;
}

HELPER u64 rest_of(i64 x, i64 y, int dtype) { return (u64)x - quotient_of(x, y, dtype) * (u64)y; }

HELPER u64 with_sign_of_divisor(u64 rest, i64 y, int dtype) {
    return rest != 0 && is_negative((i64)rest ^ y, dtype) ? rest + (u64)y : rest;
}

HELPER u64 power_of(i64 x, i64 y, int dtype) {
    if (is_negative(y, dtype) && x != 1 && x != -1) return 0;
    u64 result = 1;
    for (u64 base = (u64)x, exponent = (u64)y; exponent != 0; exponent >>= 1, base *= base) {
        if ((exponent & 1) != 0) result *= base;
    }
    return result;
}

HELPER u64 shifted_right(i64 x, i64 y, int dtype) {
    const u64 fill = is_negative(x, dtype) ? ~(u64)0 : 0;
    return (u64)y >= 64 ? fill : (((u64)x ^ fill) >> y) ^ fill;
}

INTEGER_FUNCTION(neg, -(u64)x)
INTEGER_FUNCTION(abs, magnitude_of(x, dtype))
INTEGER_FUNCTION(sign, is_negative(x, dtype) ? (i64)-1 : (i64)(x != 0))

INTEGER_FUNCTION(add, (u64)x + (u64)y)
INTEGER_FUNCTION(sub, (u64)x - (u64)y)
INTEGER_FUNCTION(mul, (u64)x * (u64)y)
INTEGER_FUNCTION(div, quotient_of(x, y, dtype))
INTEGER_FUNCTION(pow, power_of(x, y, dtype))
INTEGER_FUNCTION(fmod, rest_of(x, y, dtype))
INTEGER_FUNCTION(remainder, with_sign_of_divisor(rest_of(x, y, dtype), y, dtype))
INTEGER_FUNCTION(min, is_below(x, y, dtype) ? x : y)
INTEGER_FUNCTION(max, is_below(x, y, dtype) ? y : x)
INTEGER_FUNCTION(equal, x == y)
INTEGER_FUNCTION(less, is_below(x, y, dtype))
INTEGER_FUNCTION(less_equal, !is_below(y, x, dtype))
INTEGER_FUNCTION(bit_and, x & y)
INTEGER_FUNCTION(bit_or, x | y)
INTEGER_FUNCTION(bit_xor, x ^ y)
INTEGER_FUNCTION(shift_left, (u64)y >= 64 ? 0 : (u64)x << y)
INTEGER_FUNCTION(shift_right, shifted_right(x, y, dtype))
