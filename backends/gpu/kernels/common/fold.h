/* Combining all of a slice's pairs into one. */
#include "backends/gpu/kernels/common/pair.h"

INLINE number constant_of(const xg_gpu_arguments *arguments, int i)
{
    return widen(pack_of(arguments->constants[i], 0), IS_DOUBLE ? XG_GPU_FLOAT64 : XG_GPU_FLOAT32);
}

INLINE weighing weighing_in(const xg_gpu_arguments *arguments)
{
    weighing w = {arguments->function, constant_of(arguments, 0)};
    return w;
}

INLINE uint32_t runs_to_summarise(tile t)
{
    return t.arguments->stage == XG_GPU_APPLY ? 0 : t.runs;
}

INLINE uint32_t runs_to_apply(tile t)
{
    return writes_results(t) ? t.runs : 0;
}

/* Leaves each slice's total in its first pair and, in a stage that summarises, in `summaries`. */
INLINE void fold(tile t, weighing w, LOCAL pair *pairs, GLOBAL char *summaries)
{
    BARRIER();
    ROLLED
    for (uint32_t shift = t.arguments->stage == XG_GPU_APPLY ? 0 : t.arguments->lane_shift; shift;
         shift--) {
        uint32_t apart = 1u << (shift - 1);
        FOR_EACH(n, t.slices * apart) {
            uint32_t i = (n >> (shift - 1)) * t.lanes + (n & (apart - 1));
            pairs[i] = join(w, pairs[i], pairs[i + apart]);
        }
        BARRIER();
    }
    FOR_EACH(slice, writes_results(t) ? 0 : t.slices)
        save_summary(t, summaries, slice, pairs[slice * t.lanes]);
}

/* To apply, `totals` has a pair for each slice. */
INLINE pair total_of(tile t, uint32_t slice, LOCAL const pair *pairs, GLOBAL const char *totals)
{
    if (t.arguments->stage == XG_GPU_APPLY)
        return ((GLOBAL const pair *)totals)[t.first_slice + slice];
    return pairs[slice * t.lanes];
}
