// A convolution as one matmul for each group: pixels by (tap, channel), times the weights. The left operand
// exists only as the panels that are gathered from the image, whose channels should be innermost.

// Where the window of one row of the product starts, which may be in the padding: its offset, and three coordinates.
CONSTANT(corner_indices, 4);

STRUCT(ConvolutionParameters) {
    Gemm gemm;
    Sliding axes[3];
    Divisor channels;  // of one group
    INDEX(channel_step);
    INDEX(image_step);
    INDEX(weight_group_step);
};

#ifdef KERNEL

STRUCT(Patches) {
    Sliding axes[3];
    Divisor channels;
    Index channel_step;
    Pointer image;
    SharedIndices corners;  // by slot. In registers, they would crowd out the sums
    Share share;
};

HELPER void find_corner(const ConvolutionParameters p, Index row, SharedIndices corner) {
    Index at = 0;
    UNROLL for (int axis = 2; axis >= 0; --axis) {
        const Division along = divide(row, p.axes[axis].positions);
        const Index start = window_start(p.axes[axis], along.remainder);
        row = along.quotient;
        INDEX_IN_SHARED(corner, 1 + axis) = start;
        at += start * p.axes[axis].image_step;
    }
    INDEX_IN_SHARED(corner, 0) = at + row * p.image_step;
}

// As `fetch`. All of an item's elements have one tap and one channel.
HELPER void fetch_patches(const Patches patches, Index from, Index end, INOUT T values[LOADS]) {
    const Index depth = from + patches.share.depth;
    Division tap = divide(depth, patches.channels);
    Index at = tap.remainder * patches.channel_step;
    Index shift[3];
    UNROLL for (int axis = 2; axis >= 0; --axis) {
        tap = divide(tap.quotient, patches.axes[axis].taps);
        shift[axis] = tap.remainder * patches.axes[axis].dilation;
        at += shift[axis] * patches.axes[axis].image_step;
    }
    UNROLL for (int i = 0; i < LOADS; ++i) {
        const int slot = patches.share.slot + i * patches.share.slot_gap;
        Index corner[corner_indices];
        UNROLL for (int k = 0; k < corner_indices; ++k)
            corner[k] = INDEX_IN_SHARED(patches.corners, slot * corner_indices + k);
        int is_pixel = int(depth < end);
        UNROLL for (int axis = 0; axis < 3; ++axis)
            is_pixel &= int(is_inside(patches.axes[axis], corner[1 + axis] + shift[axis]));
        values[i] = is_pixel != 0 ? AT(patches.image, corner[0] + at) : 0;
    }
}

#define BUFFERS(INPUT, OUTPUT) INPUT(image) INPUT(weights) INPUT(bias) INPUT(residual) OUTPUT(result)
KERNEL(convolution, ConvolutionParameters) {
    const Tile tile = tile_of_group(p.gemm);
    if (LOCAL_ID < TILE) {
        const Index row = lesser(tile.row + line_in(u32(LOCAL_ID)), p.gemm.rows - 1);
        find_corner(p, row, shared_indices + LOCAL_ID * corner_indices);
    }
    BARRIER;

    Patches left;
    UNROLL for (int axis = 0; axis < 3; ++axis) left.axes[axis] = p.axes[axis];
    left.channels = p.channels;
    left.channel_step = p.channel_step;
    left.image = moved(image, tile.matrix * p.channels.value * p.channel_step);
    left.corners = shared_indices;
    left.share = share_of_item(true);
    const Strip right =
        strip_of(moved(weights, tile.matrix * p.weight_group_step), tile.column, p.gemm.columns, p.gemm.right);
    T sums[SUMS];
    clear(sums);
    MULTIPLY(fetch_patches, left, ONE, right, tile.from, tile.end, shared_elements, sums)

    const Index channel = tile.matrix * p.gemm.columns;
    store_tile(p.gemm, tile, sums, moved(result, channel), bias, channel * p.gemm.bias_step, residual,
               channel * p.gemm.residual_column_step);
}

#endif
