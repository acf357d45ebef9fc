// Errors, which a kernel can only record.

CONSTANT(fault_bad_index, 1);
CONSTANT(fault_division_by_zero, 2);

#ifdef KERNEL

// The item that claims the record is the only one to write it.
HELPER void report(Pointer record, u32 fault, Word first, Word second) {
    if (COMPARE_AND_SWAP(record, 0u, fault) != 0u) return;
    WORD_AT(record, 1) = first;
    WORD_AT(record, 2) = second;
}

// A negative index counts from the end. One that is out of range is reported, and gives -1.
HELPER Index checked_index(Word index, Index size, Pointer record) {
    if (is_less(plus(index, word(size)), word(2 * size))) return Index(index) < 0 ? Index(index) + size : Index(index);
    report(record, fault_bad_index, index, word(size));
    return -1;
}

#endif
