// Each element of the update goes into the buffer, moved along an axis by its row's offset.

STRUCT(UpdateSliceParameters) {
    StridedIterator iterator;  // buffer, update, offsets
    INDEX(size);                  // of the buffer along the axis
    INDEX(count);                 // of the update along the axis
    INDEX(buffer_step);
    INDEX(dtype);
};

#ifdef KERNEL
#define BUFFERS(INPUT, OUTPUT) INPUT(update) INPUT(offsets) OUTPUT(target) OUTPUT(fault)
KERNEL(update_slice, UpdateSliceParameters) {
    FOR_EACH(number, p.iterator.count) {
        Index at[3];
        LOCATE(p.iterator, number, 3, at)
        const Word offset = WORD_AT(offsets, at[2]);
        if (is_less_signed(offset, word(0)) || is_less_signed(word(p.size - p.count), offset)) {
            report(fault, fault_bad_index, is_less(offset, word(p.size)) ? word(p.size) : offset, word(p.size));
        } else {
            const T value = load(update, at[1], int(p.dtype));
            store(target, at[0] + Index(offset) * p.buffer_step, int(p.dtype), value);
        }
    }
}
#endif
