// Rows of several parts take two launches: the first has no result and finds each part's mean and sum of squared
// distances from it, and the second knows those. No sum of plain squares is taken, which would cancel.

STRUCT(LayerNormParameters) {
    Rows rows;
    INDEX(weight_step);
    INDEX(bias_step);
    Word epsilon;
    INDEX(centres);
};

#ifdef KERNEL

HELPER T length_of_part(const Rows rows, Index part) {
    return T(lesser(rows.part_length, rows.row_length - part * rows.part_length));
}

#define BUFFERS(INPUT, OUTPUT) INPUT(data) INPUT(weight) INPUT(bias) INPUT(known) OUTPUT(result) OUTPUT(found)
KERNEL(layer_norm, LayerNormParameters) {
    JOIN_TEAM(team, p.rows)
    const Pointer x = moved_as(data, team.at[1], DATA_DTYPE);
    const Index x_step = p.rows.data_step;
    const Index pairs = 2 * team.row * p.rows.parts;
    const T count = known != NO_POINTER ? T(p.rows.row_length) : T(team.end - team.begin);

    T sum = 0;
    if (known != NO_POINTER) {
        FOR_OWN_PARTS(part, team, p.rows.parts) sum += AT(known, pairs + 2 * part) * length_of_part(p.rows, part);
    } else if (p.centres != 0) {
        FOR_OWN_ELEMENTS(i, team) sum += load_as(x, i * x_step, DATA_DTYPE);
    }
    const T mean = team_total(team, shared_elements, combine_add, sum, 0) / count;

    T squares = 0;
    if (known != NO_POINTER) {
        FOR_OWN_PARTS(part, team, p.rows.parts) {
            const T apart = AT(known, pairs + 2 * part) - mean;
            squares += AT(known, pairs + 2 * part + 1) + apart * apart * length_of_part(p.rows, part);
        }
    } else {
        FOR_OWN_ELEMENTS(i, team) {
            const T apart = load_as(x, i * x_step, DATA_DTYPE) - mean;
            squares += apart * apart;
        }
    }
    squares = team_total(team, shared_elements, combine_add, squares, 0);

    if (result != NO_POINTER) {
        const T scale = 1 / sqrt(squares / count + scalar(p.epsilon));
        FOR_OWN_ELEMENTS(i, team) {
            T value = (load_as(x, i * x_step, DATA_DTYPE) - mean) * scale;
            if (weight != NO_POINTER) value *= AT(weight, i * p.weight_step);
            if (bias != NO_POINTER) value += AT(bias, i * p.bias_step);
            store_as(result, team.at[0] + i * p.rows.result_step, RESULT_DTYPE, value);
        }
    } else if (leads(team)) {
        AT(found, pairs + 2 * team.part) = mean;
        AT(found, pairs + 2 * team.part + 1) = squares;
    }
}

#endif
