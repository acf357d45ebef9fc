// One step of a recurrent layer, with an item for each unit of each row. All operands are contiguous. A GRU that resets
// its state before the product takes two launches: the first leaves that state in `resets`.

CONSTANT(cell_simple, 0);
CONSTANT(cell_gru, 1);
CONSTANT(cell_gru_late_reset, 2);
CONSTANT(cell_lstm, 3);
CONSTANT(cell_gru_resets, 4);

STRUCT(RecurrentParameters) {
    INDEX(cell);
    INDEX(layers);
    INDEX(steps);
    INDEX(batch);
    INDEX(units);
    INDEX(width);        // of the sums
    INDEX(state_width);
    INDEX(step);
    INDEX(is_coupled);
    Word clip;
    Activation gate;
    Activation candidate;
    Activation last;  // of an LSTM's cell
};

#ifdef KERNEL

HELPER T recalled(Pointer hidden, Pointer column, const RecurrentParameters p) {
    T sum = 0;
    for (Index k = 0; k < p.units; ++k) sum += AT(hidden, k) * AT(column, k * p.width);
    return sum;
}

HELPER T activated(T x, const Activation chosen, const RecurrentParameters p) {
    return activate(CLAMP(x, 0, -scalar(p.clip), scalar(p.clip)), chosen);
}

#define BUFFERS(INPUT, OUTPUT) INPUT(sums) INPUT(weights) INPUT(first) INPUT(extra) OUTPUT(states) OUTPUT(resets)
KERNEL(recurrent, RecurrentParameters) {
    const Index units = p.units;
    const Index batch = p.batch;
    const Index state_width = p.state_width;
    FOR_EACH(number, p.layers * p.batch * p.units) {
        const Index unit = number % units;
        const Index layer = number / units / batch;
        const Index row = (layer * p.steps + p.step) * batch + number / units % batch;
        const Pointer sum = moved(sums, row * p.width + unit);
        const Pointer column = moved(weights, layer * units * p.width + unit);
        const Pointer after = moved(states, row * state_width + unit);
        Pointer before = moved(first, number / units * state_width);
        if (p.step > 0) before = moved(states, (row - batch) * state_width);

        // A GRU's first launch needs only the second gate, and its second the first.
        T gates[4] = {0, 0, 0, 0};
        UNROLL for (int gate = 0; gate < 4; ++gate) {
            const bool is_needed = p.cell == cell_gru_resets ? gate == 1
                                   : p.cell == cell_gru      ? gate == 0
                                                             : gate * units < p.width;
            if (is_needed) gates[gate] = recalled(before, moved(column, gate * units), p);
        }

        if (p.cell == cell_simple) {
            AT(after, 0) = activated(AT(sum, 0) + gates[0], p.candidate, p);
        } else if (p.cell == cell_gru_resets) {
            AT(resets, number) = activated(AT(sum, units) + gates[1], p.gate, p) * AT(before, unit);
        } else if (p.cell == cell_lstm) {
            const bool peeps = extra != NO_POINTER;
            const Index peephole = 3 * layer * units + unit;
            const T old = AT(before, units + unit);
            if (peeps) gates[0] += AT(extra, peephole) * old;
            if (peeps) gates[2] += AT(extra, peephole + 2 * units) * old;
            const T taken = activated(AT(sum, 0) + gates[0], p.gate, p);
            const T kept = p.is_coupled != 0 ? 1 - taken : activated(AT(sum, 2 * units) + gates[2], p.gate, p);
            const T cell = kept * old + taken * activated(AT(sum, 3 * units) + gates[3], p.candidate, p);
            if (peeps) gates[1] += AT(extra, peephole + units) * cell;
            AT(after, units) = cell;
            AT(after, 0) = activated(AT(sum, units) + gates[1], p.gate, p) * activate(cell, p.last);
        } else {
            if (p.cell == cell_gru) {
                gates[2] = recalled(moved(resets, number - unit), moved(column, 2 * units), p);
            } else {
                if (extra != NO_POINTER) gates[2] += AT(extra, layer * units + unit);
                gates[2] *= activated(AT(sum, units) + gates[1], p.gate, p);
            }
            const T kept = activated(AT(sum, 0) + gates[0], p.gate, p);
            AT(after, 0) = (1 - kept) * activated(AT(sum, 2 * units) + gates[2], p.candidate, p) +
                           kept * AT(before, unit);
        }
    }
}

#endif
