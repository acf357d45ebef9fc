// A convolution as one matmul for each group: pixels by (tap, channel), times the weights. The left operand
// exists only as the panels that are gathered from the image, whose channels should be innermost.

typedef struct {
    Gemm gemm;
    Sliding axes[3];
    Divisor channels;  // of one group
    i64 channel_step;
    i64 image_step;
    i64 weight_group_step;
} ConvolutionParameters;

#ifdef KERNEL

// Where the window of one row of the product starts, which may be in the padding.
typedef struct {
    Index at;
    Index start[3];
} ALIGNED Corner;

typedef struct {
    const ConvolutionParameters* p;
    GLOBAL const T* image;
    IN_SHARED const Corner* corners;  // by slot. In registers, they would crowd out the sums
    Share share;
} Patches;

HELPER void find_corner(const ConvolutionParameters* p, Index row, IN_SHARED Corner* corner) {
    Index at = 0;
    UNROLL for (int axis = 2; axis >= 0; --axis) {
        const Index start = window_start(&p->axes[axis], take(&row, &p->axes[axis].positions));
        corner->start[axis] = start;
        at += start * (Index)p->axes[axis].image_step;
    }
    corner->at = at + row * (Index)p->image_step;
}

// As `fetch`. All of an item's elements have one tap and one channel.
HELPER void fetch_patches(const Patches* patches, Index from, Index end, T* values) {
    const ConvolutionParameters* p = patches->p;
    Index depth = from + patches->share.depth;
    const bool exists = depth < end;
    Index at = take(&depth, &p->channels) * (Index)p->channel_step;
    Index shift[3];
    UNROLL for (int axis = 2; axis >= 0; --axis) {
        shift[axis] = take(&depth, &p->axes[axis].taps) * (Index)p->axes[axis].dilation;
        at += shift[axis] * (Index)p->axes[axis].image_step;
    }
    UNROLL for (int i = 0; i < LOADS; ++i) {
        IN_SHARED const Corner* corner = patches->corners + patches->share.slot + i * patches->share.slot_gap;
        bool is_pixel = exists;
        UNROLL for (int axis = 0; axis < 3; ++axis) is_pixel &=
            is_inside(&p->axes[axis], corner->start[axis] + shift[axis]);
        values[i] = is_pixel ? patches->image[corner->at + at] : 0;
    }
}

KERNEL(convolution)(INPUT(image), INPUT(weights), INPUT(bias), INPUT(residual), OUTPUT(result),
                    ConvolutionParameters p) {
    SHARED T panels[4 * PANEL] ALIGNED;
    SHARED Corner corners[TILE];
    Tile tile;
    find_tile(&tile, &p.gemm);
    if (LOCAL_ID < TILE)
        find_corner(&p, lesser(tile.row + line_in(LOCAL_ID), (Index)p.gemm.rows - 1), corners + LOCAL_ID);
    BARRIER;

    Patches left;
    left.p = &p;
    left.image = READ(T, image) + tile.matrix * (Index)p.channels.value * (Index)p.channel_step;
    left.corners = corners;
    find_share(&left.share, true);
    Strip right;
    open_strip(&right, READ(T, weights) + tile.matrix * (Index)p.weight_group_step, tile.column,
               (Index)p.gemm.columns, &p.gemm.right);
    T sums[EACH * EACH];
    clear(sums);
    MULTIPLY(fetch_patches, left, right, tile.from, tile.end, panels, sums)

    const Index channel = tile.matrix * (Index)p.gemm.columns;
    store_tile(&p.gemm, &tile, sums, WRITE(T, result) + channel, READ(T, bias), channel * (Index)p.gemm.bias_step,
               READ(T, residual), channel * (Index)p.gemm.residual_column_step);
}

#endif
