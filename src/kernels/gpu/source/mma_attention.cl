// Attention of half floats on tensor cores. A group takes a tile of queries through the keys a tile at a time, and each
// warp has 16 of the queries. Scores never leave the registers: a block of sums lies as a left fragment does. Features
// are contiguous, and are filled up with zeros to CHUNKS chunks.

CONSTANT(mma_attention_tile, 64);

STRUCT(MmaAttentionParameters) {
    Scoring scoring;
    INDEX(query_step);
    INDEX(key_step);
    INDEX(value_step);
};

#ifdef KERNEL

#define TILE mma_attention_tile
#define PANEL_BYTES (TILE * CHUNKS * chunk_bytes)
#define FEATURE_BLOCKS (CHUNKS / 2)
#define KEY_BLOCKS (CHUNKS < 16 ? 4 : 2)  // the widest heads leave registers for fewer scores
#define KEY_TILE (16 * KEY_BLOCKS)

// Starts to copy a tile of rows, with zeros from row `end` on.
HELPER void fetch_rows(u32 panel, int tile, Pointer data, Index step, Index first, Index end, Index features) {
    const int bytes = bytes_of_chunk(features - ITEM_CHUNK * CHUNK_ELEMENTS);
    UNROLL for (int line = 0; line < tile; line += LINE_GAP) {
        const Index row = first + line + ITEM_LINE;
        start_copy(chunk_in(panel, line + ITEM_LINE, ITEM_CHUNK), data, row * step + ITEM_CHUNK * CHUNK_ELEMENTS,
                   row < end ? bytes : 0);
    }
    end_batch();
}

HELPER void wait_for_rows() {
    wait_for_batches();
    BARRIER;
}

// Of the `i`-th among a lane's sums: in which of its two rows it lies, and in which column.
HELPER int row_of_sum(int i) { return i / 2 % 2; }
HELPER int column_of_sum(int i) { return i / 4 * 8 + LANE % 4 * 2 + i % 2; }

// Four lanes share a row.
HELPER T along_row(T value, bool is_max) {
    UNROLL for (int other = 1; other < 4; other *= 2) {
        const T theirs = __shfl_xor_sync(0xffffffffu, value, other);
        value = is_max ? fmax(value, theirs) : value + theirs;
    }
    return value;
}

#define BUFFERS(INPUT, OUTPUT) \
    INPUT(query) INPUT(key) INPUT(value) INPUT(mask) INPUT(visible) INPUT(lengths) OUTPUT(result)
KERNEL(mma_attention, MmaAttentionParameters) {
    const u32 query_panel = address_of(shared_elements);
    const u32 key_panel = query_panel + PANEL_BYTES;
    const u32 value_panel = key_panel + PANEL_BYTES;

    const Index query_tiles = (p.scoring.queries + TILE - 1) / TILE;
    // From the last, which has the most to do under a causal mask.
    const Index first_query = (query_tiles - 1 - GROUP_ID % query_tiles) * TILE;
    Index at[7];
    LOCATE(p.scoring.matrices, GROUP_ID / query_tiles, 7, at)
    MASKS_AT(masks, at)
    const Index keys = keys_seen_by_any(p.scoring, masks, first_query, lesser(first_query + TILE, p.scoring.queries));
    const Pointer all_keys = moved_as(key, at[2], DATA_DTYPE);
    const Pointer all_values = moved_as(value, at[3], DATA_DTYPE);
    fetch_rows(query_panel, TILE, moved_as(query, at[1], DATA_DTYPE), p.query_step, first_query, p.scoring.queries,
               p.scoring.features);
    fetch_rows(key_panel, KEY_TILE, all_keys, p.key_step, 0, keys, p.scoring.features);

    T sums[8 * FEATURE_BLOCKS];
    UNROLL for (int i = 0; i < 8 * FEATURE_BLOCKS; ++i) sums[i] = 0;
    Index rows[2];
    Index seen[2];
    T largest[2];
    T totals[2];  // of the lane's own weights, until the end
    UNROLL for (int i = 0; i < 2; ++i) {
        rows[i] = lesser(first_query + WARP * 16 + LANE / 4 + 8 * i, p.scoring.queries - 1);
        seen[i] = keys_seen(p.scoring, masks, rows[i]);
        largest[i] = -POSITIVE_INFINITY;
        totals[i] = 0;
    }

    wait_for_rows();
    Fragment queries[FEATURE_BLOCKS];
    UNROLL for (int block = 0; block < FEATURE_BLOCKS; ++block) {
        queries[block] = left_fragment(query_panel, WARP * 16, 2 * block);
        UNROLL for (int i = 0; i < 4; ++i) {
            const u32 pair = queries[block].words[i];
            queries[block].words[i] = packed(unpacked(pair, 0, DATA_DTYPE) * scalar(p.scoring.prescale),
                                             unpacked(pair, 1, DATA_DTYPE) * scalar(p.scoring.prescale), DATA_DTYPE);
        }
    }

    // The values arrive while the keys are used, and the next keys while the values are.
    NEVER_UNROLL for (Index first_key = 0; first_key < keys; first_key += KEY_TILE) {
        fetch_rows(value_panel, KEY_TILE, all_values, p.value_step, first_key, keys, p.scoring.value_features);
        T scores[8 * KEY_BLOCKS];
        UNROLL for (int i = 0; i < 8 * KEY_BLOCKS; ++i) scores[i] = 0;
        UNROLL for (int i = 0; i < FEATURE_BLOCKS * KEY_BLOCKS; ++i) {
            const Fragment right = right_fragment(key_panel, i % KEY_BLOCKS * 16, i / KEY_BLOCKS * 2);
            multiply_fragments(queries[i / KEY_BLOCKS], right, scores + i % KEY_BLOCKS * 8);
        }

        if (mask == NO_POINTER && visible == NO_POINTER) {
            UNROLL for (int i = 0; i < 8 * KEY_BLOCKS; ++i) scores[i] *= scalar(p.scoring.scale);
        } else {
            UNROLL for (int i = 0; i < 8 * KEY_BLOCKS; ++i) {
                const Index column = lesser(first_key + column_of_sum(i), keys - 1);
                scores[i] = masked(p.scoring, masks, rows[row_of_sum(i)], column, scores[i]);
            }
        }
        T raised[2] = {largest[0], largest[1]};
        UNROLL for (int i = 0; i < 8 * KEY_BLOCKS; ++i) {
            const int row = row_of_sum(i);
            if (first_key + column_of_sum(i) >= seen[row]) scores[i] = -POSITIVE_INFINITY;
            raised[row] = fmax(raised[row], scores[i]);
        }
        T shifts[2];
        T shrinks[2];
        UNROLL for (int row = 0; row < 2; ++row) {
            raised[row] = along_row(raised[row], true);
            shifts[row] = raised[row] == -POSITIVE_INFINITY ? 0 : raised[row];
            shrinks[row] = largest[row] == raised[row] ? 1 : __expf(largest[row] - shifts[row]);
            largest[row] = raised[row];
            totals[row] *= shrinks[row];
        }
        UNROLL for (int i = 0; i < 8 * FEATURE_BLOCKS; ++i) sums[i] *= shrinks[row_of_sum(i)];
        UNROLL for (int i = 0; i < 8 * KEY_BLOCKS; ++i) {
            const T weight = __expf(scores[i] - shifts[row_of_sum(i)]);
            totals[row_of_sum(i)] += weight;
            scores[i] = p.scoring.clears_nan != 0 && weight != weight ? 0 : weight;
        }

        wait_for_rows();
        if (first_key + KEY_TILE < keys)
            fetch_rows(key_panel, KEY_TILE, all_keys, p.key_step, first_key + KEY_TILE, keys, p.scoring.features);
        UNROLL for (int block = 0; block < KEY_BLOCKS; ++block) {
            Fragment weights;
            UNROLL for (int i = 0; i < 4; ++i)
                weights.words[i] = packed(scores[8 * block + 2 * i], scores[8 * block + 2 * i + 1], DATA_DTYPE);
            UNROLL for (int i = 0; i < FEATURE_BLOCKS; ++i)
                multiply_fragments(weights, transposed_right_fragment(value_panel, 16 * block, 2 * i), sums + 8 * i);
        }
        wait_for_rows();
    }

    UNROLL for (int row = 0; row < 2; ++row) totals[row] = along_row(totals[row], false);
    UNROLL for (int i = 0; i < 8 * FEATURE_BLOCKS; i += 2) {
        const Index row = first_query + WARP * 16 + LANE / 4 + 8 * row_of_sum(i);
        if (row >= p.scoring.queries || column_of_sum(i) >= p.scoring.value_features) continue;
        const Pointer to = moved_as(result, at[0] + row * p.scoring.result.row + column_of_sum(i), RESULT_DTYPE);
        const T low = averaged(p.scoring, sums[i], totals[row_of_sum(i)]);
        const T high = averaged(p.scoring, sums[i + 1], totals[row_of_sum(i)]);
        if (RESULT_DTYPE != 0) {
            U32_AT(to, 0) = packed(low, high, RESULT_DTYPE);
        } else {
            AT(to, 0) = low;
            AT(to, 1) = high;
        }
    }
}

#endif
