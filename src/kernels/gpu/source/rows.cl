// How the items of a grid share the rows along one axis. A row is cut into parts, of which there is usually one, and
// each part goes to a team of items in one group.

STRUCT(Rows) {
    StridedIterator starts;  // result, data, and a third layout that some kernels have
    INDEX(result_step);
    INDEX(data_step);
    INDEX(third_step);
    INDEX(row_length);
    INDEX(parts);
    INDEX(part_length);
    INDEX(team_size);  // a power of two
    INDEX(is_across);  // whether neighbouring items take neighbouring rows, because those are neighbours in memory
};

#ifdef KERNEL

STRUCT(Team) {
    Index at[3];  // the start of its row in each layout
    Index row;
    Index part;
    Index begin;
    Index end;
    int size;
    int lane;      // of this item, among its team
    int spacing;   // from its LOCAL_ID to that of the next lane
    bool is_idle;  // beyond the last part. It has no elements, but must still come to each barrier
};

HELPER Team team_among(const Rows rows) {
    Team team;
    team.size = int(rows.team_size);
    const int teams = LOCAL_SIZE / team.size;
    team.spacing = rows.is_across != 0 ? teams : 1;
    team.lane = LOCAL_ID / team.spacing & (team.size - 1);

    const Index task = GROUP_ID * teams + (rows.is_across != 0 ? LOCAL_ID & (teams - 1) : LOCAL_ID / team.size);
    team.part = task / rows.starts.count;
    team.row = task - team.part * rows.starts.count;
    team.is_idle = team.part >= rows.parts;
    team.begin = team.is_idle ? 0 : team.part * rows.part_length;
    team.end = team.is_idle ? 0 : lesser(team.begin + rows.part_length, rows.row_length);
    return team;
}

// Declares this item's team.
#define JOIN_TEAM(team, rows)     \
    Team team = team_among(rows); \
    LOCATE(rows.starts, team.row, 3, team.at)

HELPER bool leads(const Team team) { return team.lane == 0 && !team.is_idle; }

#define FOR_OWN_ELEMENTS(i, team) UNROLL_BY_FOUR for (Index i = team.begin + team.lane; i < team.end; i += team.size)

// For what an earlier launch found out about each part of the team's row.
#define FOR_OWN_PARTS(i, team, parts) for (Index i = team.lane; i < (parts); i += team.size)

#endif
