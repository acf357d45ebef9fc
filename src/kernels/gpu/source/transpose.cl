// A copy between layouts whose innermost axes differ. A group reads a tile along one, and writes it along the other.

CONSTANT(transpose_tile, 32);
CONSTANT(transpose_pitch, 33);  // the spare column spreads a column over all banks

STRUCT(TransposeParameters) {
    StridedIterator matrices;  // result, data
    INDEX(rows);       // neighbours in the data
    INDEX(columns);    // neighbours in the result
    INDEX(data_row_step);
    INDEX(data_column_step);
    INDEX(result_row_step);
    INDEX(result_column_step);
    INDEX(dtype);
};

#ifdef KERNEL

#define BUFFERS(INPUT, OUTPUT) INPUT(data) OUTPUT(result)
KERNEL(transpose, TransposeParameters) {
    const Shared tile = shared_elements;
    const Index row_tiles = (p.rows + transpose_tile - 1) / transpose_tile;
    const Index column_tiles = (p.columns + transpose_tile - 1) / transpose_tile;
    const Index first_row = GROUP_ID % row_tiles * transpose_tile;
    const Index first_column = GROUP_ID / row_tiles % column_tiles * transpose_tile;
    Index at[2];
    LOCATE(p.matrices, GROUP_ID / row_tiles / column_tiles, 2, at)

    for (int first = LOCAL_ID; first < transpose_tile * transpose_tile; first += 4 * LOCAL_SIZE) {
        // Loads beyond the edge repeat the edge, so that no branch keeps the four from being in flight together.
        T values[4];
        UNROLL for (int i = 0; i < 4; ++i) {
            const u32 place = first + i * LOCAL_SIZE;
            const Index row = lesser(first_row + Index(place % transpose_tile), p.rows - 1);
            const Index column = lesser(first_column + Index(place / transpose_tile), p.columns - 1);
            const Index from = at[1] + row * p.data_row_step + column * p.data_column_step;
            values[i] = load(data, from, int(p.dtype));
        }
        UNROLL for (int i = 0; i < 4; ++i) {
            const u32 place = first + i * LOCAL_SIZE;
            IN_SHARED(tile, place / transpose_tile * transpose_pitch + place % transpose_tile) = values[i];
        }
    }
    BARRIER;
    for (u32 place = LOCAL_ID; place < transpose_tile * transpose_tile; place += LOCAL_SIZE) {
        const Index row = first_row + Index(place / transpose_tile);
        const Index column = first_column + Index(place % transpose_tile);
        if (row < p.rows && column < p.columns) {
            const Index to = at[0] + row * p.result_row_step + column * p.result_column_step;
            const T value = IN_SHARED(tile, place % transpose_tile * transpose_pitch + place / transpose_tile);
            store(result, to, int(p.dtype), value);
        }
    }
}

#endif
