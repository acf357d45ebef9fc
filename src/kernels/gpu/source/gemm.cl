// The part of a tiled matmul that does not depend on what its left operand is. The rows of the result are contiguous.
//
// A matmul with too few tiles to fill the device is also cut into slices along its depth. Each slice then has a
// result of its own and no epilogue, and finish_gemm adds them.

STRUCT(Gemm) {
    INDEX(rows);
    INDEX(columns);
    INDEX(depth);
    INDEX(slices);
    INDEX(slice_depth);
    INDEX(slice_step);  // in the result
    StripSteps right;
    INDEX(result_row_step);
    INDEX(bias_step);
    INDEX(residual_row_step);
    INDEX(residual_column_step);
    Activation activation;
};

#ifdef KERNEL

STRUCT(Tile) {
    Index matrix;  // of the batch
    Index slice;
    Index row;
    Index column;
    Index from;  // along the depth
    Index end;
};

HELPER Tile tile_of_group(const Gemm gemm) {
    Tile tile;
    const Index row_tiles = (gemm.rows + TILE - 1) / TILE;
    const Index column_tiles = (gemm.columns + TILE - 1) / TILE;
    const Index plane = GROUP_ID / column_tiles / row_tiles;
    tile.column = GROUP_ID % column_tiles * TILE;
    tile.row = GROUP_ID / column_tiles % row_tiles * TILE;
    tile.slice = plane % gemm.slices;
    tile.matrix = plane / gemm.slices;
    tile.from = tile.slice * gemm.slice_depth;
    tile.end = lesser(tile.from + gemm.slice_depth, gemm.depth);
    return tile;
}

#ifndef CHUNKS  // mma_tiles.cl has its own

// Each `at` is where the tile's matrix starts.
HELPER void store_tile(const Gemm gemm, const Tile tile, const T sums[SUMS], Pointer result, Pointer bias,
                       Index bias_at, Pointer residual, Index residual_at) {
    if (TEAM != 0) return;
    UNROLL for (int i = 0; i < SUMS; ++i) {
        const Index row = tile.row + ITEM_ROW + i / EACH * SIDE;
        const Index column = tile.column + ITEM_COLUMN + i % EACH * SIDE;
        if (row >= gemm.rows || column >= gemm.columns) continue;
        const Index beside = row * gemm.residual_row_step + column * gemm.residual_column_step;
        const T value = after_product(sums[i], bias, bias_at + column * gemm.bias_step, residual, residual_at + beside,
                                      gemm.activation);
        store_as(result, tile.slice * gemm.slice_step + row * gemm.result_row_step + column, RESULT_DTYPE, value);
    }
}

#endif

#endif
