// An item makes one element, going through only those taps of its window that fall inside the image.

STRUCT(PoolParameters) {
    StridedIterator iterator;  // result, image (by batch and channel), three coordinates
    Sliding axes[3];
    i64 pad_end[3];
    INDEX(is_max);
    INDEX(counts_padding);
};

#ifdef KERNEL

#define BUFFERS(INPUT, OUTPUT) INPUT(image) OUTPUT(result)
KERNEL(pool, PoolParameters) {
    FOR_EACH(number, p.iterator.count) {
        Index at[5];
        LOCATE(p.iterator, number, 5, at)
        Index first = at[1];
        Index taps[3];
        Index gaps[3];
        T divisor = 1;
        UNROLL for (int i = 0; i < 3; ++i) {
            const Sliding axis = p.axes[i];
            const Index start = window_start(axis, at[2 + i]);
            const Index skipped = taps_before(axis, start, 0);
            taps[i] = taps_before(axis, start, axis.size) - skipped;
            gaps[i] = axis.dilation * axis.image_step;
            first += start * axis.image_step + skipped * gaps[i];
            divisor *= T(p.counts_padding != 0 ? taps_before(axis, start, axis.size + Index(p.pad_end[i])) : taps[i]);
        }

        T total = p.is_max != 0 ? -POSITIVE_INFINITY : 0;
        for (Index z = 0; z < taps[0]; ++z) {
            for (Index y = 0; y < taps[1]; ++y) {
                for (Index x = 0; x < taps[2]; ++x) {
                    const T value = load_as(image, first + z * gaps[0] + y * gaps[1] + x * gaps[2], DATA_DTYPE);
                    total = combine(p.is_max != 0 ? combine_max : combine_add, value, total, 0);
                }
            }
        }
        store_as(result, at[0], RESULT_DTYPE, p.is_max != 0 ? total : total / divisor);
    }
}

#endif
