// Integers of every width, and booleans, are computed in 64 bits. Their dtype is a parameter, so that one text serves
// all nine. It is numbered as DType is, whose lowest two bits give the size.

enum { dtype_u8 = 8, dtype_u64 = 11, dtype_bool = 12 };

HELPER bool is_signed(int dtype) { return dtype < dtype_u8; }
HELPER int width_of(int dtype) { return 8 << (dtype & 3); }

HELPER i64 wrapped(u64 bits, int dtype) {
    if (dtype == dtype_bool) return bits != 0;
    const int spare = 64 - width_of(dtype);
    return is_signed(dtype) ? (i64)(bits << spare) >> spare : (i64)(bits << spare >> spare);
}

HELPER bool is_below(i64 x, i64 y, int dtype) { return dtype == dtype_u64 ? (u64)x < (u64)y : x < y; }

// Not switches, which LLVM narrows to an integer of two bits that Oclgrind then gets wrong.
HELPER u64 load_bits(GLOBAL const u8* data, Index at, int dtype) {
    if ((dtype & 2) != 0) return (dtype & 1) != 0 ? ((GLOBAL const u64*)data)[at] : ((GLOBAL const u32*)data)[at];
    return (dtype & 1) != 0 ? ((GLOBAL const u16*)data)[at] : data[at];
}

HELPER void store_bits(GLOBAL u8* data, Index at, int dtype, u64 bits) {
    if ((dtype & 2) != 0) {
        if ((dtype & 1) != 0) ((GLOBAL u64*)data)[at] = bits;
        if ((dtype & 1) == 0) ((GLOBAL u32*)data)[at] = (u32)bits;
    } else {
        if ((dtype & 1) != 0) ((GLOBAL u16*)data)[at] = (u16)bits;
        if ((dtype & 1) == 0) data[at] = (u8)bits;
    }
}
