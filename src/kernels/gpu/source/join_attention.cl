// Joins what attend_parts found, with an item for each element of the result.

STRUCT(JoinParameters) {
    Scoring scoring;
    INDEX(parts);
};

#ifdef KERNEL

#define BUFFERS(INPUT, OUTPUT) INPUT(found) OUTPUT(result)
KERNEL(join_attention, JoinParameters) {
    const Index width = p.scoring.value_features;
    FOR_EACH(number, p.scoring.matrices.count * p.scoring.queries * width) {
        const Index row = number / width;
        const Index feature = number % width;
        const Pointer parts = moved(found, row * p.parts * (width + 2));
        T largest = -POSITIVE_INFINITY;
        for (Index part = 0; part < p.parts; ++part) largest = fmax(largest, AT(parts, part * (width + 2) + width));
        T sum = 0;
        T total = 0;
        for (Index part = 0; part < p.parts; ++part) {
            const Pointer one = moved(parts, part * (width + 2));
            const T factor = AT(one, width) == largest ? ONE : exp(AT(one, width) - largest);
            sum += factor * AT(one, feature);
            total += factor * AT(one, width + 1);
        }
        Index at[7];
        LOCATE(p.scoring.matrices, row / p.scoring.queries, 7, at)
        const Index to = at[0] + row % p.scoring.queries * p.scoring.result.row + feature * p.scoring.result.column;
        store_as(result, to, RESULT_DTYPE, averaged(p.scoring, sum, total));
    }
}

#endif
