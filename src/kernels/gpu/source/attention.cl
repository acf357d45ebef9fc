// A group takes a tile of queries through the keys a tile at a time, with a softmax that is corrected as more come in.
// Queries and keys pass through shared memory in panels, so they may have any number of features. The group keeps
// `attention_slabs` tiles of the result; wider values go to further groups, which compute the same scores.

CONSTANT(attention_slabs, 2);  // their panels take the places of the queries' and the keys'

STRUCT(AttentionParameters) {
    Scoring scoring;
    StripSteps query;
    StripSteps key;
    StripSteps value;
    Word dropped_below;
    Word kept_scale;
};

#ifdef KERNEL

// As op::Attention::keeps.
HELPER bool keeps(Word seed, Word position, Word dropped_below) {
    Word bits = plus(seed, times(position, word_of_halves(0x9e3779b9u, 0x7f4a7c15u)));
    bits = times(bits ^ shifted_down(bits, 30), word_of_halves(0xbf58476du, 0x1ce4e5b9u));
    bits = times(bits ^ shifted_down(bits, 27), word_of_halves(0x94d049bbu, 0x133111ebu));
    return !is_less(shifted_down(bits, 11), dropped_below);
}

// Combines each of an item's EACH values with those of the other items that have the same rows. A barrier must come
// before `exchange` is written again.
HELPER void along_rows(Shared exchange, bool is_max, INOUT T values[EACH]) {
    UNROLL for (int i = 0; i < EACH; ++i) IN_SHARED(exchange, ITEM_COLUMN * PITCH + slot_of(ITEM_ROW, i)) = values[i];
    BARRIER;
    UNROLL for (int i = 0; i < EACH; ++i) values[i] = IN_SHARED(exchange, slot_of(ITEM_ROW, i));
    for (int item = 1; item < SIDE; ++item) {
        UNROLL for (int i = 0; i < EACH; ++i) {
            const T other = IN_SHARED(exchange, item * PITCH + slot_of(ITEM_ROW, i));
            values[i] = is_max ? fmax(values[i], other) : values[i] + other;
        }
    }
}

// Scales and masks a tile of scores, and raises `largest` to the item's largest in each row.
HELPER void mask_scores(const Scoring scoring, const Masks masks, Index first_query, Index first_key,
                        INOUT T scores[SUMS], INOUT T largest[EACH]) {
    UNROLL for (int i = 0; i < EACH; ++i) {
        const Index query = lesser(first_query + ITEM_ROW + i * SIDE, scoring.queries - 1);
        const Index seen = keys_seen(scoring, masks, query);
        UNROLL for (int j = 0; j < EACH; ++j) {
            const Index key = first_key + ITEM_COLUMN + j * SIDE;
            const T score = key < seen ? masked(scoring, masks, query, key, scores[i * EACH + j]) : -POSITIVE_INFINITY;
            scores[i * EACH + j] = score;
            largest[i] = fmax(largest[i], score);
        }
    }
}

// Adds `weights` times the values from `first_key` to `end`, for the first `slabs` strips. It starts by waiting for the
// weights to be written, and ends when nobody needs them or the panels any more.
HELPER void add_values(Shared weights, const Strip values[attention_slabs], int slabs, Index first_key, Index end,
                       Shared panels, INOUT T sums[attention_slabs][SUMS]) {
    T next[attention_slabs][LOADS];
    UNROLL for (int i = 0; i < attention_slabs; ++i) fetch(values[i], first_key, i < slabs ? end : 0, next[i]);
    int done = 0;
    do {
        Shared pair = panels + done / panel_depth % 2 * (2 * PANEL);
        UNROLL for (int i = 0; i < attention_slabs; ++i) stash(values[i].share, next[i], pair + i * PANEL);
        BARRIER;
        UNROLL for (int i = 0; i < attention_slabs; ++i) {
            if (i >= slabs) continue;
            fetch(values[i], first_key + done + panel_depth, end, next[i]);
            accumulate(weights + done * PITCH, pair + i * PANEL, sums[i]);
        }
        done += panel_depth;
    } while (first_key + done < end);
    BARRIER;
}

#if defined(__CUDACC_RTC__) && GROUP == 256 && SIZE_BITS == 2 && DROPS == 0
// It can then do with 128 registers, which leaves room for a second group.
#undef ENTRY
#define ENTRY extern "C" __global__ void __launch_bounds__(GROUP, 2)
#endif

#define BUFFERS(INPUT, OUTPUT) \
    INPUT(query) INPUT(key) INPUT(value) INPUT(mask) INPUT(seed) INPUT(visible) INPUT(lengths) OUTPUT(result)
KERNEL(attention, AttentionParameters) {
    const Shared panels = shared_elements;
    const Shared weights = panels + 4 * PANEL;  // by key, and then by the slot of the query
    const Shared exchange = weights + TILE * PITCH;

    const Index widths = (p.scoring.value_features + attention_slabs * TILE - 1) / (attention_slabs * TILE);
    const Index query_tiles = (p.scoring.queries + TILE - 1) / TILE;
    const Index first_feature = GROUP_ID % widths * (attention_slabs * TILE);
    // From the last, which has the most to do under a causal mask.
    const Index first_query = (query_tiles - 1 - GROUP_ID / widths % query_tiles) * TILE;
    const Index matrix = GROUP_ID / widths / query_tiles;
    Index at[7];
    LOCATE(p.scoring.matrices, matrix, 7, at)
    MASKS_AT(masks, at)
    const Index keys = keys_seen_by_any(p.scoring, masks, first_query, lesser(first_query + TILE, p.scoring.queries));

    T sums[attention_slabs][SUMS];
    T largest[EACH];
    T totals[EACH];  // of the item's own weights, until the end
    UNROLL for (int slab = 0; slab < attention_slabs; ++slab) clear(sums[slab]);
    UNROLL for (int i = 0; i < EACH; ++i) {
        largest[i] = -POSITIVE_INFINITY;
        totals[i] = 0;
    }

    const Strip left = strip_of(moved_as(query, at[1], DATA_DTYPE), first_query, p.scoring.queries, p.query);
    const Index features = keys > 0 ? p.scoring.features : 0;
    Index first_key = 0;
    do {
        const Strip right = strip_of(moved_as(key, at[2], DATA_DTYPE), first_key, keys, p.key);
        T scores[SUMS];
        clear(scores);
        MULTIPLY(fetch, left, scalar(p.scoring.prescale), fetch, right, 0, features, panels, scores)

        T raised[EACH];
        UNROLL for (int i = 0; i < EACH; ++i) raised[i] = largest[i];
        mask_scores(p.scoring, masks, first_query, first_key, scores, raised);
        along_rows(exchange, true, raised);

        UNROLL for (int i = 0; i < EACH; ++i) {
            const T shift = raised[i] == -POSITIVE_INFINITY ? 0 : raised[i];
            const T shrink = largest[i] == raised[i] ? 1 : exp(largest[i] - shift);
            largest[i] = raised[i];
            totals[i] *= shrink;
            UNROLL for (int j = 0; j < EACH; ++j) {
                UNROLL for (int slab = 0; slab < attention_slabs; ++slab) sums[slab][i * EACH + j] *= shrink;
                const int column = ITEM_COLUMN + j * SIDE;
                T weight = exp(scores[i * EACH + j] - shift);
                totals[i] += weight;
                if (p.scoring.clears_nan != 0 && weight != weight) weight = 0;
                if (DROPS != 0) {
                    const Index query_row = first_query + ITEM_ROW + i * SIDE;
                    const Word row = plus(times(word(matrix), word(p.scoring.queries)), word(query_row));
                    const Word position = plus(times(row, word(p.scoring.keys)), word(first_key + column));
                    weight = keeps(WORD_AT(seed, 0), position, p.dropped_below) ? weight * scalar(p.kept_scale) : 0;
                }
                IN_SHARED(weights, column * PITCH + slot_of(ITEM_ROW, i)) = weight;
            }
        }

        Strip values[attention_slabs];
        UNROLL for (int slab = 0; slab < attention_slabs; ++slab) {
            values[slab] = strip_of(moved_as(value, at[3], DATA_DTYPE), first_feature + slab * TILE,
                                    p.scoring.value_features, p.value);
        }
        const int slabs = first_feature + TILE < p.scoring.value_features ? 2 : 1;
        add_values(weights, values, slabs, first_key, lesser(first_key + TILE, keys), panels, sums);
        first_key += TILE;
    } while (first_key < keys);

    along_rows(exchange, false, totals);
    UNROLL for (int i = 0; i < EACH; ++i) {
        const Index row = first_query + ITEM_ROW + i * SIDE;
        UNROLL for (int j = 0; j < attention_slabs * EACH; ++j) {
            const Index feature = first_feature + ITEM_COLUMN + j * SIDE;
            if (row >= p.scoring.queries || feature >= p.scoring.value_features) continue;
            const Index to = at[0] + row * p.scoring.result.row + feature * p.scoring.result.column;
            store_as(result, to, RESULT_DTYPE, averaged(p.scoring, sums[j / EACH][i * EACH + j % EACH], totals[i]));
        }
    }
}

#endif
