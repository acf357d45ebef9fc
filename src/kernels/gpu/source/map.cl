// The skeleton of elementwise expressions and of plain copies. expression.cpp writes what goes into it:
//
//   BUFFERS             the kernel's buffers
//   LAYOUTS             how many layouts the iterator has: the result's, and then each input's
//   Stored              a struct of one element of each input, as it lies in memory
//   LOAD(stored, at)    fills one
//   FINISH(stored, at)  computes the result from it, and stores that

CONSTANT(map_run, 4);
CONSTANT(map_values, 16);

STRUCT(MapHeader) {
    StridedIterator iterator;
    INDEX(function);           // of the step that leaves it open, if there is one
    u32 dtypes[map_values / 4];  // a byte for each input, and then for each step
};

#ifdef KERNEL

STRUCT(MapParameters) {
    MapHeader header;
    Word constants[2 * STEPS];  // alpha and beta
};

#define DTYPE_OF(value) int(p.header.dtypes[value / 4] >> value % 4 * 8 & 0xffu)

// An item starts the loads of several elements before it uses any: one at a time would leave the memory half idle.
KERNEL(map, MapParameters) {
    const Index count = p.header.iterator.count;
    const Index per_group = map_run * LOCAL_SIZE;
    for (Index first = GROUP_ID * per_group + LOCAL_ID; first < count; first += GROUP_COUNT * per_group) {
        Index at[map_run][LAYOUTS];
        Stored stored[map_run];
        UNROLL for (int i = 0; i < map_run; ++i) {
            LOCATE(p.header.iterator, lesser(first + i * LOCAL_SIZE, count - 1), LAYOUTS, at[i])
            LOAD(stored[i], at[i])
        }
        UNROLL for (int i = 0; i < map_run; ++i) {
            if (first + i * LOCAL_SIZE < count) {
                FINISH(stored[i], at[i])
            }
        }
    }
}

#endif
