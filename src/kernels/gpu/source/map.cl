// The skeleton of elementwise expressions and of plain copies. expression.cpp writes what goes into it:
//
//   BINDINGS          the kernel's buffers
//   LAYOUTS           how many layouts the iterator has: the result's, and then each input's
//   Stored            a struct of one element of each input, as it lies in memory
//   LOAD(in, at)      fills one
//   FINISH(in, at)    computes the result from it, and stores that

enum { map_run = 4, map_values = 16 };

typedef struct {
    StridedIterator iterator;
    i64 function;           // of the step that leaves it open, if there is one
    u8 dtypes[map_values];  // of the inputs, and then of the steps
} MapHeader;

#ifdef KERNEL

typedef struct {
    MapHeader header;
    u64 constants[2 * STEPS];  // alpha and beta
} MapParameters;

// An item starts the loads of several elements before it uses any: one at a time would leave the memory half idle.
KERNEL(map)(BINDINGS, MapParameters p) {
    const Index count = (Index)p.header.iterator.count;
    const Index per_group = map_run * LOCAL_SIZE;
    for (Index first = GROUP_ID * per_group + LOCAL_ID; first < count; first += GROUP_COUNT * per_group) {
        Index at[map_run][LAYOUTS];
        Stored in[map_run];
        UNROLL for (int i = 0; i < map_run; ++i) {
            locate(&p.header.iterator, lesser(first + i * LOCAL_SIZE, count - 1), LAYOUTS, at[i]);
            LOAD(in[i], at[i])
        }
        UNROLL for (int i = 0; i < map_run; ++i) {
            if (first + i * LOCAL_SIZE < count) {
                FINISH(in[i], at[i])
            }
        }
    }
}

#endif
