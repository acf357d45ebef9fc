// Gives one element for each part of each row.

STRUCT(ReduceParameters) {
    Rows rows;
    INDEX(how);
    Word identity;
    Word divisor;  // of floats
    INDEX(dtype);
};

#ifdef KERNEL

#define BUFFERS(INPUT, OUTPUT) INPUT(data) OUTPUT(result)
KERNEL(reduce, ReduceParameters) {
    JOIN_TEAM(team, p.rows)
    const int how = int(p.how);
    const int dtype = int(p.dtype);

    T total = scalar(p.identity);
    FOR_OWN_ELEMENTS(i, team) {
        total = combine(how, load(data, team.at[1] + i * p.rows.data_step, dtype), total, dtype);
    }
    total = team_total(team, shared_elements, how, total, dtype);
#ifdef REAL
    if (scalar(p.divisor) != 1) total /= scalar(p.divisor);
#endif
    if (leads(team)) store(result, team.at[0] + team.part * p.rows.result_step, dtype, total);
}

#endif
