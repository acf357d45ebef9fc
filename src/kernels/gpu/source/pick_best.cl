// The position of the best element in each part of each row.

HELPER bool beats(u64 key, Index position, u64 best_key, Index best) {
    return position >= 0 && (best < 0 || key > best_key || (key == best_key && position < best));
}

KERNEL(pick_best)(INPUT(data), INPUT(candidates), OUTPUT(result), RankingParameters p) {
    SHARED u64 keys[MOST_ITEMS];
    SHARED Index positions[MOST_ITEMS];
    Team team;
    join_team(&team, &p.rows);

    u64 best_key = 0;
    Index best = -1;
    FOR_OWN_ELEMENTS(i, team) {
        const Index position = candidate(&p, READ(i64, candidates), team.at, i);
        const u64 key = key_at(&p, READ(u8, data), team.at, position);
        if (beats(key, position, best_key, best)) {
            best_key = key;
            best = position;
        }
    }
    keys[LOCAL_ID] = best_key;
    positions[LOCAL_ID] = best;
    BARRIER;
    for (int gap = team.size / 2; gap > 0; gap /= 2) {
        const int other = LOCAL_ID + gap * team.spacing;
        if (team.lane < gap && beats(keys[other], positions[other], keys[LOCAL_ID], positions[LOCAL_ID])) {
            keys[LOCAL_ID] = keys[other];
            positions[LOCAL_ID] = positions[other];
        }
        BARRIER;
    }
    if (leads(&team)) WRITE(i64, result)[team.at[0] + team.part * (Index)p.rows.result_step] = positions[LOCAL_ID];
}
