// Adds the slices of a product, or takes a vendor's product as one slice, and applies the epilogue.

typedef struct {
    Walk walk;  // result (and each slice), bias, residual
    i64 slices;
    Activation activation;
} FinishParameters;

#ifdef KERNEL

KERNEL(finish_product)(INPUT(slices), INPUT(bias), INPUT(residual), OUTPUT(result), FinishParameters p) {
    FOR_EACH(number, p.walk.count) {
        Index at[3];
        locate(&p.walk, number, 3, at);
        T sum = 0;
        for (Index slice = 0; slice < (Index)p.slices; ++slice)
            sum += READ(T, slices)[at[0] + slice * (Index)p.walk.count];
        WRITE(T, result)[at[0]] = after_product(sum, READ(T, bias), at[1], READ(T, residual), at[2], &p.activation);
    }
}

#endif
