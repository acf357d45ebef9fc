// Errors, which a kernel can only record.

enum { fault_bad_index = 1, fault_division_by_zero = 2 };

#ifdef KERNEL

// The item that claims the record is the only one to write it.
HELPER void report(GLOBAL i64* record, u32 fault, i64 first, i64 second) {
    if (COMPARE_AND_SWAP((GLOBAL u32*)record, 0u, fault) != 0u) return;
    record[1] = first;
    record[2] = second;
}

// A negative index counts from the end. One that is out of range is reported, and gives -1.
HELPER Index checked_index(i64 index, i64 size, GLOBAL i64* record) {
    if (index >= -size && index < size) return (Index)(index < 0 ? index + size : index);
    report(record, fault_bad_index, index, size);
    return -1;
}

#endif
