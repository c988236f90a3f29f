/* Scanning a slice's pairs, whose terms are weighed exponentially. */
#include "backends/gpu/kernels/common/pair.h"

#define EXPONENTIAL weighing_of(XG_GPU_WEIGH_EXPONENTIAL)

INLINE run scan_run(tile t, uint32_t index)
{
    return directed_run(t, index, has(t.arguments, XG_GPU_REVERSE));
}

/* Makes each pair the total of its slice's pairs up to itself, by Sklansky's tree, which works in place. */
INLINE void scan_pairs(tile t, LOCAL pair *pairs)
{
    BARRIER();
    ROLLED
    for (uint32_t apart = 1; apart < t.lanes; apart *= 2) {
        FOR_EACH(n, t.runs / 2) {
            uint32_t middle = (n & (0 - apart)) * 2 + apart, i = middle + (n & (apart - 1));
            pairs[i] = join(EXPONENTIAL, pairs[middle - 1], pairs[i]);
        }
        BARRIER();
    }
}

INLINE void save_scanned(tile t, uint32_t stage, LOCAL const pair *pairs, GLOBAL char *summaries)
{
    FOR_EACH(slice, t.arguments->stage == stage ? t.slices : 0)
        save_summary(t, summaries, slice, pairs[(slice + 1) * t.lanes - 1]);
}

/* The total of all that comes before a pair. If the slice has several parts, `carries` are their
 * summaries after an exclusive scan. */
INLINE pair prefix_of(tile t, uint32_t index, LOCAL const pair *pairs, GLOBAL const char *carries)
{
    pair before = no_terms(EXPONENTIAL);
    if (index & (t.lanes - 1))
        before = pairs[index - 1];
    if (t.arguments->stage == XG_GPU_WHOLE)
        return before;
    uint64_t slice = t.first_slice + (index >> t.arguments->lane_shift);
    return join(EXPONENTIAL, ((GLOBAL const pair *)carries)[slice * t.arguments->parts + t.area.part],
                before);
}
