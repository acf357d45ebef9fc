// Each element of the result is one of the data, moved along an axis to where an index points.

typedef struct {
    StridedIterator iterator;  // result, data (which does not step along the axis), indices
    i64 size;   // of the data along the axis
    i64 data_step;
    i64 dtype;
} GatherParameters;

#ifdef KERNEL

KERNEL(gather)(INPUT(data), INPUT(indices), OUTPUT(result), OUTPUT(fault), GatherParameters p) {
    FOR_EACH(number, p.iterator.count) {
        Index at[3];
        locate(&p.iterator, number, 3, at);
        const Index position = checked_index(READ(i64, indices)[at[2]], p.size, WRITE(i64, fault));
        const T value = position < 0 ? 0 : load(READ(u8, data), at[1] + position * (Index)p.data_step, (int)p.dtype);
        store(WRITE(u8, result), at[0], (int)p.dtype, value);
    }
}

#endif
