// The part of a tiled product that does not depend on what its left operand is. The rows of the result are contiguous.
//
// A product with too few tiles to fill the device is also cut into slices along its depth. Each slice then has a
// result of its own and no epilogue, and finish_product adds them.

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
} Product;

#ifdef KERNEL

typedef struct {
    Index matrix;  // of the batch
    Index slice;
    Index row;
    Index column;
    Index from;  // along the depth
    Index end;
} Tile;

HELPER void find_tile(Tile* tile, const Product* product) {
    const Index row_tiles = ((Index)product->rows + TILE - 1) / TILE;
    const Index column_tiles = ((Index)product->columns + TILE - 1) / TILE;
    const Index plane = GROUP_ID / column_tiles / row_tiles;
    tile->column = GROUP_ID % column_tiles * TILE;
    tile->row = GROUP_ID / column_tiles % row_tiles * TILE;
    tile->slice = plane % (Index)product->slices;
    tile->matrix = plane / (Index)product->slices;
    tile->from = tile->slice * (Index)product->slice_depth;
    tile->end = lesser(tile->from + (Index)product->slice_depth, (Index)product->depth);
}

// Each `at` is where the tile's matrix starts.
HELPER void store_tile(const Product* product, const Tile* tile, const T* sums, GLOBAL T* result, GLOBAL const T* bias,
                       Index bias_at, GLOBAL const T* residual, Index residual_at) {
    result += tile->slice * (Index)product->slice_step;
    UNROLL for (int i = 0; i < EACH * EACH; ++i) {
        const Index row = tile->row + ITEM_ROW + i / EACH * SIDE;
        const Index column = tile->column + ITEM_COLUMN + i % EACH * SIDE;
        if (row >= (Index)product->rows || column >= (Index)product->columns) continue;
        const Index beside = row * (Index)product->residual_row_step + column * (Index)product->residual_column_step;
        result[row * (Index)product->result_row_step + column] =
            after_product(sums[i], bias, bias_at + column * (Index)product->bias_step, residual, residual_at + beside,
                          &product->activation);
    }
}

#endif
