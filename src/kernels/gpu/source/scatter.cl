// Updates of one element must happen in order, and only those of one row can meet. So an item takes either a whole
// row, or, given the order that sorts a row's indices, the run of updates that go to one element.

STRUCT(ScatterParameters) {
    StridedIterator starts;  // of the rows: result, updates, indices, order
    Divisor rows;
    INDEX(row_length);  // of a row of updates
    INDEX(size);    // of the result along the axis
    INDEX(result_step);
    INDEX(update_step);
    INDEX(index_step);
    INDEX(order_step);
    INDEX(how);
    INDEX(dtype);
};

#ifdef KERNEL

#define BUFFERS(INPUT, OUTPUT) INPUT(updates) INPUT(indices) INPUT(order) OUTPUT(result) OUTPUT(fault)
KERNEL(scatter, ScatterParameters) {
    const int dtype = int(p.dtype);
    const bool is_sorted = order != NO_POINTER;
    FOR_EACH(number, p.starts.count * (is_sorted ? p.row_length : 1)) {
        const Division item = divide(number, p.rows);
        const Index first = item.quotient;
        Index at[4];
        LOCATE(p.starts, item.remainder, 4, at)

        // With an order, the item stops at once unless a run starts at `first`, and otherwise where that run ends.
        Index previous = -2;
        for (Index i = first > 0 ? first - 1 : 0; i < p.row_length; ++i) {
            const Index update = is_sorted ? Index(WORD_AT(order, at[3] + i * p.order_step)) : i;
            const Index position = checked_index(WORD_AT(indices, at[2] + update * p.index_step), p.size, fault);
            if (is_sorted && i >= first && (position == previous) == (i == first)) break;
            previous = position;
            if (i < first || position < 0) continue;

            const Index target = at[0] + position * p.result_step;
            const T value = load(updates, at[1] + update * p.update_step, dtype);
            const T before = load(result, target, dtype);
            store(result, target, dtype, combine(int(p.how), value, before, dtype));
        }
    }
}

#endif
