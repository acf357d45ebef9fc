// Each element of the update goes into the buffer, moved along an axis by its row's offset.

typedef struct {
    StridedIterator iterator;  // buffer, update, offsets
    i64 size;                  // of the buffer along the axis
    i64 count;                 // of the update along the axis
    i64 buffer_step;
    i64 dtype;
} UpdateSliceParameters;

#ifdef KERNEL
KERNEL(update_slice)(INPUT(update), INPUT(offsets), OUTPUT(buffer), OUTPUT(fault), UpdateSliceParameters p) {
    FOR_EACH(number, p.iterator.count) {
        Index at[3];
        locate(&p.iterator, number, 3, at);
        const i64 offset = READ(i64, offsets)[at[2]];
        if (offset < 0 || offset > p.size - p.count) {
            report(WRITE(i64, fault), fault_bad_index, offset < 0 || offset >= p.size ? offset : p.size, p.size);
        } else {
            const T value = load(READ(u8, update), at[1], (int)p.dtype);
            store(WRITE(u8, buffer), at[0] + (Index)offset * (Index)p.buffer_step, (int)p.dtype, value);
        }
    }
}
#endif
