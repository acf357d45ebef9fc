// Each part of the candidates is two sorted runs, and gives the first `kept` of their merger. An item finds the rank
// of one candidate by a binary search of the other run.

#define BUFFERS(INPUT, OUTPUT) INPUT(data) INPUT(candidates) OUTPUT(result)
KERNEL(merge_parts, RankingParameters) {
    const Index span = p.rows.part_length;
    const Index run = span / 2;
    const Index per_row = span * p.rows.parts;
    FOR_EACH(number, per_row * p.rows.starts.count) {
        Index at[3];
        LOCATE(p.rows.starts, number / per_row, 3, at)
        const Index part = number % per_row / span;
        const Index place = number % span;
        const bool is_second = place >= run;
        const Index position = candidate(p, candidates, at, part * span + place);
        const Word key = key_at(p, data, at, position);

        const Index others = part * span + (is_second ? 0 : run);
        Index ahead = 0;
        for (Index end = run; ahead < end;) {
            const Index middle = ahead + (end - ahead) / 2;
            const Word other = key_at(p, data, at, candidate(p, candidates, at, others + middle));
            if (is_less(key, other) || (other == key && is_second)) {
                ahead = middle + 1;
            } else {
                end = middle;
            }
        }
        const Index rank = ahead + (is_second ? place - run : place);
        if (rank < p.kept) {
            WORD_AT(result, at[0] + (part * p.kept + rank) * p.rows.result_step) = word(position);
        }
    }
}
