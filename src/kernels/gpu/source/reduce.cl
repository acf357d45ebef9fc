// Gives one element for each part of each row.

typedef struct {
    Rows rows;
    i64 how;
    u64 identity;
    u64 divisor;  // of floats
    i64 dtype;
} ReduceParameters;

#ifdef KERNEL

KERNEL(reduce)(INPUT(data), OUTPUT(result), ReduceParameters p) {
    SHARED T values[MOST_ITEMS];
    Team team;
    join_team(&team, &p.rows);
    const int how = (int)p.how;
    const int dtype = (int)p.dtype;

    T total = scalar(p.identity);
    FOR_OWN_ELEMENTS(i, team) {
        total = combine(how, load(READ(u8, data), team.at[1] + i * (Index)p.rows.data_step, dtype), total, dtype);
    }
    total = team_total(&team, values, how, total, dtype);
#ifdef REAL
    if (scalar(p.divisor) != 1) total /= scalar(p.divisor);
#endif
    if (leads(&team)) store(WRITE(u8, result), team.at[0] + team.part * (Index)p.rows.result_step, dtype, total);
}

#endif
