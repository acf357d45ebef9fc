// Each element of the result is a weighted sum of a few along one axis of the data.

STRUCT(ResampleParameters) {
    StridedIterator iterator;  // result, data (which does not step along the axis), indices, weights
    INDEX(size);   // of the data along the axis
    INDEX(data_step);
    INDEX(taps);
    INDEX(index_step);
    INDEX(weight_step);
};

#ifdef KERNEL

#define BUFFERS(INPUT, OUTPUT) INPUT(data) INPUT(indices) INPUT(weights) OUTPUT(result) OUTPUT(fault)
KERNEL(resample, ResampleParameters) {
    FOR_EACH(number, p.iterator.count) {
        Index at[4];
        LOCATE(p.iterator, number, 4, at)
        T sum = 0;
        for (Index tap = 0; tap < p.taps; ++tap) {
            const T weight = AT(weights, at[3] + tap * p.weight_step);
            if (weight == 0) continue;
            const Word index = WORD_AT(indices, at[2] + tap * p.index_step);
            const Index position = checked_index(index, p.size, fault);
            if (position >= 0) sum += weight * AT(data, at[1] + position * p.data_step);
        }
        AT(result, at[0]) = sum;
    }
}

#endif
