// From the number of an element to its offset in each of several layouts.

// Division is a long sequence of instructions on a GPU. Below 2^31, a product and a shift do instead.
STRUCT(Divisor) {
    INDEX(value);
    u32 multiplier;
    u32 shift;
};

CONSTANT(iterator_divisors, 11);
CONSTANT(iterator_steps, 60);

STRUCT(StridedIterator) {
    INDEX(count);
    INDEX(rank);
    Divisor sizes[iterator_divisors];  // from the innermost axis; the outermost needs none
    i64 steps[iterator_steps];         // for each axis, one for each layout
};

#ifdef KERNEL

STRUCT(Division) {
    Index quotient;
    Index remainder;
};

HELPER Division divide(Index number, const Divisor divisor) {
    Division division;
#if INDEX_BITS == 32
    division.quotient = Index((HIGH_PRODUCT(u32(number), divisor.multiplier) + u32(number)) >> divisor.shift);
#else
    division.quotient = number / divisor.value;
#endif
    division.remainder = number - division.quotient * divisor.value;
    return division;
}

// Fills `at` with the offsets of an element. `layouts` must be a constant, so that those stay in registers. A helper
// would need a copy of the iterator, which a loop over its axes keeps in slow memory.
#define LOCATE(iterator, element, layouts, at)                                                  \
    {                                                                                           \
        const int outermost = int(iterator.rank) - 1;                                           \
        Index outer = element;                                                                  \
        UNROLL for (int which = 0; which < layouts; ++which) at[which] = 0;                     \
        NEVER_UNROLL for (int inner = 0; inner < outermost; ++inner) {                          \
            const Division along = divide(outer, iterator.sizes[inner]);                        \
            outer = along.quotient;                                                             \
            UNROLL for (int which = 0; which < layouts; ++which)                                \
                at[which] += along.remainder * Index(iterator.steps[inner * layouts + which]);  \
        }                                                                                       \
        UNROLL for (int which = 0; which < layouts; ++which)                                    \
            at[which] += outer * Index(iterator.steps[outermost * layouts + which]);            \
    }

#endif
