// A convolution as one matmul for each group: its patches times the weights.

STRUCT(ConvolutionParameters) {
    Gemm gemm;
    Image image;
    INDEX(weight_group_step);
};

#ifdef KERNEL

#define BUFFERS(INPUT, OUTPUT) INPUT(image) INPUT(weights) INPUT(bias) INPUT(residual) OUTPUT(result)
KERNEL(convolution, ConvolutionParameters) {
    const Tile tile = tile_of_group(p.gemm);
    const Patches left = patches_of(p.image, image, tile, p.gemm.rows);
    const Pointer of_group = moved_as(weights, tile.matrix * p.weight_group_step, DATA_DTYPE);
    const Strip right = strip_of(of_group, tile.column, p.gemm.columns, p.gemm.right);
    T sums[SUMS];
    clear(sums);
    MULTIPLY(fetch_patches, left, ONE, fetch, right, tile.from, tile.end, shared_elements, sums)

    const Index channel = tile.matrix * p.gemm.columns;
    store_tile(p.gemm, tile, sums, moved_as(result, channel, RESULT_DTYPE), bias, channel * p.gemm.bias_step, residual,
               channel * p.gemm.residual_column_step);
}

#endif
