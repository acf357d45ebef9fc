// Attention for a few queries, which alone would leave a card idle. A group takes one query through one part of the
// keys, an item for each. It gives the weighted values, then its largest score, and then the sum of its weights.

STRUCT(PartsParameters) {
    Scoring scoring;
    MatrixSteps query;
    MatrixSteps key;
    MatrixSteps value;
    INDEX(parts);
};

#ifdef KERNEL

#define BUFFERS(INPUT, OUTPUT) \
    INPUT(query) INPUT(key) INPUT(value) INPUT(mask) INPUT(visible) INPUT(lengths) OUTPUT(found)
KERNEL(attend_parts, PartsParameters) {
    const Index row = GROUP_ID / p.parts % p.scoring.queries;
    const Index first = GROUP_ID % p.parts * LOCAL_SIZE;
    Index at[7];
    LOCATE(p.scoring.matrices, GROUP_ID / p.parts / p.scoring.queries, 7, at)
    MASKS_AT(masks, at)
    const Index count = lesser(keys_seen(p.scoring, masks, row) - first, LOCAL_SIZE);

    T score = -POSITIVE_INFINITY;
    if (LOCAL_ID < count) {
        const Pointer left = moved_as(query, at[1] + row * p.query.row, DATA_DTYPE);
        const Pointer right = moved_as(key, at[2] + (first + LOCAL_ID) * p.key.row, DATA_DTYPE);
        T product = 0;
        UNROLL_BY_FOUR for (Index i = 0; i < p.scoring.features; ++i) {
            const T scaled = load_as(left, i * p.query.column, DATA_DTYPE) * scalar(p.scoring.prescale);
            product += scaled * load_as(right, i * p.key.column, DATA_DTYPE);
        }
        score = masked(p.scoring, masks, row, first + LOCAL_ID, product);
    }

    Team team;
    team.size = LOCAL_SIZE;
    team.lane = LOCAL_ID;
    team.spacing = 1;
    const T largest = team_total(team, shared_elements, combine_max, fmax(score, T(-POSITIVE_INFINITY)), 0);
    const T weight = exp(score - (largest == -POSITIVE_INFINITY ? ZERO : largest));
    const T total = team_total(team, shared_elements, combine_add, weight, 0);
    IN_SHARED(shared_elements, LOCAL_ID) = p.scoring.clears_nan != 0 && weight != weight ? ZERO : weight;
    BARRIER;

    const Pointer own = moved(found, GROUP_ID * (p.scoring.value_features + 2));
    for (Index feature = LOCAL_ID; feature < p.scoring.value_features; feature += LOCAL_SIZE) {
        const Index column = at[3] + feature * p.value.column;
        T sum = 0;
        UNROLL_BY_FOUR for (int i = 0; i < count; ++i) {
            sum += IN_SHARED(shared_elements, i) * load_as(value, column + (first + i) * p.value.row, DATA_DTYPE);
        }
        AT(own, feature) = sum;
    }
    if (LOCAL_ID == 0) {
        AT(own, p.scoring.value_features) = largest;
        AT(own, p.scoring.value_features + 1) = total;
    }
}

#endif
