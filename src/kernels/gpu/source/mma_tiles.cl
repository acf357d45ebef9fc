// What tiles.cl and the end of gemm.cl give a matmul or a convolution, on tensor cores. Each of four warps makes a
// quarter of the tile. Lines are contiguous along the depth, and start at whole chunks.

// Of a left and a right panel together. Three fill the 48 KiB that a group may have, so the smaller a tile is, the
// deeper its panels are: few groups then still have many bytes on their way.
CONSTANT(stage_bytes, 16384);
CONSTANT(stages, 3);

#ifdef KERNEL

#define LOADS (TILE / LINE_GAP)
#define BLOCKS (TILE / 32)  // of 16 lines, along each side of a warp's quarter
#define SUMS (BLOCKS * BLOCKS * 8)
#define WARP_ROW (WARP / 2 * (TILE / 2))
#define WARP_COLUMN (WARP % 2 * (TILE / 2))

STRUCT(Strip) {
    Pointer data;
    Index at[LOADS];
};

// Lines beyond the last repeat it, and their sums are never used.
HELPER Strip strip_of(Pointer data, Index first, Index lines, const StripSteps steps) {
    Strip strip;
    strip.data = data;
    UNROLL for (int i = 0; i < LOADS; ++i)
        strip.at[i] = lesser(first + ITEM_LINE + i * LINE_GAP, lines - 1) * steps.line;
    return strip;
}

// Starts to copy the item's chunks of a left panel, which lie at `depth`. Gives the bytes that count in them.
HELPER int fetch(const Strip strip, Index depth, Index end, u32 panel) {
    const int bytes = bytes_of_chunk(end - depth);
    UNROLL for (int i = 0; i < LOADS; ++i)
        start_copy(chunk_in(panel, ITEM_LINE + i * LINE_GAP, ITEM_CHUNK), strip.data, strip.at[i] + depth, bytes);
    return bytes;
}

// The same for a right panel. Each 16 columns are dealt out to their two blocks so that a lane gets the sums of four
// neighbours, which it can store at once.
HELPER void fetch_columns(const Strip strip, Index depth, int bytes, u32 panel) {
    UNROLL for (int i = 0; i < LOADS; ++i) {
        const u32 column = u32(ITEM_LINE + i * LINE_GAP);
        const u32 line = column / 16 * 16 + column / 2 % 2 * 8 + column / 4 % 4 * 2 + column % 2;
        start_copy(chunk_in(panel, int(line), ITEM_CHUNK), strip.data, strip.at[i] + depth, bytes);
    }
}

HELPER void clear(INOUT T sums[SUMS]) { UNROLL for (int i = 0; i < SUMS; ++i) sums[i] = ZERO; }

HELPER void accumulate(u32 left, u32 right, INOUT T sums[SUMS]) {
    UNROLL for (int chunk = 0; chunk < CHUNKS; chunk += 2) {
        Fragment rows[BLOCKS];
        Fragment columns[BLOCKS];
        UNROLL for (int i = 0; i < BLOCKS; ++i) {
            rows[i] = left_fragment(left, WARP_ROW + 16 * i, chunk);
            columns[i] = right_fragment(right, WARP_COLUMN + 16 * i, chunk);
        }
        UNROLL for (int i = 0; i < BLOCKS * BLOCKS; ++i)
            multiply_fragments(rows[i / BLOCKS], columns[i % BLOCKS], sums + 8 * i);
    }
}

// Two stages are on their way while the third is multiplied. The barrier says that one has arrived, and that nobody
// needs the one before it any more.
#define MULTIPLY(fetch_left, left, scale, fetch_right, right, from, end, panels, sums)                   \
    {                                                                                                    \
        const Index step = CHUNKS * CHUNK_ELEMENTS;                                                      \
        u32 filled = 0;                                                                                  \
        NEVER_UNROLL for (Index next = from; next < end + (stages - 1) * step; next += step) {           \
            const u32 free = address_of(panels) + filled * stage_bytes;                                  \
            filled = filled + 1 < stages ? filled + 1 : 0;                                               \
            const u32 oldest = address_of(panels) + filled * stage_bytes;                                \
            const bool has_arrival = next >= from + (stages - 1) * step;                                 \
            if (has_arrival) {                                                                           \
                wait_for_all_but_last_batch();                                                           \
                BARRIER;                                                                                 \
            }                                                                                            \
            if (next < end) {                                                                            \
                const Index depth = next + ITEM_CHUNK * CHUNK_ELEMENTS;                                  \
                fetch_columns(right, depth, fetch_left(left, depth, end, free), free + stage_bytes / 2); \
            }                                                                                            \
            end_batch();                                                                                 \
            if (has_arrival) accumulate(oldest, oldest + stage_bytes / 2, sums);                         \
        }                                                                                                \
    }

struct __attribute__((aligned(16))) Four {
    T values[4];
};

struct __attribute__((aligned(8))) FourHalves {
    u32 pairs[2];
};

// Up to four elements of a row. With IN_FOURS, there are four, which are contiguous and aligned.
HELPER Four load_four(Pointer data, Index at, Index step, Index count, int dtype) {
    if (IN_FOURS && dtype == 0) return *(const Four*)moved(data, at);
    Four four;
    if (IN_FOURS) {
        const FourHalves halves = *(const FourHalves*)moved_as(data, at, dtype);
        UNROLL for (int i = 0; i < 4; ++i) four.values[i] = unpacked(halves.pairs[i / 2], i % 2, dtype);
    } else {
        UNROLL for (int i = 0; i < 4; ++i) four.values[i] = load_as(data, at + lesser(i, count - 1) * step, dtype);
    }
    return four;
}

HELPER void store_four(Pointer data, Index at, Index count, int dtype, const Four four) {
    if (!IN_FOURS) {
        UNROLL for (int i = 0; i < 4; ++i) {
            if (i < count) store_as(data, at + i, dtype, four.values[i]);
        }
    } else if (dtype == 0) {
        *(Four*)moved(data, at) = four;
    } else {
        FourHalves halves;
        UNROLL for (int i = 0; i < 2; ++i) halves.pairs[i] = packed(four.values[2 * i], four.values[2 * i + 1], dtype);
        *(FourHalves*)moved_as(data, at, dtype) = halves;
    }
}

// Where a lane keeps the sum of its row number `row`, which are 8 apart, and the `i`-th of its four columns in a block.
HELPER int sum_at(int row, int block, int i) {
    return (row / 2 * BLOCKS + block) * 8 + i / 2 * 4 + row % 2 * 2 + i % 2;
}

HELPER void store_tile(const Gemm gemm, const Tile tile, INOUT T sums[SUMS], Pointer result, Pointer bias,
                       Index bias_at, Pointer residual, Index residual_at) {
    const Index first_row = tile.row + WARP_ROW + LANE / 4;
    const Index first_column = tile.column + WARP_COLUMN + LANE % 4 * 4;
    if (bias != NO_POINTER) {
        UNROLL for (int i = 0; i < 4 * BLOCKS; ++i) {
            const Index column = lesser(first_column + i / 4 * 16 + i % 4, gemm.columns - 1);
            const T offset = load_as(bias, bias_at + column * gemm.bias_step, BIAS_DTYPE);
            UNROLL for (int row = 0; row < 2 * BLOCKS; ++row) sums[sum_at(row, i / 4, i % 4)] += offset;
        }
    }
    // With no branch and no store among them, these loads are all on their way together.
    if (residual != NO_POINTER) {
        UNROLL for (int run = 0; run < 2 * BLOCKS * BLOCKS; ++run) {
            const Index row = lesser(first_row + run / BLOCKS * 8, gemm.rows - 1);
            const Index column = lesser(first_column + run % BLOCKS * 16, (gemm.columns - 1) / 4 * 4);
            const Index at = residual_at + row * gemm.residual_row_step + column * gemm.residual_column_step;
            const Four four = load_four(residual, at, gemm.residual_column_step, gemm.columns - column, RESIDUAL_DTYPE);
            UNROLL for (int i = 0; i < 4; ++i) sums[sum_at(run / BLOCKS, run % BLOCKS, i)] += four.values[i];
        }
    }

    // Unrolled, an activation would overflow the instruction cache. Registers cannot be indexed, so the sums move up.
    NEVER_UNROLL for (int done = 0; done < BLOCKS; ++done) {
        UNROLL for (int run = 0; run < 2 * BLOCKS; ++run) {
            const Index row = first_row + done * 16 + run / BLOCKS * 8;
            const Index column = first_column + run % BLOCKS * 16;
            if (row >= gemm.rows || column >= gemm.columns) continue;
            Four four;
            UNROLL for (int i = 0; i < 4; ++i)
                four.values[i] = activate(sums[sum_at(run / BLOCKS, run % BLOCKS, i)], gemm.activation);
            store_four(result, row * gemm.result_row_step + column, gemm.columns - column, RESULT_DTYPE, four);
        }
        UNROLL for (int i = 8 * BLOCKS; i < SUMS; ++i) sums[i - 8 * BLOCKS] = sums[i];
    }
}

#endif
