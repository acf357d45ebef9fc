// Updates of one element must happen in order, and only those of one row can meet. So an item takes either a whole
// row, or, given the order that sorts a row's indices, the run of updates that go to one element.

typedef struct {
    StridedIterator starts;  // of the rows: result, updates, indices, order
    Divisor rows;
    i64 length;  // of a row of updates
    i64 size;    // of the result along the axis
    i64 result_step;
    i64 update_step;
    i64 index_step;
    i64 order_step;
    i64 how;
    i64 dtype;
} ScatterParameters;

#ifdef KERNEL

KERNEL(scatter)(INPUT(updates), INPUT(indices), INPUT(order), OUTPUT(result), OUTPUT(fault), ScatterParameters p) {
    const int dtype = (int)p.dtype;
    GLOBAL const i64* order = READ(i64, order);
    FOR_EACH(number, p.starts.count * (order != 0 ? p.length : 1)) {
        Index first = number;
        Index at[4];
        locate(&p.starts, take(&first, &p.rows), 4, at);
        GLOBAL const i64* indices = READ(i64, indices) + at[2];

        // With an order, the item stops at once unless a run starts at `first`, and otherwise where that run ends.
        Index previous = -2;
        for (Index i = first > 0 ? first - 1 : 0; i < (Index)p.length; ++i) {
            const Index update = order != 0 ? (Index)order[at[3] + i * (Index)p.order_step] : i;
            const Index position = checked_index(indices[update * (Index)p.index_step], p.size, WRITE(i64, fault));
            if (order != 0 && i >= first && (position == previous) == (i == first)) break;
            previous = position;
            if (i < first || position < 0) continue;

            const Index target = at[0] + position * (Index)p.result_step;
            const T value = load(READ(u8, updates), at[1] + update * (Index)p.update_step, dtype);
            const T before = load(WRITE(u8, result), target, dtype);
            store(WRITE(u8, result), target, dtype, combine((int)p.how, value, before, dtype));
        }
    }
}

#endif
