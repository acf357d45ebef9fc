// An item makes one element of the image by collecting the taps that fall on it, so no two write the same place.

STRUCT(FoldAxis) {
    Divisor stride;
    INDEX(dilation);
    INDEX(pad_begin);
    INDEX(taps);
    INDEX(positions);
    INDEX(tap_step);  // in the columns
    INDEX(position_step);
};

STRUCT(FoldParameters) {
    StridedIterator iterator;  // result, columns (by batch and channel), three coordinates
    FoldAxis axes[3];
};

#ifdef KERNEL

// The window that has this tap at this coordinate; -1 if there is none.
HELPER Index window_with(const FoldAxis axis, Index coordinate, Index tap) {
    const Index start = coordinate + axis.pad_begin - tap * axis.dilation;
    if (start < 0) return -1;
    const Division window = divide(start, axis.stride);
    return window.remainder == 0 && window.quotient < axis.positions ? window.quotient : -1;
}

HELPER Index offset_of(const FoldAxis axis, Index window, Index tap) {
    return tap * axis.tap_step + window * axis.position_step;
}

#define BUFFERS(INPUT, OUTPUT) INPUT(columns) OUTPUT(result)
KERNEL(fold, FoldParameters) {
    FOR_EACH(number, p.iterator.count) {
        Index at[5];
        LOCATE(p.iterator, number, 5, at)
        T sum = 0;
        for (Index z = 0; z < p.axes[0].taps; ++z) {
            const Index plane = window_with(p.axes[0], at[2], z);
            for (Index y = 0; plane >= 0 && y < p.axes[1].taps; ++y) {
                const Index row = window_with(p.axes[1], at[3], y);
                const Index row_at = at[1] + offset_of(p.axes[0], plane, z) + offset_of(p.axes[1], row, y);
                for (Index x = 0; row >= 0 && x < p.axes[2].taps; ++x) {
                    const Index column = window_with(p.axes[2], at[4], x);
                    if (column >= 0) sum += AT(columns, row_at + offset_of(p.axes[2], column, x));
                }
            }
        }
        AT(result, at[0]) = sum;
    }
}

#endif
