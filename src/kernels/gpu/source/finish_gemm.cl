// Adds the slices of a matmul, or takes a vendor's result as one slice, and applies the epilogue.

typedef struct {
    StridedIterator iterator;  // result (and each slice), bias, residual
    i64 slices;
    Activation activation;
} FinishParameters;

#ifdef KERNEL

KERNEL(finish_gemm)(INPUT(slices), INPUT(bias), INPUT(residual), OUTPUT(result), FinishParameters p) {
    FOR_EACH(number, p.iterator.count) {
        Index at[3];
        locate(&p.iterator, number, 3, at);
        T sum = 0;
        for (Index slice = 0; slice < (Index)p.slices; ++slice)
            sum += READ(T, slices)[at[0] + slice * (Index)p.iterator.count];
        WRITE(T, result)[at[0]] = after_product(sum, READ(T, bias), at[1], READ(T, residual), at[2], &p.activation);
    }
}

#endif
