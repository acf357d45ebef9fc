// Between floats and integers, as `convert` does in base/elements.hpp. Real is replaced by f32 or f64.

#ifdef HAS_INT64

HELPER Real Real_of_integer(Word x, int dtype) { return dtype == dtype_u64 ? Real(x) : Real(i64(x)); }
HELPER Word whole_part_Real(Real x) { return AS_WORD(i64(x)); }
HELPER Word unsigned_whole_part_Real(Real x) { return AS_WORD(x); }

#else

// The high half must convert exactly. Where it cannot, bits are dropped first, and leave a trace in the lowest.
HELPER Real Real_of_integer(Word x, int dtype) {
    const Word magnitude = magnitude_of(x, dtype);
    const int dropped = IS_WIDE_Real ? 0 : findMSB(magnitude.y) + 1;
    Word kept = shifted_down(magnitude, dropped);
    kept.x |= u32(shifted_up(kept, dropped) != magnitude);
    const Real value = ldexp(Real(kept.y) * 4294967296.0f + Real(kept.x), dropped);
    return is_negative(x, dtype) ? -value : value;
}

HELPER Word unsigned_whole_part_Real(Real x) {
    const Real high = floor(x * (1 / 4294967296.0f));
    return word_of_halves(u32(high), u32(x - high * 4294967296.0f));
}

HELPER Word whole_part_Real(Real x) {
    const Word magnitude = unsigned_whole_part_Real(fabs(x));
    return x < 0 ? negated(magnitude) : magnitude;
}

#endif

HELPER Word integer_of_Real(Real x, int dtype) {
    const Real limit = 9223372036854775808.0f;  // 2^63
    if (dtype == dtype_bool) return word(int(x != 0));
    if (x > -limit && x < limit) return wrapped(whole_part_Real(x), dtype);
    if (dtype == dtype_u64 && x > 0 && x < 2 * limit) return unsigned_whole_part_Real(x);
    const Word lowest = is_signed(dtype) ? shifted_up(word(1), width_of(dtype) - 1) : word(0);
    return x > 0 ? wrapped(~lowest, dtype) : x < 0 ? wrapped(lowest, dtype) : word(0);
}
