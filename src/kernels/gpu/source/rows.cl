// How the items of a grid share the rows along one axis. A row is cut into parts, of which there is usually one, and
// each part goes to a team of items in one group.

typedef struct {
    StridedIterator starts;  // result, data, and a third layout that some kernels have
    i64 result_step;
    i64 data_step;
    i64 third_step;
    i64 length;
    i64 parts;
    i64 part_length;
    i64 team_size;  // a power of two
    i64 is_across;  // whether neighbouring items take neighbouring rows, because those are neighbours in memory
} Rows;

#ifdef KERNEL

typedef struct {
    Index at[3];  // the start of its row in each layout
    Index row;
    Index part;
    Index begin;
    Index end;
    int size;
    int lane;      // of this item, among its team
    int spacing;   // from its LOCAL_ID to that of the next lane
    bool is_idle;  // beyond the last part. It has no elements, but must still come to each barrier
} Team;

HELPER void join_team(Team* team, const Rows* rows) {
    team->size = (int)rows->team_size;
    const int teams = LOCAL_SIZE / team->size;
    team->spacing = rows->is_across ? teams : 1;
    team->lane = LOCAL_ID / team->spacing & (team->size - 1);

    const Index task = GROUP_ID * teams + (rows->is_across ? LOCAL_ID & (teams - 1) : LOCAL_ID / team->size);
    team->part = task / (Index)rows->starts.count;
    team->row = task - team->part * (Index)rows->starts.count;
    team->is_idle = team->part >= (Index)rows->parts;
    team->begin = team->is_idle ? 0 : team->part * (Index)rows->part_length;
    team->end = team->is_idle ? 0 : lesser(team->begin + (Index)rows->part_length, (Index)rows->length);
    locate(&rows->starts, team->row, 3, team->at);
}

HELPER bool leads(const Team* team) { return team->lane == 0 && !team->is_idle; }

#define FOR_OWN_ELEMENTS(i, team) \
    _Pragma("unroll 4") for (Index i = (team).begin + (team).lane; i < (team).end; i += (team).size)

// For what an earlier launch found out about each part of the team's row.
#define FOR_OWN_PARTS(i, team, parts) for (Index i = (team).lane; i < (Index)(parts); i += (team).size)

#endif
