// The functions of Words, for a device without 64-bit integers.

#ifndef HAS_INT64

Word word(Index x) { return Word(x, x >> 31); }
Word word_of_halves(u32 high, u32 low) { return Word(low, high); }

bool is_less(Word a, Word b) { return a.y == b.y ? a.x < b.x : a.y < b.y; }
bool is_less_signed(Word a, Word b) { return a.y == b.y ? a.x < b.x : int(a.y) < int(b.y); }

Word plus(Word a, Word b) { return Word(a.x + b.x, a.y + b.y + u32(a.x + b.x < a.x)); }
Word minus(Word a, Word b) { return Word(a.x - b.x, a.y - b.y - u32(a.x < b.x)); }
Word times(Word a, Word b) { return Word(a.x * b.x, HIGH_PRODUCT(a.x, b.x) + a.x * b.y + a.y * b.x); }

// What crosses between the halves moves in two steps, because a shift by 32 is undefined.
Word shifted_up(Word a, int bits) {
    const int within = bits & 31;
    return bits < 32 ? Word(a.x << within, a.y << within | a.x >> 1 >> (31 - within)) : Word(0, a.x << within);
}

Word shifted_down(Word a, int bits) {
    const int within = bits & 31;
    return bits < 32 ? Word(a.x >> within | a.y << 1 << (31 - within), a.y >> within) : Word(a.y >> within, 0);
}

Word shifted_down_signed(Word a, int bits) {
    const Word fill = Word(int(a.y) >> 31);
    return shifted_down(a ^ fill, bits) ^ fill;
}

Word over(Word a, Word b) {
    if ((a.y | b.y) == 0) return Word(a.x / b.x, 0);
    Word whole = word(0);
    NEVER_UNROLL for (int bit = 63; bit >= 0; --bit) {
        if (is_less(shifted_down(a, bit), b)) continue;
        a = minus(a, shifted_up(b, bit));
        whole |= shifted_up(word(1), bit);
    }
    return whole;
}

#endif
