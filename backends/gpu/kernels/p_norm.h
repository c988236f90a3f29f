/* p_norm. The slots are (x, out). */
#include "backends/gpu/kernels/slices/listed.h"

#define DTYPE_OF(slot) XG_VARIANT
enum { LISTED_CONSTANTS(p_norm), HAS_MAX = true, SAVES_TERMS = true };
enum { OUT = INPUTS };

#include "backends/gpu/kernels/slices/tile.h"
#include "backends/gpu/kernels/common/norm.h"
#include "backends/gpu/kernels/slices/reduce.h"

INLINE slice begin_slice(const place *at, uint32_t column, compute_t *max)
{
    return begin_norm(at, max);
}

INLINE void finish_slice(const place *at, uint32_t column, slice *s, partial total, compute_t own_weight)
{
    if (at->team.lane == 0)
        store_for_slice(at, OUT, column, norm_of(s, fabs(total.max), total.sum));
}

/* The op has no tiled output, so the engine never calls this. */
INLINE void apply(const slice *s, const run *r, uint32_t length, compute_t *results)
{
}

SLICE_KERNEL(p_norm, reduce_slices, XG_LAYOUT == XG_GPU_COLUMNS || IS_DOUBLE ? 512 : 1024)
