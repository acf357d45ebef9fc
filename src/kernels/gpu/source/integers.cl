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

HELPER u64 load_bits(GLOBAL const u8* data, Index at, int dtype) {
    switch (dtype & 3) {
        case 0: return data[at];
        case 1: return ((GLOBAL const u16*)data)[at];
        case 2: return ((GLOBAL const u32*)data)[at];
        default: return ((GLOBAL const u64*)data)[at];
    }
}

HELPER void store_bits(GLOBAL u8* data, Index at, int dtype, u64 bits) {
    switch (dtype & 3) {
        case 0: data[at] = (u8)bits; break;
        case 1: ((GLOBAL u16*)data)[at] = (u16)bits; break;
        case 2: ((GLOBAL u32*)data)[at] = (u32)bits; break;
        default: ((GLOBAL u64*)data)[at] = bits;
    }
}
