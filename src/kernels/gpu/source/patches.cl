// An image as the left operand of tiles.cl. It exists only as the panels that are gathered from the image, whose
// channels should be innermost.

CONSTANT(corner_indices, 4);  // of a Point

#ifdef KERNEL

STRUCT(Patches) {
    Image image;
    Pointer pixels;
    SharedIndices corners;  // by slot. In registers, they would crowd out the sums
    Share share;
};

// As `fetch`. All of an item's elements have one tap and one channel.
HELPER void fetch_patches(const Patches patches, Index from, Index end, INOUT T values[LOADS]) {
    const Index depth = from + patches.share.depth;
    const Point shift = shift_of(patches.image, divide(depth, patches.image.channels));
    UNROLL for (int i = 0; i < LOADS; ++i) {
        const int first = (patches.share.slot + i * patches.share.slot_gap) * corner_indices;
        Point corner;
        corner.at = INDEX_IN_SHARED(patches.corners, first);
        UNROLL for (int axis = 0; axis < 3; ++axis)
            corner.coordinates[axis] = INDEX_IN_SHARED(patches.corners, first + 1 + axis);
        const bool is_there = is_pixel(patches.image, corner, shift) && depth < end;
        values[i] = is_there ? load_as(patches.pixels, corner.at + shift.at, DATA_DTYPE) : ZERO;
    }
}

HELPER Patches find_patches(const Image image, Pointer pixels, const Tile tile, Index rows, SharedIndices corners) {
    if (LOCAL_ID < TILE) {
        const Point corner = corner_of(image, lesser(tile.row + line_in(u32(LOCAL_ID)), rows - 1));
        INDEX_IN_SHARED(corners, LOCAL_ID * corner_indices) = corner.at;
        UNROLL for (int axis = 0; axis < 3; ++axis)
            INDEX_IN_SHARED(corners, LOCAL_ID * corner_indices + 1 + axis) = corner.coordinates[axis];
    }
    BARRIER;
    Patches patches;
    patches.image = image;
    patches.pixels = channels_of_group(image, pixels, tile.matrix);
    patches.corners = corners;
    patches.share = share_of_item(true);
    return patches;
}

// The whole group must call it.
#define patches_of(image, pixels, tile, rows) find_patches(image, pixels, tile, rows, shared_indices)

#endif
