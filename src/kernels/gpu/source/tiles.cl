// What matmuls, convolutions and attention are made of. A group of SIDE by SIDE items makes a square tile of a
// product, and each item keeps EACH by EACH sums in registers. The operands pass through shared memory in panels of
// `panel_depth` steps along the depth.
//
// Where there are too few tiles to fill the device, a group has several such TEAMS, which take the steps in turn.

// 32 bytes of f32, which is one memory transaction if an operand is contiguous along the depth.
CONSTANT(panel_depth, 8);
// Moves each step of a panel on by four banks, and keeps runs of four slots aligned.
CONSTANT(panel_padding, 4);

#ifdef KERNEL

#define TILE (SIDE * EACH)
#define PITCH (TILE + panel_padding)
#define PANEL (TEAMS * panel_depth * PITCH)
#define TEAM_ITEMS (SIDE * SIDE)
#define LOADS (panel_depth * TILE / TEAM_ITEMS)  // of each item, for one panel
#define SUMS (EACH * EACH)

#define TEAM (TEAMS > 1 ? int(u32(LOCAL_ID) / TEAM_ITEMS) : 0)
#define ITEM u32(LOCAL_ID - TEAM * TEAM_ITEMS)
#define ITEM_ROW int(ITEM / SIDE)
#define ITEM_COLUMN int(ITEM % SIDE)

// An item's lines are SIDE apart, so that neighbouring items write neighbouring results. In a panel, four of them lie
// side by side, so that one instruction reads them.
HELPER int slot_of(int item, int number) { return number / 4 * (4 * SIDE) + 4 * item + number % 4; }
HELPER int line_in(u32 slot) { return int(slot / (4 * SIDE) * (4 * SIDE) + slot % 4 * SIDE + slot % (4 * SIDE) / 4); }

// The elements of each panel that one item moves. Either way, 32 items touch whole transactions and 32 banks.
STRUCT(Share) {
    int depth;
    int depth_gap;
    int slot;
    int slot_gap;
};

HELPER Share share_of_item(bool is_along_depth) {
    const u32 item = ITEM;
    Share share;
    share.depth = TEAM * panel_depth + int(is_along_depth ? item % panel_depth : item / TILE);
    share.slot = int(is_along_depth ? item / panel_depth : item % TILE);
    share.depth_gap = is_along_depth ? 0 : TEAM_ITEMS / TILE;
    share.slot_gap = is_along_depth ? TEAM_ITEMS / panel_depth : 0;
    return share;
}

// A tile's lines of a matrix with any strides.
STRUCT(Strip) {
    Pointer data;
    Share share;
    Index depth_step;
    Index at[LOADS];
};

// Lines beyond the last repeat it, and their sums are never used.
HELPER Strip strip_of(Pointer data, Index first, Index lines, const StripSteps steps) {
    Strip strip;
    strip.data = data;
    strip.share = share_of_item(steps.is_along_depth != 0);
    strip.depth_step = steps.depth;
    UNROLL for (int i = 0; i < LOADS; ++i) {
        const Index line = first + line_in(u32(strip.share.slot + i * strip.share.slot_gap));
        strip.at[i] = lesser(line, lines - 1) * steps.line;
    }
    return strip;
}

// Starts to load the panel that begins at `from`, with zeros from `end` on.
HELPER void fetch(const Strip strip, Index from, Index end, INOUT T values[LOADS]) {
    UNROLL for (int i = 0; i < LOADS; ++i) {
        const Index depth = from + strip.share.depth + i * strip.share.depth_gap;
        values[i] = depth < end ? load_as(strip.data, strip.at[i] + depth * strip.depth_step, DATA_DTYPE) : ZERO;
    }
}

HELPER void stash(const Share share, const T values[LOADS], Shared panel) {
    UNROLL for (int i = 0; i < LOADS; ++i) {
        IN_SHARED(panel, (share.depth + i * share.depth_gap) * PITCH + share.slot + i * share.slot_gap) = values[i];
    }
}

HELPER void clear(INOUT T sums[SUMS]) { UNROLL for (int i = 0; i < SUMS; ++i) sums[i] = ZERO; }

HELPER void accumulate(Shared left, Shared right, INOUT T sums[SUMS]) {
    // With constant offsets from these, compilers see that four reads are neighbours.
    left += TEAM * panel_depth * PITCH + slot_of(ITEM_ROW, 0);
    right += TEAM * panel_depth * PITCH + slot_of(ITEM_COLUMN, 0);
    UNROLL for (int depth = 0; depth < panel_depth; ++depth) {
        T rows[EACH];
        T columns[EACH];
        UNROLL for (int i = 0; i < EACH; ++i) {
            rows[i] = IN_SHARED(left, depth * PITCH + slot_of(0, i));
            columns[i] = IN_SHARED(right, depth * PITCH + slot_of(0, i));
        }
        UNROLL for (int i = 0; i < SUMS; ++i) sums[i] = multiply_add(rows[i / EACH], columns[i % EACH], sums[i]);
    }
}

// Gives the first team the sums of all.
HELPER void join_teams(Shared exchange, INOUT T sums[SUMS]) {
#if TEAMS > 1
    BARRIER;
    UNROLL for (int i = 0; i < SUMS; ++i) IN_SHARED(exchange, i * GROUP + LOCAL_ID) = sums[i];
    BARRIER;
    for (int team = 1; team < TEAMS && TEAM == 0; ++team) {
        UNROLL for (int i = 0; i < SUMS; ++i)
            sums[i] = add(sums[i], IN_SHARED(exchange, i * GROUP + team * TEAM_ITEMS + LOCAL_ID));
    }
#endif
}

// Adds the product of two strips from `from` to `end` along the depth. The next panels are on their way while these
// are multiplied, and with two of each in `panels`, one barrier a step is enough.
//
// A loop with a barrier makes at least one round, here of zeros: PoCL compiles all that follows a loop that may be
// skipped twice over.
#define MULTIPLY(fetch_left, left, scale, fetch_right, right, from, end, panels, sums)           \
    {                                                                                            \
        T next_left[LOADS];                                                                      \
        T next_right[LOADS];                                                                     \
        fetch_left(left, from, end, next_left);                                                  \
        fetch_right(right, from, end, next_right);                                               \
        int pair = 0;                                                                            \
        Index done = from;                                                                       \
        do {                                                                                     \
            UNROLL for (int i = 0; i < LOADS; ++i) next_left[i] = multiply(next_left[i], scale); \
            stash(left.share, next_left, panels + pair);                                         \
            stash(right.share, next_right, panels + pair + PANEL);                               \
            BARRIER;                                                                             \
            done += TEAMS * panel_depth;                                                         \
            fetch_left(left, done, end, next_left);                                              \
            fetch_right(right, done, end, next_right);                                           \
            accumulate(panels + pair, panels + pair + PANEL, sums);                              \
            pair = 2 * PANEL - pair;                                                             \
        } while (done < end);                                                                    \
        join_teams(panels, sums);                                                                \
    }

#endif
