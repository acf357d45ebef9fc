// Adds the slices of a matmul, or takes a library's bare product as one slice, and applies the epilogue.

STRUCT(FinishParameters) {
    StridedIterator iterator;  // result (and each slice), bias, residual
    INDEX(slices);
    Activation activation;
};

#ifdef KERNEL

#define BUFFERS(INPUT, OUTPUT) INPUT(slices) INPUT(bias) INPUT(residual) OUTPUT(result)
KERNEL(finish_gemm, FinishParameters) {
    FOR_EACH(number, p.iterator.count) {
        Index at[3];
        LOCATE(p.iterator, number, 3, at)
        T sum = ZERO;
        for (Index slice = 0; slice < p.slices; ++slice)
            sum = add(sum, AT(slices, at[0] + slice * p.iterator.count));
        store_as(result, at[0], RESULT_DTYPE, after_product(sum, bias, at[1], residual, at[2], p.activation));
    }
}

#endif
