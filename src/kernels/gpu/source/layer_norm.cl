// Rows of several parts take two launches: the first has no result and finds each part's mean and sum of squared
// distances from it, and the second knows those. No sum of plain squares is taken, which would cancel.

typedef struct {
    Rows rows;
    i64 weight_step;
    i64 bias_step;
    u64 epsilon;
    i64 centres;
} LayerNormParameters;

#ifdef KERNEL

HELPER T length_of_part(const Rows* rows, Index part) {
    return (T)lesser((Index)rows->part_length, (Index)rows->length - part * (Index)rows->part_length);
}

KERNEL(layer_norm)(INPUT(data), INPUT(weight), INPUT(bias), INPUT(known), OUTPUT(result), OUTPUT(found),
                   LayerNormParameters p) {
    SHARED T values[MOST_ITEMS];
    Team team;
    join_team(&team, &p.rows);
    GLOBAL const T* x = READ(T, data) + team.at[1];
    GLOBAL const T* known = READ(T, known);
    const Index x_step = (Index)p.rows.data_step;
    const Index pairs = 2 * team.row * (Index)p.rows.parts;
    const T count = known != 0 ? (T)(Index)p.rows.length : (T)(team.end - team.begin);

    T sum = 0;
    if (known != 0) {
        FOR_OWN_PARTS(part, team, p.rows.parts) sum += known[pairs + 2 * part] * length_of_part(&p.rows, part);
    } else if (p.centres) {
        FOR_OWN_ELEMENTS(i, team) sum += x[i * x_step];
    }
    const T mean = team_total(&team, values, combine_add, sum, 0) / count;

    T squares = 0;
    if (known != 0) {
        FOR_OWN_PARTS(part, team, p.rows.parts) {
            const T apart = known[pairs + 2 * part] - mean;
            squares += known[pairs + 2 * part + 1] + apart * apart * length_of_part(&p.rows, part);
        }
    } else {
        FOR_OWN_ELEMENTS(i, team) {
            const T apart = x[i * x_step] - mean;
            squares += apart * apart;
        }
    }
    squares = team_total(&team, values, combine_add, squares, 0);

    if (WRITE(T, result) != 0) {
        const T scale = 1 / sqrt(squares / count + scalar(p.epsilon));
        FOR_OWN_ELEMENTS(i, team) {
            T value = (x[i * x_step] - mean) * scale;
            if (READ(T, weight) != 0) value *= READ(T, weight)[i * (Index)p.weight_step];
            if (READ(T, bias) != 0) value += READ(T, bias)[i * (Index)p.bias_step];
            WRITE(T, result)[team.at[0] + i * (Index)p.rows.result_step] = value;
        }
    } else if (leads(&team)) {
        WRITE(T, found)[pairs + 2 * team.part] = mean;
        WRITE(T, found)[pairs + 2 * team.part + 1] = squares;
    }
}

#endif
