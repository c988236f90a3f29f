/* Reductions and scans over a team. A team is a power of two of a group's threads, down to one, and those
 * threads are its lanes. They exchange values as in a butterfly, so all the lanes get the same bits:
 *
 *     lane      0   1   2   3
 *     step 1    0<->1   2<->3
 *     step 2    0<----->2   and   1<----->3
 *
 * The including file defines the type team_value, and combine(function, a, b) for those of XG_GPU_ADD and
 * XG_GPU_MAXIMUM that it uses. Every thread of the group must make the same calls, with teams of one
 * size. */

typedef struct team {
    uint32_t lanes, lane;
    uint32_t spacing;        /* from one lane's thread to the next one's */
    bool adjacent;           /* whether the spacing is known at compile time to be 1 */
    LOCAL team_value *cells; /* scratch, with a cell for each thread of the group */
} team;

typedef struct scanned {
    team_value before; /* the sum over the earlier lanes */
    team_value total;
} scanned;

/* Without shuffles, threads pass even those barriers that they could skip. Some OpenCL compilers copy all
 * the code after each barrier that may be skipped, and then take many minutes. */
#define SKIPS_BARRIERS (WARP_SIZE > 1 || GROUP_SIZE == 1)

/* Returns whether the team must go through its exchanges, and the barriers in them. */
INLINE bool needs_exchange(team t)
{
    return t.lanes > 1 || !SKIPS_BARRIERS;
}

/* Loops over the steps of the butterfly. In each, lanes whose numbers differ in the bit `apart` exchange
 * values. */
#define FOR_EACH_STEP(apart, t)                                                                            \
    ROLLED                                                                                                 \
    for (uint32_t apart = 1, continues_ = needs_exchange(t); continues_;                                   \
         apart *= 2, continues_ = apart < (t).lanes)

/* Returns the thread's team, where each team is `lanes` neighbouring threads. */
INLINE team adjacent_team(uint32_t lanes, LOCAL team_value *cells)
{
    team t = {lanes, THREAD & (lanes - 1), 1, true, cells};
    return t;
}

/* Returns the `value` of the lane whose number differs from this one's in the bit `apart`. A team of one
 * gets its own value. */
INLINE team_value exchange(team t, team_value value, uint32_t apart)
{
    uint32_t distance = (apart & (t.lanes - 1)) * t.spacing;
#if WARP_SIZE > 1
    if (distance < WARP_SIZE)
        return shuffle_xor(value, distance);
#endif
    t.cells[THREAD] = value;
    BARRIER();
    value = t.cells[THREAD ^ distance];
    BARRIER();
    return value;
}

/* Combines the total `other` of another set of lanes into `s`. `is_earlier` is whether those lanes come
 * before this one. */
INLINE scanned scan_step(int function, scanned s, team_value other, bool is_earlier)
{
    if (is_earlier)
        s.before += other;
    s.total = combine(function, s.total, other);
    return s;
}

#if WARP_SIZE > 1
/* Scans `lanes` neighbouring threads, or the whole warp if that is fewer. `order` is the lane's number,
 * with its bits inverted for a backward scan. */
INLINE scanned scan_warp(int function, team_value value, uint32_t lanes, uint32_t order)
{
    scanned s = {0, value};
    UNROLLED
    for (uint32_t apart = 1; apart < WARP_SIZE; apart *= 2) {
        if (apart >= lanes)
            break;
        s = scan_step(function, s, shuffle_xor(s.total, apart), (order & apart) != 0);
    }
    return s;
}

/* Completes the scan of a team of several warps, given the scan `s` within this warp. Each warp scans all
 * the warps' totals for itself, with its own total in its first lane. */
INLINE scanned scan_warps(team t, int function, scanned s, uint32_t order, bool wants_before)
{
    uint32_t warps = t.lanes / WARP_SIZE, other = THREAD & (warps - 1);
    if (THREAD % WARP_SIZE == 0)
        t.cells[THREAD / WARP_SIZE] = s.total;
    BARRIER();
    team_value value = t.cells[THREAD / WARP_SIZE ^ other];
    BARRIER();
    scanned across = scan_warp(function, value, warps, order / WARP_SIZE ^ other);
    if (wants_before)
        s.before += shuffle_xor(across.before, THREAD % WARP_SIZE);
    s.total = across.total;
    return s;
}
#endif

/* Returns the team's total under `function`. With `wants_before`, it also returns the sum over the lanes
 * that come earlier by `order`. */
INLINE scanned butterfly(team t, int function, team_value value, uint32_t order, bool wants_before)
{
#if WARP_SIZE > 1
    if (t.adjacent) {
        scanned in_warp = scan_warp(function, value, t.lanes, order);
        return t.lanes <= WARP_SIZE ? in_warp : scan_warps(t, function, in_warp, order, wants_before);
    }
#endif
    scanned s = {0, value};
    FOR_EACH_STEP(apart, t)
        s = scan_step(function, s, exchange(t, s.total, apart), (order & apart) != 0);
    scanned alone = {0, value};
    return t.lanes > 1 ? s : alone;
}

INLINE team_value team_reduce(team t, int function, team_value value)
{
    return butterfly(t, function, value, 0, false).total;
}

/* Returns the prefix sums of `value`, from the first lane on, or from the last lane on if `backward`. */
INLINE scanned team_scan(team t, team_value value, bool backward)
{
    return butterfly(t, XG_GPU_ADD, value, backward ? ~t.lane : t.lane, true);
}

INLINE bool any_in_team(team t, bool condition)
{
    return team_reduce(t, XG_GPU_ADD, condition ? 1 : 0) != 0;
}

INLINE bool any_in_group(team t, bool condition)
{
#if WARP_SIZE > 1
    return ANY_IN_GROUP(condition);
#else
    return any_in_team(adjacent_team(THREADS, t.cells), condition);
#endif
}
