// Sorts each part of each row by a bitonic network in shared memory, and gives the first `kept` of it. The length of
// a part is a power of two, and a group takes as many parts as fill its slots.

enum { sort_slots = 1024 };

#ifdef KERNEL

// Finds the row and part of one of the group's slots. False if it is beyond the last.
HELPER bool find_slot(const Rows* rows, int slot, Index* at, Index* part) {
    const int span = (int)rows->part_length;
    const Index task = GROUP_ID * (sort_slots / span) + slot / span;
    const Index row = task / (Index)rows->parts;
    *part = task - row * (Index)rows->parts;
    locate(&rows->starts, lesser(row, (Index)rows->starts.count - 1), 3, at);
    return row < (Index)rows->starts.count;
}

KERNEL(sort_parts)(INPUT(data), INPUT(candidates), OUTPUT(result), RankingParameters p) {
    SHARED u64 keys[sort_slots];
    SHARED int places[sort_slots];  // where in its part each key was, which settles ties
    const int span = (int)p.rows.part_length;
    Index at[3];
    Index part;

    for (int slot = LOCAL_ID; slot < sort_slots; slot += LOCAL_SIZE) {
        const int place = slot & (span - 1);
        const bool exists = find_slot(&p.rows, slot, at, &part);
        const Index position = exists ? candidate(&p, READ(i64, candidates), at, part * span + place) : -1;
        keys[slot] = key_at(&p, READ(u8, data), at, position);
        places[slot] = place;
    }
    BARRIER;

    // Runs of `size` are merged by comparing mirrored slots, and then slots that are ever closer.
    for (int size = 2, gap = 1; size <= span;) {
        for (int pair = LOCAL_ID; pair < sort_slots / 2; pair += LOCAL_SIZE) {
            const int low = 2 * pair - (pair & (gap - 1));
            const int high = 2 * gap == size ? low ^ (size - 1) : low + gap;
            const u64 key = keys[low];
            const int place = places[low];
            if (keys[high] > key || (keys[high] == key && places[high] < place)) {
                keys[low] = keys[high];
                places[low] = places[high];
                keys[high] = key;
                places[high] = place;
            }
        }
        BARRIER;
        const bool is_merged = gap == 1;
        gap = is_merged ? size : gap / 2;
        size = is_merged ? 2 * size : size;
    }

    for (int slot = LOCAL_ID; slot < sort_slots; slot += LOCAL_SIZE) {
        const int rank = slot & (span - 1);
        if (rank >= (int)p.kept || !find_slot(&p.rows, slot, at, &part)) continue;
        const Index to = at[0] + (part * (Index)p.kept + rank) * (Index)p.rows.result_step;
        WRITE(i64, result)[to] = candidate(&p, READ(i64, candidates), at, part * span + places[slot]);
    }
}

#endif
