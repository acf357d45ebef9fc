// From the number of an element to its offset in each of several layouts.

// Division is a long sequence of instructions on a GPU. Below 2^31, a product and a shift do instead.
typedef struct {
    i64 value;
    u32 multiplier;
    u32 shift;
} Divisor;

enum { iterator_divisors = 11, iterator_steps = 60 };

typedef struct {
    i64 count;
    i64 rank;
    Divisor sizes[iterator_divisors];  // from the innermost axis; the outermost needs none
    i64 steps[iterator_steps];         // for each axis, one for each layout
} StridedIterator;

#ifdef KERNEL

// Divides `rest`, and returns the remainder.
HELPER Index take(Index* rest, const Divisor* divisor) {
    const Index number = *rest;
#if INDEX_BITS == 32
    *rest = (Index)((HIGH_PRODUCT((u32)number, divisor->multiplier) + (u32)number) >> divisor->shift);
#else
    *rest = number / divisor->value;
#endif
    return number - *rest * (Index)divisor->value;
}

// `layouts` must be a constant, so that `at` stays in registers.
HELPER void locate(const StridedIterator* iterator, Index number, int layouts, Index* at) {
    const int last = (int)iterator->rank - 1;
    for (int i = 0; i < layouts; ++i) at[i] = 0;
    _Pragma("unroll 1") for (int axis = 0; axis < last; ++axis) {
        const Index coordinate = take(&number, &iterator->sizes[axis]);
        for (int i = 0; i < layouts; ++i) at[i] += coordinate * (Index)iterator->steps[axis * layouts + i];
    }
    for (int i = 0; i < layouts; ++i) at[i] += number * (Index)iterator->steps[last * layouts + i];
}

#endif
