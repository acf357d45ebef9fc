// Each element of the result is one of the data, moved along an axis to where an index points.

STRUCT(GatherParameters) {
    StridedIterator iterator;  // result, data (which does not step along the axis), indices
    INDEX(size);   // of the data along the axis
    INDEX(data_step);
    INDEX(dtype);
};

#ifdef KERNEL

#define BUFFERS(INPUT, OUTPUT) INPUT(data) INPUT(indices) OUTPUT(result) OUTPUT(fault)
KERNEL(gather, GatherParameters) {
    FOR_EACH(number, p.iterator.count) {
        Index at[3];
        LOCATE(p.iterator, number, 3, at)
        const Index position = checked_index(WORD_AT(indices, at[2]), p.size, fault);
        const T value = position < 0 ? ZERO : load(data, at[1] + position * p.data_step, int(p.dtype));
        store(result, at[0], int(p.dtype), value);
    }
}

#endif
