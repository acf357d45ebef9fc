// Integers of every width, and booleans, are computed in 64 bits. Their dtype is a parameter, so that one text serves
// all nine. It is numbered as DType is, whose lowest two bits give the size.

CONSTANT(dtype_u8, 8);
CONSTANT(dtype_u64, 11);
CONSTANT(dtype_bool, 12);

HELPER bool is_signed(int dtype) { return dtype < dtype_u8; }
HELPER int width_of(int dtype) { return 8 << (dtype & 3); }

HELPER Word wrapped(Word bits, int dtype) {
    if (dtype == dtype_bool) return word(int(bits != word(0)));
    const int spare = 64 - width_of(dtype);
    const Word raised = shifted_up(bits, spare);
    return is_signed(dtype) ? shifted_down_signed(raised, spare) : shifted_down(raised, spare);
}

HELPER bool is_below(Word x, Word y, int dtype) { return dtype == dtype_u64 ? is_less(x, y) : is_less_signed(x, y); }
HELPER bool is_negative(Word x, int dtype) { return is_signed(dtype) && is_less_signed(x, word(0)); }
HELPER Word negated(Word x) { return minus(word(0), x); }
HELPER Word magnitude_of(Word x, int dtype) { return is_negative(x, dtype) ? negated(x) : x; }

// Not switches, which LLVM narrows to an integer of two bits that Oclgrind then gets wrong.
HELPER Word load_bits(Pointer data, Index at, int dtype) {
    if ((dtype & 2) != 0) return (dtype & 1) != 0 ? WORD_AT(data, at) : word_of_halves(0u, U32_AT(data, at));
    return word_of_halves(0u, (dtype & 1) != 0 ? load_u16(data, at) : load_u8(data, at));
}

HELPER void store_bits(Pointer data, Index at, int dtype, Word bits) {
    if ((dtype & 2) != 0) {
        if ((dtype & 1) != 0) WORD_AT(data, at) = bits;
        if ((dtype & 1) == 0) U32_AT(data, at) = u32(bits);
    } else {
        if ((dtype & 1) != 0) store_u16(data, at, u32(bits));
        if ((dtype & 1) == 0) store_u8(data, at, u32(bits));
    }
}
