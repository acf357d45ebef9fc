// An image as the left operand of mma_tiles.cl. Each pixel's channels are contiguous, and start at a whole chunk.

STRUCT(Patches) {
    Image image;
    Pointer pixels;
    Point corners[LOADS];
};

HELPER Patches patches_of(const Image image, Pointer pixels, const Tile tile, Index rows) {
    Patches patches;
    patches.image = image;
    patches.pixels = channels_of_group(image, pixels, tile.matrix);
    UNROLL for (int i = 0; i < LOADS; ++i)
        patches.corners[i] = corner_of(image, lesser(tile.row + ITEM_LINE + i * LINE_GAP, rows - 1));
    return patches;
}

// As `fetch`.
HELPER int fetch_patches(const Patches patches, Index depth, Index end, u32 panel) {
    const Division tap = divide(depth, patches.image.channels);
    const Point shift = shift_of(patches.image, tap);
    const int bytes = depth < end ? bytes_of_chunk(patches.image.real_channels - tap.remainder) : 0;
    UNROLL for (int i = 0; i < LOADS; ++i) {
        const Point corner = patches.corners[i];
        start_copy(chunk_in(panel, ITEM_LINE + i * LINE_GAP, ITEM_CHUNK), patches.pixels, corner.at + shift.at,
                   is_pixel(patches.image, corner, shift) ? bytes : 0);
    }
    return bytes;
}
