/* p_norm. The slots are (x, out). */
#include "backends/gpu/kernels/slices/listed.h"

#define DTYPE_OF(slot) XG_VARIANT
enum { LISTED_CONSTANTS(p_norm), HAS_MAX = true, SAVES_TERMS = true };
enum { OUT = INPUTS };

#include "backends/gpu/kernels/slices/norm.h"

INLINE slice begin_slice(const place *at, uint32_t column, compute_t *max)
{
    slice s = slice_of(at);
    s.has_fixed_scale = s.kind <= XG_GPU_NORM_1;
    *max = s.p < 0 ? -INFINITY : 0;
    return s;
}

/* Returns the norm of a slice whose terms, relative to `scale`, add up to `sum`. */
INLINE compute_t norm_of(const slice *s, compute_t scale, compute_t sum)
{
    if (s->kind == XG_GPU_NORM_2)
        return sqrt(sum) * binade_of(scale);
    if (s->kind <= XG_GPU_NORM_1 || is_nan(sum))
        return sum;
    if (s->kind == XG_GPU_NORM_INFINITY || scale == 0 || isinf(scale))
        return scale;

    /* For a small p, sum^(1 / p) may be out of range even though the norm is not. Its cube root never
     * is. */
    compute_t third = quick_exp2(quick_divide(quick_log2(sum), 3 * s->p));
    return scale * third * third * third;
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
