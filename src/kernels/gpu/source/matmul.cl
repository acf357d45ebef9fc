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

    const Strip rows = strip_of(moved(left, at[1]), tile.row, p.gemm.rows, p.left);
    const Strip columns = strip_of(moved(right, at[2]), tile.column, p.gemm.columns, p.gemm.right);
    T sums[SUMS];
    clear(sums);
    MULTIPLY(fetch, rows, ONE, fetch, columns, tile.from, tile.end, shared_elements, sums)
    store_tile(p.gemm, tile, sums, moved(result, at[0]), bias, 0, residual, at[3]);
}

#endif
