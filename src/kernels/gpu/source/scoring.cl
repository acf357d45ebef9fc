// What attention's kernels share: which keys a query sees, and what its products with them become.

STRUCT(MatrixSteps) {
    INDEX(row);
    INDEX(column);
};

STRUCT(Scoring) {
    StridedIterator matrices;  // in row-major order: result, query, key, value, mask, visible, lengths
    MatrixSteps result;
    MatrixSteps mask;
    MatrixSteps visible;
    INDEX(length_step);
    INDEX(queries);
    INDEX(keys);
    INDEX(features);
    INDEX(value_features);
    Word prescale;  // of the queries
    Word scale;
    u32 is_causal;
    u32 clears_nan;   // a query with a weight of NaN gets weights of zero
    Word masked_row;  // what a query that sees no key gives
};

#ifdef KERNEL

STRUCT(Masks) {
    Pointer mask;
    Pointer visible;
    Pointer lengths;
    Index mask_at;
    Index visible_at;
    Index lengths_at;
};

// Declares those of one matrix, from the kernel's buffers.
#define MASKS_AT(masks, at)   \
    Masks masks;              \
    masks.mask = mask;        \
    masks.visible = visible;  \
    masks.lengths = lengths;  \
    masks.mask_at = at[4];    \
    masks.visible_at = at[5]; \
    masks.lengths_at = at[6];

HELPER Index keys_seen(const Scoring scoring, const Masks masks, Index query) {
    const Index most = scoring.is_causal != 0 ? lesser(query + 1, scoring.keys) : scoring.keys;
    if (masks.lengths == NO_POINTER) return most;
    const Word given = WORD_AT(masks.lengths, masks.lengths_at + query * scoring.length_step);
    return is_less_signed(given, word(0)) ? Index(0) : is_less(given, word(most)) ? Index(given) : most;
}

HELPER Index keys_seen_by_any(const Scoring scoring, const Masks masks, Index first_query, Index end_query) {
    Index keys = keys_seen(scoring, masks, end_query - 1);
    for (Index row = first_query; masks.lengths != NO_POINTER && row < end_query; ++row) {
        const Index seen = keys_seen(scoring, masks, row);
        keys = seen > keys ? seen : keys;
    }
    return keys;
}

HELPER T masked(const Scoring scoring, const Masks masks, Index query, Index key, T product) {
    T score = product * scalar(scoring.scale);
    if (masks.visible != NO_POINTER) {
        const Index at = masks.visible_at + query * scoring.visible.row + key * scoring.visible.column;
        if (load_u8(masks.visible, at) == 0) score = 0;
    }
    if (masks.mask != NO_POINTER)
        score += AT(masks.mask, masks.mask_at + query * scoring.mask.row + key * scoring.mask.column);
    return score;
}

// From the sum of the weighted values, and that of the weights.
HELPER T averaged(const Scoring scoring, T sum, T total) {
    if (total == 0 && scoring.clears_nan == 0) return scalar(scoring.masked_row);
    return sum * (scoring.clears_nan != 0 && !(total > 0) ? ZERO : 1 / total);
}

#endif
