// The position of the best element in each part of each row.

HELPER bool beats(Word key, Index position, Word best_key, Index best) {
    return position >= 0 && (best < 0 || is_less(best_key, key) || (key == best_key && position < best));
}

#define BUFFERS(INPUT, OUTPUT) INPUT(data) INPUT(candidates) OUTPUT(result)
KERNEL(pick_best, RankingParameters) {
    const Shared keys = shared_elements;
    const SharedIndices positions = shared_indices;
    JOIN_TEAM(team, p.rows)

    Word best_key = word(0);
    Index best = -1;
    FOR_OWN_ELEMENTS(i, team) {
        const Index position = candidate(p, candidates, team.at, i);
        const Word key = key_at(p, data, team.at, position);
        if (beats(key, position, best_key, best)) {
            best_key = key;
            best = position;
        }
    }
    IN_SHARED(keys, LOCAL_ID) = best_key;
    INDEX_IN_SHARED(positions, LOCAL_ID) = best;
    BARRIER;
    for (int gap = team.size / 2; gap > 0; gap /= 2) {
        const int other = LOCAL_ID + gap * team.spacing;
        if (team.lane < gap && beats(IN_SHARED(keys, other), INDEX_IN_SHARED(positions, other), best_key, best)) {
            best_key = IN_SHARED(keys, LOCAL_ID) = IN_SHARED(keys, other);
            best = INDEX_IN_SHARED(positions, LOCAL_ID) = INDEX_IN_SHARED(positions, other);
        }
        BARRIER;
    }
    if (leads(team)) WORD_AT(result, team.at[0] + team.part * p.rows.result_step) = word(best);
}
