// What the kernels that rank elements share. They compare keys made of an element's bits, so one text serves every
// dtype, and they hand on only positions along the row. The third layout of their rows is that of `candidates`: the
// positions that an earlier launch left, with -1 in spare places at the end. Without those, all positions take part.

typedef struct {
    i64 dtype;  // for floats, the unsigned integer of their size
    i64 is_float;
    i64 wants_largest;
    i64 wrap;  // added to negative integers, for ranking indices by where they point
} Order;

typedef struct {
    Rows rows;
    Order order;
    i64 kept;  // how many positions each part gives
} RankingParameters;

#ifdef KERNEL

// The better element has the larger key.
HELPER u64 key_of(const Order* order, GLOBAL const u8* data, Index at) {
    const int dtype = (int)order->dtype;
    const u64 top = (u64)1 << 63;
    u64 key = load_bits(data, at, dtype);
    if (order->is_float) {
        key <<= 64 - width_of(dtype);
        const u64 magnitude = key & ~top;
        const u64 infinite = (u64)(dtype == dtype_u64 ? 0x7ff00000 : 0x7f800000) << 32;
        key = magnitude > infinite ? ~(u64)0 : key >= top ? top - magnitude : top + magnitude;
    } else {
        const i64 value = wrapped(key, dtype);
        key = is_signed(dtype) ? ((u64)value + (u64)(value < 0 ? order->wrap : 0)) ^ top : (u64)value;
    }
    return order->wants_largest ? key : ~key;
}

// `at` is the start of the row in each layout.
HELPER Index candidate(const RankingParameters* p, GLOBAL const i64* candidates, const Index* at, Index number) {
    if (number >= (Index)p->rows.length) return -1;
    return candidates != 0 ? (Index)candidates[at[2] + number * (Index)p->rows.third_step] : number;
}

// A spare place has the worst key. Ties go to what comes first, so it loses to any element.
HELPER u64 key_at(const RankingParameters* p, GLOBAL const u8* data, const Index* at, Index position) {
    return position < 0 ? 0 : key_of(&p->order, data, at[1] + position * (Index)p->rows.data_step);
}

#endif
