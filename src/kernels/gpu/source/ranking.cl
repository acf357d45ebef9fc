// What the kernels that rank elements share. They compare keys made of an element's bits, so one text serves every
// dtype, and they hand on only positions along the row. The third layout of their rows is that of `candidates`: the
// positions that an earlier launch left, with -1 in spare places at the end. Without those, all positions take part.

STRUCT(Order) {
    INDEX(dtype);  // for floats, the unsigned integer of their size
    INDEX(is_float);
    INDEX(wants_largest);
    Word wrap;  // added to negative integers, for ranking indices by where they point
};

STRUCT(RankingParameters) {
    Rows rows;
    Order order;
    INDEX(kept);  // how many positions each part gives
};

#ifdef KERNEL

// The better element has the larger key.
HELPER Word key_of(const Order order, Pointer data, Index at) {
    const int dtype = int(order.dtype);
    const Word top = word_of_halves(0x80000000u, 0u);
    Word key = load_bits(data, at, dtype);
    if (order.is_float != 0) {
        key = shifted_up(key, 64 - width_of(dtype));
        const Word magnitude = key & ~top;
        const Word infinite = word_of_halves(dtype == dtype_u64 ? 0x7ff00000u : 0x7f800000u, 0u);
        key = is_less(infinite, magnitude) ? word(-1)
              : is_less(key, top)          ? plus(top, magnitude)
                                           : minus(top, magnitude);
    } else {
        const Word value = wrapped(key, dtype);
        key = is_signed(dtype) ? plus(value, is_negative(value, dtype) ? order.wrap : word(0)) ^ top : value;
    }
    return order.wants_largest != 0 ? key : ~key;
}

// `at` is the start of the row in each layout.
HELPER Index candidate(const RankingParameters p, Pointer candidates, const Index at[3], Index number) {
    if (number >= p.rows.row_length) return -1;
    return candidates != NO_POINTER ? Index(WORD_AT(candidates, at[2] + number * p.rows.third_step)) : number;
}

// A spare place has the worst key. Ties go to what comes first, so it loses to any element.
HELPER Word key_at(const RankingParameters p, Pointer data, const Index at[3], Index position) {
    return position < 0 ? word(0) : key_of(p.order, data, at[1] + position * p.rows.data_step);
}

#endif
