// A batch of matmuls.

typedef struct {
    Gemm gemm;
    StridedIterator matrices;  // result, left, right, residual
    StripSteps left;
} MatMulParameters;

#ifdef KERNEL

KERNEL(matmul)(INPUT(left), INPUT(right), INPUT(bias), INPUT(residual), OUTPUT(result), MatMulParameters p) {
    SHARED T panels[4 * PANEL] ALIGNED;
    Tile tile;
    find_tile(&tile, &p.gemm);
    Index at[4];
    locate(&p.matrices, tile.matrix, 4, at);

    Strip left;
    open_strip(&left, READ(T, left) + at[1], tile.row, (Index)p.gemm.rows, &p.left);
    Strip right;
    open_strip(&right, READ(T, right) + at[2], tile.column, (Index)p.gemm.columns, &p.gemm.right);
    T sums[EACH * EACH];
    clear(sums);
    MULTIPLY(fetch, left, right, tile.from, tile.end, panels, sums)
    store_tile(&p.gemm, &tile, sums, WRITE(T, result) + at[0], READ(T, bias), 0, READ(T, residual), at[3]);
}

#endif
