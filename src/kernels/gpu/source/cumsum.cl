// Running sums. Rows of several parts take two launches: the first has no result and finds each part's total, and
// the second knows those.

enum { cumsum_run = 4 };

typedef struct {
    Rows rows;
    i64 dtype;
} CumSumParameters;

#ifdef KERNEL

KERNEL(cumsum)(INPUT(data), INPUT(known), OUTPUT(result), OUTPUT(found), CumSumParameters p) {
    SHARED T sums[MOST_ITEMS];
    Team team;
    join_team(&team, &p.rows);
    const int dtype = (int)p.dtype;
    const Index totals = team.row * (Index)p.rows.parts;

    T carry = 0;
    FOR_OWN_PARTS(part, team, READ(T, known) != 0 && !team.is_idle ? team.part : 0) {
        carry += READ(T, known)[totals + part];
    }
    carry = team_total(&team, sums, combine_add, carry, dtype);

    // Each item sums a run by itself, and only the runs' totals go through shared memory.
    for (Index done = 0; done < (Index)p.rows.part_length; done += cumsum_run * team.size) {
        const Index first = team.begin + done + cumsum_run * team.lane;
        T run[cumsum_run];
        T sum = 0;
        UNROLL for (int i = 0; i < cumsum_run; ++i) {
            if (first + i < team.end)
                sum += load(READ(u8, data), team.at[1] + (first + i) * (Index)p.rows.data_step, dtype);
            run[i] = sum;
        }
        sums[LOCAL_ID] = sum;
        BARRIER;
        for (int gap = 1; gap < team.size; gap *= 2) {
            if (team.lane >= gap) sum += sums[LOCAL_ID - gap * team.spacing];
            BARRIER;
            sums[LOCAL_ID] = sum;
            BARRIER;
        }
        const T before = carry + (team.lane > 0 ? sums[LOCAL_ID - team.spacing] : 0);
        carry += sums[LOCAL_ID + (team.size - 1 - team.lane) * team.spacing];
        UNROLL for (int i = 0; i < cumsum_run; ++i) {
            if (WRITE(u8, result) == 0 || first + i >= team.end) continue;
            store(WRITE(u8, result), team.at[0] + (first + i) * (Index)p.rows.result_step, dtype, before + run[i]);
        }
        BARRIER;
    }
    if (WRITE(T, found) != 0 && leads(&team)) WRITE(T, found)[totals + team.part] = carry;
}

#endif
