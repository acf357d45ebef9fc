// The part of a tiled matmul that does not depend on what its left operand is. The rows of the result are contiguous.
//
// A matmul with too few tiles to fill the device is also cut into slices along its depth. Each slice then has a
// result of its own and no epilogue, and finish_gemm adds them.

typedef struct {
    i64 rows;
    i64 columns;
    i64 depth;
    i64 slices;
    i64 slice_depth;
    i64 slice_step;  // in the result
    StripSteps right;
    i64 result_row_step;
    i64 bias_step;
    i64 residual_row_step;
    i64 residual_column_step;
    Activation activation;
} Gemm;

#ifdef KERNEL

typedef struct {
    Index matrix;  // of the batch
    Index slice;
    Index row;
    Index column;
    Index from;  // along the depth
    Index end;
} Tile;

HELPER void find_tile(Tile* tile, const Gemm* gemm) {
    const Index row_tiles = ((Index)gemm->rows + TILE - 1) / TILE;
    const Index column_tiles = ((Index)gemm->columns + TILE - 1) / TILE;
    const Index plane = GROUP_ID / column_tiles / row_tiles;
    tile->column = GROUP_ID % column_tiles * TILE;
    tile->row = GROUP_ID / column_tiles % row_tiles * TILE;
    tile->slice = plane % (Index)gemm->slices;
    tile->matrix = plane / (Index)gemm->slices;
    tile->from = tile->slice * (Index)gemm->slice_depth;
    tile->end = lesser(tile->from + (Index)gemm->slice_depth, (Index)gemm->depth);
}

// Each `at` is where the tile's matrix starts.
HELPER void store_tile(const Gemm* gemm, const Tile* tile, const T* sums, GLOBAL T* result, GLOBAL const T* bias,
                       Index bias_at, GLOBAL const T* residual, Index residual_at) {
    result += tile->slice * (Index)gemm->slice_step;
    UNROLL for (int i = 0; i < EACH * EACH; ++i) {
        const Index row = tile->row + ITEM_ROW + i / EACH * SIDE;
        const Index column = tile->column + ITEM_COLUMN + i % EACH * SIDE;
        if (row >= (Index)gemm->rows || column >= (Index)gemm->columns) continue;
        const Index beside = row * (Index)gemm->residual_row_step + column * (Index)gemm->residual_column_step;
        result[row * (Index)gemm->result_row_step + column] =
            after_product(sums[i], bias, bias_at + column * (Index)gemm->bias_step, residual, residual_at + beside,
                          &gemm->activation);
    }
}

#endif
