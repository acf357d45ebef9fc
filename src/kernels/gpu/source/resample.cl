// Each element of the result is a weighted sum of a few along one axis of the data.

typedef struct {
    StridedIterator iterator;  // result, data (which does not step along the axis), indices, weights
    i64 size;   // of the data along the axis
    i64 data_step;
    i64 taps;
    i64 index_step;
    i64 weight_step;
} ResampleParameters;

#ifdef KERNEL

KERNEL(resample)(INPUT(data), INPUT(indices), INPUT(weights), OUTPUT(result), OUTPUT(fault), ResampleParameters p) {
    FOR_EACH(number, p.iterator.count) {
        Index at[4];
        locate(&p.iterator, number, 4, at);
        T sum = 0;
        for (Index tap = 0; tap < (Index)p.taps; ++tap) {
            const T weight = READ(T, weights)[at[3] + tap * (Index)p.weight_step];
            if (weight == 0) continue;
            const i64 index = READ(i64, indices)[at[2] + tap * (Index)p.index_step];
            const Index position = checked_index(index, p.size, WRITE(i64, fault));
            if (position >= 0) sum += weight * READ(T, data)[at[1] + position * (Index)p.data_step];
        }
        WRITE(T, result)[at[0]] = sum;
    }
}

#endif
