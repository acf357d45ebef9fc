// Rows of several parts take two launches: the first has no result and finds each part's largest element and by how
// much its sum of exponentials exceeds 1, and the second knows those.

STRUCT(SoftmaxParameters) {
    Rows rows;
    INDEX(is_log);
};

#ifdef KERNEL

#define BUFFERS(INPUT, OUTPUT) INPUT(data) INPUT(known) OUTPUT(result) OUTPUT(found)
KERNEL(softmax, SoftmaxParameters) {
    JOIN_TEAM(team, p.rows)
    const Pointer x = moved(data, team.at[1]);
    const Index x_step = p.rows.data_step;
    const Index pairs = 2 * team.row * p.rows.parts;

    T largest = -POSITIVE_INFINITY;
    if (known != NO_POINTER) {
        FOR_OWN_PARTS(part, team, p.rows.parts) largest = fmax(largest, AT(known, pairs + 2 * part));
    } else {
        FOR_OWN_ELEMENTS(i, team) largest = fmax(largest, AT(x, i * x_step));
    }
    largest = team_total(team, shared_elements, combine_max, largest, 0);

    // A part that is all masked adds nothing. Subtracting its largest element would make that NaN.
    const T shift = largest == -POSITIVE_INFINITY ? 0 : largest;
    // The largest elements give 1 each. A logarithm keeps those apart, since they would round the rest away.
    T ones = 0;
    T rest = 0;
    if (known != NO_POINTER) {
        FOR_OWN_PARTS(part, team, p.rows.parts) {
            const T below = AT(known, pairs + 2 * part) - shift;
            const T excess = AT(known, pairs + 2 * part + 1);
            ones += below == 0 ? 1 : 0;
            rest += below == 0 ? excess : (1 + excess) * exp(below);
        }
    } else {
        FOR_OWN_ELEMENTS(i, team) {
            const T below = AT(x, i * x_step) - shift;
            ones += below == 0 ? 1 : 0;
            rest += below == 0 ? 0 : exp(below);
        }
    }
    T excess = -1;
    int pass = 0;
    do {
        const T share = p.is_log == 0 ? ones + rest : pass == 0 ? ones : rest;
        excess += team_total(team, shared_elements, combine_add, share, 0);
    } while (++pass <= p.is_log);

    if (result != NO_POINTER) {
        const T correction = p.is_log != 0 ? log1p(excess) : 1 / (1 + excess);
        FOR_OWN_ELEMENTS(i, team) {
            const T below = AT(x, i * x_step) - largest;
            const T value = p.is_log != 0 ? below - correction : exp(below) * correction;
            AT(result, team.at[0] + i * p.rows.result_step) = value;
        }
    } else if (leads(team)) {
        AT(found, pairs + 2 * team.part) = largest;
        AT(found, pairs + 2 * team.part + 1) = excess;
    }
}

#endif
