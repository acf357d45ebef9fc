// A group takes a tile of queries through the keys a tile at a time, with a softmax that is corrected as more come in.
// Queries and keys pass through shared memory in panels, so they may have any number of features. The group keeps
// `attention_slabs` tiles of the result; wider values go to further groups, which compute the same scores.

enum { attention_slabs = 2 };  // their panels take the places of the queries' and the keys'

typedef struct {
    i64 row;
    i64 column;
} MatrixSteps;

typedef struct {
    StridedIterator matrices;  // in row-major order: result, query, key, value, mask, visible
    MatrixSteps result;
    StripSteps query;
    StripSteps key;
    StripSteps value;
    MatrixSteps mask;
    MatrixSteps visible;
    i64 queries;
    i64 keys;
    i64 features;
    i64 value_features;
    u64 prescale;  // of the queries
    u64 scale;
    u32 is_causal;
    u32 clears_nan;  // a query with a weight of NaN gets weights of zero
    u64 masked_row;  // what a query that sees no key gives
    u64 dropped_below;
    u64 kept_scale;
} AttentionParameters;

#ifdef KERNEL

// As op::Attention::keeps.
HELPER bool keeps(u64 seed, u64 position, u64 dropped_below) {
    u64 bits = seed + position * 0x9e3779b97f4a7c15ul;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ul;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebul;
    return bits >> 11 >= dropped_below;
}

// Combines each of an item's EACH values with those of the other items that have the same rows. A barrier must come
// before `exchange` is written again.
HELPER void along_rows(IN_SHARED T* exchange, bool is_max, T* values) {
    UNROLL for (int i = 0; i < EACH; ++i) exchange[ITEM_COLUMN * PITCH + slot_of(ITEM_ROW, i)] = values[i];
    BARRIER;
    UNROLL for (int i = 0; i < EACH; ++i) values[i] = exchange[slot_of(ITEM_ROW, i)];
    for (int item = 1; item < SIDE; ++item) {
        UNROLL for (int i = 0; i < EACH; ++i) {
            const T other = exchange[item * PITCH + slot_of(ITEM_ROW, i)];
            values[i] = is_max ? fmax(values[i], other) : values[i] + other;
        }
    }
}

// Scales and masks a tile of scores, and raises `largest` to the item's largest in each row.
HELPER void mask_scores(const AttentionParameters* p, GLOBAL const T* mask, Index mask_at,
                        GLOBAL const u8* visible, Index visible_at, Index first_query, Index first_key, T* scores,
                        T* largest) {
    UNROLL for (int i = 0; i < EACH * EACH; ++i) {
        const Index query = lesser(first_query + ITEM_ROW + i / EACH * SIDE, (Index)p->queries - 1);
        const Index key = first_key + ITEM_COLUMN + i % EACH * SIDE;
        const bool is_seen = key < (Index)p->keys && !(p->is_causal && key > query);
        T score = scores[i] * scalar(p->scale);
        if (visible != 0 && is_seen) {
            if (visible[visible_at + query * (Index)p->visible.row + key * (Index)p->visible.column] == 0) score = 0;
        }
        if (mask != 0 && is_seen) score += mask[mask_at + query * (Index)p->mask.row + key * (Index)p->mask.column];
        scores[i] = is_seen ? score : -POSITIVE_INFINITY;
        largest[i / EACH] = fmax(largest[i / EACH], scores[i]);
    }
}

// Adds `weights` times the values from `first_key` to `end`, for the first `slabs` strips. It starts by waiting for the
// weights to be written, and ends when nobody needs them or the panels any more.
HELPER void add_values(IN_SHARED const T* weights, const Strip* values, int slabs, Index first_key, Index end,
                       IN_SHARED T* panels, T (*sums)[EACH * EACH]) {
    T next[attention_slabs][LOADS];
    UNROLL for (int i = 0; i < attention_slabs; ++i) fetch(&values[i], first_key, i < slabs ? end : 0, next[i]);
    int done = 0;
    do {
        IN_SHARED T* pair = panels + done / panel_depth % 2 * (2 * PANEL);
        UNROLL for (int i = 0; i < attention_slabs; ++i) stash(&values[i].share, next[i], pair + i * PANEL);
        BARRIER;
        UNROLL for (int i = 0; i < attention_slabs; ++i) {
            if (i >= slabs) continue;
            fetch(&values[i], first_key + done + panel_depth, end, next[i]);
            accumulate(weights + done * PITCH, pair + i * PANEL, sums[i]);
        }
        done += panel_depth;
    } while (first_key + done < end);
    BARRIER;
}

KERNEL(attention)(INPUT(query), INPUT(key), INPUT(value), INPUT(mask), INPUT(seed), INPUT(visible),
                  OUTPUT(result), AttentionParameters p) {
    SHARED T panels[4 * PANEL] ALIGNED;
    SHARED T weights[TILE * PITCH] ALIGNED;  // by key, and then by the slot of the query
    SHARED T exchange[SIDE * PITCH] ALIGNED;

    const Index widths = ((Index)p.value_features + attention_slabs * TILE - 1) / (attention_slabs * TILE);
    const Index query_tiles = ((Index)p.queries + TILE - 1) / TILE;
    const Index first_feature = GROUP_ID % widths * (attention_slabs * TILE);
    // From the last, which has the most to do under a causal mask.
    const Index first_query = (query_tiles - 1 - GROUP_ID / widths % query_tiles) * TILE;
    const Index matrix = GROUP_ID / widths / query_tiles;
    const Index end_query = lesser(first_query + TILE, (Index)p.queries);
    const Index keys = p.is_causal ? lesser(end_query, (Index)p.keys) : (Index)p.keys;
    Index at[6];
    locate(&p.matrices, matrix, 6, at);

    T sums[attention_slabs][EACH * EACH];
    T largest[EACH];
    T totals[EACH];  // of the item's own weights, until the end
    UNROLL for (int slab = 0; slab < attention_slabs; ++slab) clear(sums[slab]);
    UNROLL for (int i = 0; i < EACH; ++i) {
        largest[i] = -POSITIVE_INFINITY;
        totals[i] = 0;
    }

    Strip left;
    open_strip(&left, READ(T, query) + at[1], first_query, (Index)p.queries, &p.query);
    const Index features = keys > 0 ? (Index)p.features : 0;
    Index first_key = 0;
    do {
        Strip right;
        open_strip(&right, READ(T, key) + at[2], first_key, keys, &p.key);
        T scores[EACH * EACH];
        clear(scores);
        MULTIPLY_SCALED(fetch, left, scalar(p.prescale), right, 0, features, panels, scores)

        T raised[EACH];
        UNROLL for (int i = 0; i < EACH; ++i) raised[i] = largest[i];
        mask_scores(&p, READ(T, mask), at[4], READ(u8, visible), at[5], first_query, first_key, scores, raised);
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
                if (p.clears_nan && weight != weight) weight = 0;
                if (p.dropped_below != 0) {
                    const u64 row = (u64)matrix * p.queries + (u64)(first_query + ITEM_ROW + i * SIDE);
                    const u64 position = row * p.keys + (u64)(first_key + column);
                    weight = keeps(*READ(u64, seed), position, p.dropped_below) ? weight * scalar(p.kept_scale) : 0;
                }
                weights[column * PITCH + slot_of(ITEM_ROW, i)] = weight;
            }
        }

        Strip values[attention_slabs];
        UNROLL for (int slab = 0; slab < attention_slabs; ++slab) {
            open_strip(&values[slab], READ(T, value) + at[3], first_feature + slab * TILE, (Index)p.value_features,
                       &p.value);
        }
        const int slabs = first_feature + TILE < (Index)p.value_features ? 2 : 1;
        add_values(weights, values, slabs, first_key, lesser(first_key + TILE, keys), panels, sums);
        first_key += TILE;
    } while (first_key < keys);

    along_rows(exchange, false, totals);
    UNROLL for (int i = 0; i < EACH; ++i) {
        const Index row = first_query + ITEM_ROW + i * SIDE;
        const bool is_masked = totals[i] == 0 && !p.clears_nan;
        const T scale = p.clears_nan && !(totals[i] > 0) ? 0 : 1 / totals[i];
        UNROLL for (int j = 0; j < attention_slabs * EACH; ++j) {
            const Index feature = first_feature + ITEM_COLUMN + j * SIDE;
            if (row >= (Index)p.queries || feature >= (Index)p.value_features) continue;
            const Index to = at[0] + row * (Index)p.result.row + feature * (Index)p.result.column;
            WRITE(T, result)[to] = is_masked ? scalar(p.masked_row) : sums[j / EACH][i * EACH + j % EACH] * scale;
        }
    }
}

#endif
