/* A second reduction beside exp_sum.h's, for cross_entropy's smoothing. It finds a slice's gap, which is
 * the mean of max - x. No term is negative by much, so no digits cancel however large x is. Constant 2 is
 * the share of one element, 1 / length. */

/* The part of the gap that a lane's elements make up, below the lane's own maximum. */
typedef struct gaps {
    compute_t sum, compensation; /* of (max - x) / length */
    uint32_t count;              /* the number of those elements */
} gaps;

/* Returns what the gap of a `share` of the slice grows by, when its maximum rises `from` one `to` another.
 */
INLINE compute_t gap_growth(compute_t share, compute_t from, compute_t to)
{
    return share > 0 ? share * (to - from) : 0;
}

/* Does what add_terms does, and also adds the elements to `g`, which was below `earlier_max` so far. One
 * loop does both, since they share each x - max. */
INLINE void add_terms_and_gaps(const place *at, const tile *t, column *own, gaps *g, compute_t earlier_max)
{
    compute_t share = constant_of(at, 2), max = own->total.max;
    compute_t sum = EMPTY_SUM, gap = gap_growth((compute_t)g->count * share, earlier_max, max);
    FOR_EACH_RUN(k, t) {
        if (k > 0 && k % PLAIN_RUNS == 0) {
            add_sum(&own->total, sum);
            g->sum = add_compensated(g->sum, gap, &g->compensation);
            sum = gap = EMPTY_SUM;
        }
        compute_t shifted = EMPTY_SUM;
        FOR_EACH_ITEM(j, length_of(k)) {
            if (ENDS || has_item(at, t, k, j)) {
                shifted = multiply_add(own->saved[k].of[0][j] - max, share, shifted);
                g->count++;
            }
        }
        gap -= shifted;
        sum += run_sum(&own->state, &own->saved[k], length_of(k));
    }
    add_sum(&own->total, sum);
    g->sum = add_compensated(g->sum, gap, &g->compensation);
}

/* Returns the gap of slice `c` below `max`, which is the maximum that reduce_team found. A launch that does
 * not apply stores its segment's share and gap instead, in a second array of partials. */
INLINE compute_t reduce_gaps(const place *at, uint32_t c, const column *own, gaps g, compute_t max)
{
    uint32_t segments = at->arguments->segments;
    GLOBAL partial *totals = partials_of(at, 0, c, segments);
    GLOBAL partial *parts = totals + at->arguments->slices * segments;
    compute_t share = (compute_t)g.count * constant_of(at, 2),
              gap = g.sum + gap_growth(share, own->total.max, max);
    ROLLED
    for (uint32_t i = at->team.lane; combines(at) && i < segments; i += at->team.lanes)
        gap = add_compensated(gap, parts[i].sum + gap_growth(parts[i].max, totals[i].max, max),
                              &g.compensation);
    gap = team_reduce(at->team, XG_GPU_ADD, gap);
    if (!IS_SHORT && (!applies(at) || !SKIPS_BARRIERS))
        share = team_reduce(at->team, XG_GPU_ADD, share);
    if (!applies(at))
        store_partial(at, parts + at->segment, c, partial_of(share, gap));
    return gap;
}
