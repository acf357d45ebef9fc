// A copy between layouts whose innermost axes differ. A group reads a tile along one, and writes it along the other.

enum { transpose_tile = 32 };

typedef struct {
    StridedIterator matrices;  // result, data
    i64 rows;       // neighbours in the data
    i64 columns;    // neighbours in the result
    i64 data_row_step;
    i64 data_column_step;
    i64 result_row_step;
    i64 result_column_step;
    i64 dtype;
} TransposeParameters;

#ifdef KERNEL

KERNEL(transpose)(INPUT(data), OUTPUT(result), TransposeParameters p) {
    SHARED T tile[transpose_tile][transpose_tile + 1];  // the spare column spreads a column over all banks

    const Index row_tiles = ((Index)p.rows + transpose_tile - 1) / transpose_tile;
    const Index column_tiles = ((Index)p.columns + transpose_tile - 1) / transpose_tile;
    const Index first_row = GROUP_ID % row_tiles * transpose_tile;
    const Index first_column = GROUP_ID / row_tiles % column_tiles * transpose_tile;
    Index at[2];
    locate(&p.matrices, GROUP_ID / row_tiles / column_tiles, 2, at);

    for (int first = LOCAL_ID; first < transpose_tile * transpose_tile; first += 4 * LOCAL_SIZE) {
        // Loads beyond the edge repeat the edge, so that no branch keeps the four from being in flight together.
        T values[4];
        UNROLL for (int i = 0; i < 4; ++i) {
            const u32 place = first + i * LOCAL_SIZE;
            const Index row = lesser(first_row + (Index)(place % transpose_tile), (Index)p.rows - 1);
            const Index column = lesser(first_column + (Index)(place / transpose_tile), (Index)p.columns - 1);
            const Index from = at[1] + row * (Index)p.data_row_step + column * (Index)p.data_column_step;
            values[i] = load(READ(u8, data), from, (int)p.dtype);
        }
        UNROLL for (int i = 0; i < 4; ++i) {
            const u32 place = first + i * LOCAL_SIZE;
            tile[place / transpose_tile][place % transpose_tile] = values[i];
        }
    }
    BARRIER;
    for (u32 place = LOCAL_ID; place < transpose_tile * transpose_tile; place += LOCAL_SIZE) {
        const Index row = first_row + (Index)(place / transpose_tile);
        const Index column = first_column + (Index)(place % transpose_tile);
        if (row < (Index)p.rows && column < (Index)p.columns) {
            const Index to = at[0] + row * (Index)p.result_row_step + column * (Index)p.result_column_step;
            store(WRITE(u8, result), to, (int)p.dtype, tile[place % transpose_tile][place / transpose_tile]);
        }
    }
}

#endif
