/* Reductions and scans over a team: a power of two of a group's threads, down to one.
 *
 * The includer defines the type `summand`, and combine(function, a, b) for those of XG_GPU_ADD and
 * XG_GPU_MAXIMUM that it uses. Every thread of the group makes the same calls, with teams of one size.
 * Lanes meet as in a butterfly, so all the lanes of a team get the same bits. */

typedef struct team {
    uint32_t lanes, lane;
    uint32_t spacing;     /* from one lane's thread to the next one's */
    bool adjacent;        /* whether the spacing is known, when compiling, to be 1 */
    LOCAL summand *cells; /* one for each thread of the group */
} team;

typedef struct scanned {
    summand before; /* the sum over the earlier lanes */
    summand total;
} scanned;

/* Without shuffles, threads go through even those barriers that they could do without. Some OpenCL
 * compilers copy all the code after each barrier that may be skipped, and then take many minutes. */
#define SKIPS_BARRIERS (WARP_SIZE > 1 || GROUP_SIZE == 1)

INLINE bool meets(team t)
{
    return t.lanes > 1 || !SKIPS_BARRIERS;
}

/* The distances between the lanes that meet, step by step. */
#define FOR_EACH_STEP(apart, t)                                                                            \
    ROLLED                                                                                                 \
    for (uint32_t apart = 1, goes_on_ = meets(t); goes_on_; apart *= 2, goes_on_ = apart < (t).lanes)

/* The thread's team, where each is so many neighbouring threads. */
INLINE team adjacent_team(uint32_t lanes, LOCAL summand *cells)
{
    team t = {lanes, THREAD & (lanes - 1), 1, true, cells};
    return t;
}

/* The value of the lane whose number differs from this one's in the bit `apart`. A team of one gets its
 * own. */
INLINE summand exchange(team t, summand value, uint32_t apart)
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

INLINE scanned take_in(int function, scanned s, summand other, bool is_earlier)
{
    if (is_earlier)
        s.before += other;
    s.total = combine(function, s.total, other);
    return s;
}

#if WARP_SIZE > 1
/* Over `lanes` neighbouring threads, or the whole warp if that is fewer. `order` is the thread's number,
 * with its bits inverted for a backward scan. */
INLINE scanned scan_warp(int function, summand value, uint32_t lanes, uint32_t order)
{
    scanned s = {0, value};
    UNROLLED
    for (uint32_t apart = 1; apart < WARP_SIZE; apart *= 2) {
        if (apart >= lanes)
            break;
        s = take_in(function, s, shuffle_xor(s.total, apart), (order & apart) != 0);
    }
    return s;
}

/* Completes the scan of a team of several warps. Each warp scans the warps' totals for itself, with its own
 * in its first lane. */
INLINE scanned scan_warps(team t, int function, scanned s, uint32_t order, bool wants_before)
{
    uint32_t warps = t.lanes / WARP_SIZE, other = THREAD & (warps - 1);
    if (THREAD % WARP_SIZE == 0)
        t.cells[THREAD / WARP_SIZE] = s.total;
    BARRIER();
    summand value = t.cells[THREAD / WARP_SIZE ^ other];
    BARRIER();
    scanned across = scan_warp(function, value, warps, order / WARP_SIZE ^ other);
    if (wants_before)
        s.before += shuffle_xor(across.before, THREAD % WARP_SIZE);
    s.total = across.total;
    return s;
}
#endif

INLINE scanned butterfly(team t, int function, summand value, uint32_t order, bool wants_before)
{
#if WARP_SIZE > 1
    if (t.adjacent) {
        scanned in_warp = scan_warp(function, value, t.lanes, order);
        return t.lanes <= WARP_SIZE ? in_warp : scan_warps(t, function, in_warp, order, wants_before);
    }
#endif
    scanned s = {0, value};
    FOR_EACH_STEP(apart, t)
        s = take_in(function, s, exchange(t, s.total, apart), (order & apart) != 0);
    scanned alone = {0, value};
    return t.lanes > 1 ? s : alone;
}

INLINE summand team_reduce(team t, int function, summand value)
{
    return butterfly(t, function, value, 0, false).total;
}

/* Sums, from the first lane on or from the last one back. */
INLINE scanned team_scan(team t, summand value, bool backward)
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
