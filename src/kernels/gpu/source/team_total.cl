// Combines one value from each item of a team, and gives all of them the result. The whole group must call it.
HELPER T team_total(const Team team, Shared values, int how, T value, int dtype) {
    IN_SHARED(values, LOCAL_ID) = value;
    BARRIER;
    for (int gap = team.size / 2; gap > 0; gap /= 2) {
        if (team.lane < gap) {
            const T other = IN_SHARED(values, LOCAL_ID + gap * team.spacing);
            IN_SHARED(values, LOCAL_ID) = combine(how, other, IN_SHARED(values, LOCAL_ID), dtype);
        }
        BARRIER;
    }
    const T total = IN_SHARED(values, LOCAL_ID - team.lane * team.spacing);
    BARRIER;
    return total;
}
