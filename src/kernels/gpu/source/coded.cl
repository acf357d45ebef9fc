// A convolution or matmul whose weights are integer codes, which are decoded on their way into the panels. T is a float
// for codes with scales, and otherwise an integer of 32 bits, so that the sums are exact.

STRUCT(Coding) {
    Divisor block;  // so many codes of a column share a scale and a zero point
    INDEX(blocks);  // of a column
    INDEX(column_bytes);
    INDEX(bits);
    INDEX(flip);          // makes a byte unsigned
    INDEX(default_zero);  // once it is
};

STRUCT(CodedParameters) {
    Gemm gemm;
    Image image;
    Coding coding;
};

#ifdef KERNEL

STRUCT(Codes) {
    Coding coding;
    Pointer codes;
    Pointer scales;
    Pointer zeros;
    Share share;
    Index columns[LOADS];
};

// As `fetch`. All of an item's elements have one depth.
HELPER void fetch_codes(const Codes from, Index first, Index end, INOUT T values[LOADS]) {
    const Index depth = first + from.share.depth;
    const Index block = divide(depth, from.coding.block).quotient;
    const int bits = int(from.coding.bits);
    const u32 flip = u32(from.coding.flip);
    UNROLL for (int i = 0; i < LOADS; ++i) {
        values[i] = ZERO;
        if (depth >= end) continue;
        const Index column = from.columns[i];
        const u32 pair = load_u8(from.codes, column * from.coding.column_bytes + (bits == 4 ? depth / 2 : depth));
        const u32 code = bits == 4 ? pair >> (u32(depth) & 1u) * 4 & 15u : pair ^ flip;
        const Index its_block = column * from.coding.blocks + block;
        const u32 zero =
            from.zeros != NO_POINTER ? load_u8(from.zeros, its_block) ^ flip : u32(from.coding.default_zero);
        values[i] = T(int(code) - int(zero));
        if (from.scales != NO_POINTER) values[i] *= AT(from.scales, its_block);
    }
}

#define BUFFERS(INPUT, OUTPUT) \
    INPUT(image) INPUT(codes) INPUT(bias) INPUT(residual) INPUT(scales) INPUT(zeros) OUTPUT(result)
KERNEL(coded, CodedParameters) {
    const Tile tile = tile_of_group(p.gemm);
    const Patches left = patches_of(p.image, image, tile, p.gemm.rows);
    const Index channel = tile.matrix * p.gemm.columns;
    Codes right;
    right.coding = p.coding;
    right.codes = codes;
    right.scales = scales;
    right.zeros = zeros;
    right.share = share_of_item(true);
    UNROLL for (int i = 0; i < LOADS; ++i) {
        const Index column = tile.column + line_in(u32(right.share.slot + i * right.share.slot_gap));
        right.columns[i] = channel + lesser(column, p.gemm.columns - 1);
    }
    T sums[SUMS];
    clear(sums);
    MULTIPLY(fetch_patches, left, ONE, fetch_codes, right, tile.from, tile.end, shared_elements, sums)
    store_tile(p.gemm, tile, sums, moved(result, channel), bias, 0, residual, 0);
}

#endif
