// Sorts each part of each row by a bitonic network in shared memory, and gives the first `kept` of it. The length of
// a part is a power of two, and a group takes as many parts as fill its slots.

CONSTANT(sort_slots, 1024);

#ifdef KERNEL

// The row and the part of one of the group's slots, whose row may be beyond the last.
HELPER Division task_of(const Rows rows, int slot) {
    const int span = int(rows.part_length);
    const Index number = GROUP_ID * (sort_slots / span) + slot / span;
    Division task;
    task.quotient = number / rows.parts;
    task.remainder = number - task.quotient * rows.parts;
    return task;
}

#define BUFFERS(INPUT, OUTPUT) INPUT(data) INPUT(candidates) OUTPUT(result)
KERNEL(sort_parts, RankingParameters) {
    const Shared keys = shared_elements;
    const SharedIndices places = shared_indices;  // where in its part each key was, which settles ties
    const int span = int(p.rows.part_length);
    Index at[3];

    for (int slot = LOCAL_ID; slot < sort_slots; slot += LOCAL_SIZE) {
        const int place = slot & (span - 1);
        const Division task = task_of(p.rows, slot);
        const bool exists = task.quotient < p.rows.starts.count;
        LOCATE(p.rows.starts, exists ? task.quotient : 0, 3, at)
        const Index position = exists ? candidate(p, candidates, at, task.remainder * span + place) : -1;
        IN_SHARED(keys, slot) = key_at(p, data, at, position);
        INDEX_IN_SHARED(places, slot) = place;
    }
    BARRIER;

    // Runs of `size` are merged by comparing mirrored slots, and then slots that are ever closer.
    for (int size = 2, gap = 1; size <= span;) {
        for (int pair = LOCAL_ID; pair < sort_slots / 2; pair += LOCAL_SIZE) {
            const int low = 2 * pair - (pair & (gap - 1));
            const int high = 2 * gap == size ? low ^ (size - 1) : low + gap;
            const Word key = IN_SHARED(keys, low);
            const Word rival = IN_SHARED(keys, high);
            const Index place = INDEX_IN_SHARED(places, low);
            if (is_less(key, rival) || (rival == key && INDEX_IN_SHARED(places, high) < place)) {
                IN_SHARED(keys, low) = rival;
                INDEX_IN_SHARED(places, low) = INDEX_IN_SHARED(places, high);
                IN_SHARED(keys, high) = key;
                INDEX_IN_SHARED(places, high) = place;
            }
        }
        BARRIER;
        const bool is_merged = gap == 1;
        gap = is_merged ? size : gap / 2;
        size = is_merged ? 2 * size : size;
    }

    for (int slot = LOCAL_ID; slot < sort_slots; slot += LOCAL_SIZE) {
        const int rank = slot & (span - 1);
        const Division task = task_of(p.rows, slot);
        if (rank >= p.kept || task.quotient >= p.rows.starts.count) continue;
        LOCATE(p.rows.starts, task.quotient, 3, at)
        const Index to = at[0] + (task.remainder * p.kept + rank) * p.rows.result_step;
        WORD_AT(result, to) = word(candidate(p, candidates, at, task.remainder * span + INDEX_IN_SHARED(places, slot)));
    }
}

#endif
