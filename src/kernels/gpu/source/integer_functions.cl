// The functions of integers and booleans, as ops/scalar.hpp defines them. The caller wraps the result to its dtype,
// and reports a division by zero.

#define INTEGER_FUNCTION(name, value) \
    HELPER Word name##_integer(Word x, Word y, int dtype) { return value; }

HELPER Word one_if(bool condition) { return word(int(condition)); }

// By magnitudes, because the lowest integer divided by -1 traps.
HELPER Word quotient_of(Word x, Word y, int dtype) {
    const Word whole = over(magnitude_of(x, dtype), y == word(0) ? word(1) : magnitude_of(y, dtype));
    return is_negative(x ^ y, dtype) ? negated(whole) : whole;
}

HELPER Word rest_of(Word x, Word y, int dtype) { return minus(x, times(quotient_of(x, y, dtype), y)); }

HELPER Word with_sign_of_divisor(Word rest, Word y, int dtype) {
    return rest != word(0) && is_negative(rest ^ y, dtype) ? plus(rest, y) : rest;
}

HELPER Word power_of(Word base, Word exponent, int dtype) {
    if (is_negative(exponent, dtype) && base != word(1) && base != word(-1)) return word(0);
    Word result = word(1);
    for (; exponent != word(0); exponent = shifted_down(exponent, 1), base = times(base, base)) {
        if ((u32(exponent) & 1u) != 0) result = times(result, base);
    }
    return result;
}

HELPER Word shifted_right(Word x, Word y, int dtype) {
    const Word fill = word(is_negative(x, dtype) ? -1 : 0);
    return is_less(y, word(64)) ? shifted_down(x ^ fill, int(y)) ^ fill : fill;
}

INTEGER_FUNCTION(neg, negated(x))
INTEGER_FUNCTION(abs, magnitude_of(x, dtype))
INTEGER_FUNCTION(sign, is_negative(x, dtype) ? word(-1) : one_if(x != word(0)))

INTEGER_FUNCTION(add, plus(x, y))
INTEGER_FUNCTION(sub, minus(x, y))
INTEGER_FUNCTION(mul, times(x, y))
INTEGER_FUNCTION(div, quotient_of(x, y, dtype))
INTEGER_FUNCTION(pow, power_of(x, y, dtype))
INTEGER_FUNCTION(fmod, rest_of(x, y, dtype))
INTEGER_FUNCTION(remainder, with_sign_of_divisor(rest_of(x, y, dtype), y, dtype))
INTEGER_FUNCTION(min, is_below(x, y, dtype) ? x : y)
INTEGER_FUNCTION(max, is_below(x, y, dtype) ? y : x)
INTEGER_FUNCTION(equal, one_if(x == y))
INTEGER_FUNCTION(less, one_if(is_below(x, y, dtype)))
INTEGER_FUNCTION(less_equal, one_if(!is_below(y, x, dtype)))
INTEGER_FUNCTION(bit_and, x & y)
INTEGER_FUNCTION(bit_or, x | y)
INTEGER_FUNCTION(bit_xor, x ^ y)
INTEGER_FUNCTION(shift_left, is_less(y, word(64)) ? shifted_up(x, int(y)) : word(0))
INTEGER_FUNCTION(shift_right, shifted_right(x, y, dtype))
