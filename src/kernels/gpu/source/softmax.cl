// Lines of several parts take two launches: the first has no result and finds each part's largest element and sum of
// exponentials, and the second knows those.

typedef struct {
    Lines lines;
    i64 is_log;
} SoftmaxParameters;

#ifdef KERNEL

KERNEL(softmax)(INPUT(data), INPUT(known), OUTPUT(result), OUTPUT(found), SoftmaxParameters p) {
    SHARED T values[MOST_ITEMS];
    Team team;
    join_team(&team, &p.lines);
    GLOBAL const T* x = READ(T, data) + team.at[1];
    GLOBAL const T* known = READ(T, known);
    const Index x_step = (Index)p.lines.data_step;
    const Index pairs = 2 * team.line * (Index)p.lines.parts;

    T largest = -POSITIVE_INFINITY;
    if (known != 0) {
        FOR_OWN_PARTS(part, team, p.lines.parts) largest = fmax(largest, known[pairs + 2 * part]);
    } else {
        FOR_OWN_ELEMENTS(i, team) largest = fmax(largest, x[i * x_step]);
    }
    largest = team_total(&team, values, combine_max, largest, 0);

    // A part that is all masked adds nothing. Subtracting its largest element would make that NaN.
    const T shift = largest == -POSITIVE_INFINITY ? 0 : largest;
    T sum = 0;
    if (known != 0) {
        FOR_OWN_PARTS(part, team, p.lines.parts) {
            sum += known[pairs + 2 * part + 1] * exp(known[pairs + 2 * part] - shift);
        }
    } else {
        FOR_OWN_ELEMENTS(i, team) sum += exp(x[i * x_step] - shift);
    }
    sum = team_total(&team, values, combine_add, sum, 0);

    if (WRITE(T, result) != 0) {
        const T correction = p.is_log ? log(sum) : 1 / sum;
        FOR_OWN_ELEMENTS(i, team) {
            const T below = x[i * x_step] - largest;
            const T value = p.is_log ? below - correction : exp(below) * correction;
            WRITE(T, result)[team.at[0] + i * (Index)p.lines.result_step] = value;
        }
    } else if (leads(&team)) {
        WRITE(T, found)[pairs + 2 * team.part] = largest;
        WRITE(T, found)[pairs + 2 * team.part + 1] = sum;
    }
}

#endif
