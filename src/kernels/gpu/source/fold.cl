// An item makes one element of the image by collecting the taps that fall on it, so no two write the same place.

typedef struct {
    Divisor stride;
    i64 dilation;
    i64 pad_begin;
    i64 taps;
    i64 positions;
    i64 tap_step;  // in the columns
    i64 position_step;
} FoldAxis;

typedef struct {
    StridedIterator iterator;  // result, columns (by batch and channel), three coordinates
    FoldAxis axes[3];
} FoldParameters;

#ifdef KERNEL

// Whether some window has this tap at this coordinate. If so, `at` is how far that is into the columns.
HELPER bool find_tap(const FoldAxis* axis, Index coordinate, Index tap, Index* at) {
    Index position = coordinate + (Index)axis->pad_begin - tap * (Index)axis->dilation;
    if (position < 0 || take(&position, &axis->stride) != 0 || position >= (Index)axis->positions) return false;
    *at = tap * (Index)axis->tap_step + position * (Index)axis->position_step;
    return true;
}

KERNEL(fold)(INPUT(columns), OUTPUT(result), FoldParameters p) {
    FOR_EACH(number, p.iterator.count) {
        Index at[5];
        locate(&p.iterator, number, 5, at);
        T sum = 0;
        Index plane = 0, row = 0, column = 0;
        for (Index z = 0; z < (Index)p.axes[0].taps; ++z) {
            if (!find_tap(&p.axes[0], at[2], z, &plane)) continue;
            for (Index y = 0; y < (Index)p.axes[1].taps; ++y) {
                if (!find_tap(&p.axes[1], at[3], y, &row)) continue;
                for (Index x = 0; x < (Index)p.axes[2].taps; ++x) {
                    if (find_tap(&p.axes[2], at[4], x, &column)) sum += READ(T, columns)[at[1] + plane + row + column];
                }
            }
        }
        WRITE(T, result)[at[0]] = sum;
    }
}

#endif
