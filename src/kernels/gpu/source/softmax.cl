// Rows of several parts take two launches: the first has no result and finds each part's largest element and by how
// much its sum of exponentials exceeds 1, and the second knows those.

typedef struct {
    Rows rows;
    i64 is_log;
} SoftmaxParameters;

#ifdef KERNEL

KERNEL(softmax)(INPUT(data), INPUT(known), OUTPUT(result), OUTPUT(found), SoftmaxParameters p) {
    SHARED T values[MOST_ITEMS];
    Team team;
    join_team(&team, &p.rows);
    GLOBAL const T* x = READ(T, data) + team.at[1];
    GLOBAL const T* known = READ(T, known);
    const Index x_step = (Index)p.rows.data_step;
    const Index pairs = 2 * team.row * (Index)p.rows.parts;

    T largest = -POSITIVE_INFINITY;
    if (known != 0) {
        FOR_OWN_PARTS(part, team, p.rows.parts) largest = fmax(largest, known[pairs + 2 * part]);
    } else {
        FOR_OWN_ELEMENTS(i, team) largest = fmax(largest, x[i * x_step]);
    }
    largest = team_total(&team, values, combine_max, largest, 0);

    // A part that is all masked adds nothing. Subtracting its largest element would make that NaN.
    const T shift = largest == -POSITIVE_INFINITY ? 0 : largest;
    // The largest elements give 1 each. A logarithm keeps those apart, since they would round the rest away.
    T ones = 0;
    T rest = 0;
    if (known != 0) {
        FOR_OWN_PARTS(part, team, p.rows.parts) {
            const T below = known[pairs + 2 * part] - shift;
            const T excess = known[pairs + 2 * part + 1];
            ones += below == 0 ? 1 : 0;
            rest += below == 0 ? excess : (1 + excess) * exp(below);
        }
    } else {
        FOR_OWN_ELEMENTS(i, team) {
            const T below = x[i * x_step] - shift;
            ones += below == 0 ? 1 : 0;
            rest += below == 0 ? 0 : exp(below);
        }
    }
    T excess = -1;
    int pass = 0;
    do {
        const T share = !p.is_log ? ones + rest : pass == 0 ? ones : rest;
        excess += team_total(&team, values, combine_add, share, 0);
    } while (++pass <= p.is_log);

    if (WRITE(T, result) != 0) {
        const T correction = p.is_log ? log1p(excess) : 1 / (1 + excess);
        FOR_OWN_ELEMENTS(i, team) {
            const T below = x[i * x_step] - largest;
            const T value = p.is_log ? below - correction : exp(below) * correction;
            WRITE(T, result)[team.at[0] + i * (Index)p.rows.result_step] = value;
        }
    } else if (leads(&team)) {
        WRITE(T, found)[pairs + 2 * team.part] = largest;
        WRITE(T, found)[pairs + 2 * team.part + 1] = excess;
    }
}

#endif
