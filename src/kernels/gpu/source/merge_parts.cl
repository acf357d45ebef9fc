// Each part of the candidates is two sorted runs, and gives the first `kept` of their merger. An item finds the rank
// of one candidate by a binary search of the other run.

KERNEL(merge_parts)(INPUT(data), INPUT(candidates), OUTPUT(result), RankingParameters p) {
    const Index span = (Index)p.rows.part_length;
    const Index run = span / 2;
    const Index per_row = span * (Index)p.rows.parts;
    FOR_EACH(number, per_row * (Index)p.rows.starts.count) {
        Index at[3];
        locate(&p.rows.starts, number / per_row, 3, at);
        const Index part = number % per_row / span;
        const Index place = number % span;
        const bool is_second = place >= run;
        const Index position = candidate(&p, READ(i64, candidates), at, part * span + place);
        const u64 key = key_at(&p, READ(u8, data), at, position);

        const Index others = part * span + (is_second ? 0 : run);
        Index ahead = 0;
        for (Index end = run; ahead < end;) {
            const Index middle = ahead + (end - ahead) / 2;
            const u64 other = key_at(&p, READ(u8, data), at, candidate(&p, READ(i64, candidates), at, others + middle));
            if (other > key || (other == key && is_second)) {
                ahead = middle + 1;
            } else {
                end = middle;
            }
        }
        const Index rank = ahead + (is_second ? place - run : place);
        if (rank < (Index)p.kept) {
            WRITE(i64, result)[at[0] + (part * (Index)p.kept + rank) * (Index)p.rows.result_step] = position;
        }
    }
}
