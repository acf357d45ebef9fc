// Running sums. Rows of several parts take two launches: the first has no result and finds each part's total, and
// the second knows those.

CONSTANT(cumsum_run, 4);

STRUCT(CumSumParameters) {
    Rows rows;
    INDEX(dtype);
};

#ifdef KERNEL

#define BUFFERS(INPUT, OUTPUT) INPUT(data) INPUT(known) OUTPUT(result) OUTPUT(found)
KERNEL(cumsum, CumSumParameters) {
    const Shared sums = shared_elements;
    JOIN_TEAM(team, p.rows)
    const int dtype = int(p.dtype);
    const Index totals = team.row * p.rows.parts;

    T carry = ZERO;
    FOR_OWN_PARTS(part, team, known != NO_POINTER && !team.is_idle ? team.part : 0) {
        carry = add(carry, AT(known, totals + part));
    }
    carry = team_total(team, sums, combine_add, carry, dtype);

    // Each item sums a run by itself, and only the runs' totals go through shared memory.
    for (Index done = 0; done < p.rows.part_length; done += cumsum_run * team.size) {
        const Index first = team.begin + done + cumsum_run * team.lane;
        T run[cumsum_run];
        T sum = ZERO;
        UNROLL for (int i = 0; i < cumsum_run; ++i) {
            if (first + i < team.end)
                sum = add(sum, load(data, team.at[1] + (first + i) * p.rows.data_step, dtype));
            run[i] = sum;
        }
        IN_SHARED(sums, LOCAL_ID) = sum;
        BARRIER;
        for (int gap = 1; gap < team.size; gap *= 2) {
            if (team.lane >= gap) sum = add(sum, IN_SHARED(sums, LOCAL_ID - gap * team.spacing));
            BARRIER;
            IN_SHARED(sums, LOCAL_ID) = sum;
            BARRIER;
        }
        const T before = add(carry, team.lane > 0 ? IN_SHARED(sums, LOCAL_ID - team.spacing) : ZERO);
        carry = add(carry, IN_SHARED(sums, LOCAL_ID + (team.size - 1 - team.lane) * team.spacing));
        UNROLL for (int i = 0; i < cumsum_run; ++i) {
            if (result == NO_POINTER || first + i >= team.end) continue;
            store(result, team.at[0] + (first + i) * p.rows.result_step, dtype, add(before, run[i]));
        }
        BARRIER;
    }
    if (found != NO_POINTER && leads(team)) AT(found, totals + team.part) = carry;
}

#endif
