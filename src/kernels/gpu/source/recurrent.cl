// One step of a recurrent layer, with an item for each unit of each row. All operands are contiguous. A GRU that resets
// its state before the product takes two launches: the first leaves that state in `resets`.

enum { cell_simple, cell_gru, cell_gru_late_reset, cell_lstm, cell_gru_resets };

typedef struct {
    i64 cell;
    i64 layers;
    i64 steps;
    i64 batch;
    i64 units;
    i64 width;        // of the sums
    i64 state_width;
    i64 step;
    i64 is_coupled;
    u64 clip;
    Activation gate;
    Activation candidate;
    Activation output;
} RecurrentParameters;

#ifdef KERNEL

HELPER T recalled(GLOBAL const T* hidden, GLOBAL const T* column, const RecurrentParameters* p) {
    T sum = 0;
    for (Index k = 0; k < (Index)p->units; ++k) sum += hidden[k] * column[k * (Index)p->width];
    return sum;
}

HELPER T activated(T x, const Activation* chosen, const RecurrentParameters* p) {
    return after_product(CLAMP(x, 0, -scalar(p->clip), scalar(p->clip)), 0, 0, 0, 0, chosen);
}

KERNEL(recurrent)(INPUT(sums), INPUT(weights), INPUT(first), INPUT(extra), OUTPUT(states), OUTPUT(resets),
                  RecurrentParameters p) {
    const Index units = (Index)p.units;
    const Index batch = (Index)p.batch;
    const Index state_width = (Index)p.state_width;
    FOR_EACH(number, p.layers * p.batch * p.units) {
        const Index unit = number % units;
        const Index layer = number / units / batch;
        const Index row = (layer * (Index)p.steps + (Index)p.step) * batch + number / units % batch;
        GLOBAL const T* sum = READ(T, sums) + row * (Index)p.width + unit;
        GLOBAL const T* column = READ(T, weights) + layer * units * (Index)p.width + unit;
        GLOBAL T* after = WRITE(T, states) + row * state_width + unit;
        GLOBAL const T* before = READ(T, first) + number / units * state_width;
        if (p.step > 0) before = WRITE(T, states) + (row - batch) * state_width;

        // A GRU's first launch needs only the second gate, and its second the first.
        T gates[4] = {0, 0, 0, 0};
        UNROLL for (int gate = 0; gate < 4; ++gate) {
            const int is_needed = p.cell == cell_gru_resets ? gate == 1
                                  : p.cell == cell_gru      ? gate == 0
                                                            : gate * units < (Index)p.width;
            if (is_needed) gates[gate] = recalled(before, column + gate * units, &p);
        }

        if (p.cell == cell_simple) {
            after[0] = activated(sum[0] + gates[0], &p.candidate, &p);
        } else if (p.cell == cell_gru_resets) {
            WRITE(T, resets)[number] = activated(sum[units] + gates[1], &p.gate, &p) * before[unit];
        } else if (p.cell == cell_lstm) {
            const int peeps = READ(T, extra) != 0;
            const Index peephole = 3 * layer * units + unit;
            const T old = before[units + unit];
            if (peeps) gates[0] += READ(T, extra)[peephole] * old;
            if (peeps) gates[2] += READ(T, extra)[peephole + 2 * units] * old;
            const T taken = activated(sum[0] + gates[0], &p.gate, &p);
            const T kept = p.is_coupled ? 1 - taken : activated(sum[2 * units] + gates[2], &p.gate, &p);
            const T cell = kept * old + taken * activated(sum[3 * units] + gates[3], &p.candidate, &p);
            if (peeps) gates[1] += READ(T, extra)[peephole + units] * cell;
            after[units] = cell;
            after[0] = activated(sum[units] + gates[1], &p.gate, &p) * after_product(cell, 0, 0, 0, 0, &p.output);
        } else {
            if (p.cell == cell_gru) {
                gates[2] = recalled(WRITE(T, resets) + (number - unit), column + 2 * units, &p);
            } else {
                if (READ(T, extra) != 0) gates[2] += READ(T, extra)[layer * units + unit];
                gates[2] *= activated(sum[units] + gates[1], &p.gate, &p);
            }
            const T kept = activated(sum[0] + gates[0], &p.gate, &p);
            after[0] = (1 - kept) * activated(sum[2 * units] + gates[2], &p.candidate, &p) + kept * before[unit];
        }
    }
}

#endif
