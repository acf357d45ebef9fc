// A batch of matmuls.

STRUCT(MatMulParameters) {
    Gemm gemm;
    StridedIterator matrices;  // result, left, right, residual
    StripSteps left;
};

#ifdef KERNEL

#define BUFFERS(INPUT, OUTPUT) INPUT(left) INPUT(right) INPUT(bias) INPUT(residual) OUTPUT(result)
KERNEL(matmul, MatMulParameters) {
    const Tile tile = tile_of_group(p.gemm);
    Index at[4];
    LOCATE(p.matrices, tile.matrix, 4, at)

    const Strip rows = strip_of(moved_as(left, at[1], DATA_DTYPE), tile.row, p.gemm.rows, p.left);
    const Strip columns = strip_of(moved_as(right, at[2], DATA_DTYPE), tile.column, p.gemm.columns, p.gemm.right);
    T sums[SUMS];
    clear(sums);
    MULTIPLY(fetch, rows, ONE, fetch, columns, tile.from, tile.end, shared_elements, sums)
    store_tile(p.gemm, tile, sums, moved_as(result, at[0], RESULT_DTYPE), bias, 0, residual, at[3]);
}

#endif
