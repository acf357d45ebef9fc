// The left operand of a convolution as a matmul: pixels by (tap, channel). It exists only as the panels that are
// gathered from the image, whose channels should be innermost.

// Where the window of one row of the product starts, which may be in the padding: its offset, and three coordinates.
CONSTANT(corner_indices, 4);

STRUCT(Image) {
    Sliding axes[3];
    Divisor channels;  // of one group
    INDEX(channel_step);
    INDEX(image_step);
};

#ifdef KERNEL

STRUCT(Patches) {
    Image image;
    Pointer pixels;
    SharedIndices corners;  // by slot. In registers, they would crowd out the sums
    Share share;
};

HELPER void find_corner(const Image image, Index row, SharedIndices corner) {
    Index at = 0;
    UNROLL for (int axis = 2; axis >= 0; --axis) {
        const Division along = divide(row, image.axes[axis].positions);
        const Index start = window_start(image.axes[axis], along.remainder);
        row = along.quotient;
        INDEX_IN_SHARED(corner, 1 + axis) = start;
        at += start * image.axes[axis].image_step;
    }
    INDEX_IN_SHARED(corner, 0) = at + row * image.image_step;
}

// As `fetch`. All of an item's elements have one tap and one channel.
HELPER void fetch_patches(const Patches patches, Index from, Index end, INOUT T values[LOADS]) {
    const Index depth = from + patches.share.depth;
    Division tap = divide(depth, patches.image.channels);
    Index at = tap.remainder * patches.image.channel_step;
    Index shift[3];
    UNROLL for (int axis = 2; axis >= 0; --axis) {
        tap = divide(tap.quotient, patches.image.axes[axis].taps);
        shift[axis] = tap.remainder * patches.image.axes[axis].dilation;
        at += shift[axis] * patches.image.axes[axis].image_step;
    }
    UNROLL for (int i = 0; i < LOADS; ++i) {
        const int slot = patches.share.slot + i * patches.share.slot_gap;
        Index corner[corner_indices];
        UNROLL for (int k = 0; k < corner_indices; ++k)
            corner[k] = INDEX_IN_SHARED(patches.corners, slot * corner_indices + k);
        int is_pixel = int(depth < end);
        UNROLL for (int axis = 0; axis < 3; ++axis)
            is_pixel &= int(is_inside(patches.image.axes[axis], corner[1 + axis] + shift[axis]));
        values[i] = is_pixel != 0 ? AT(patches.pixels, corner[0] + at) : ZERO;
    }
}

// The whole group must call it.
HELPER Patches patches_of(const Image image, Pointer pixels, const Tile tile, Index rows, SharedIndices corners) {
    if (LOCAL_ID < TILE)
        find_corner(image, lesser(tile.row + line_in(u32(LOCAL_ID)), rows - 1), corners + LOCAL_ID * corner_indices);
    BARRIER;
    Patches patches;
    patches.image = image;
    patches.pixels = moved(pixels, tile.matrix * image.channels.value * image.channel_step);
    patches.corners = corners;
    patches.share = share_of_item(true);
    return patches;
}

#endif
