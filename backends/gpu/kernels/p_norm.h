/* p_norm, of (x, out). One variant for each float dtype. */
#define DTYPE_OF(slot) XG_VARIANT
enum { INPUTS = 1, OUTPUTS = 0, SCANS = false, KEPT_INPUTS = 0, HAS_KEYS = true, SAVES_TERMS = true };
enum { OUT = INPUTS };

#include "backends/gpu/kernels/slices/norm.h"

INLINE slice begin_slice(const place *at, uint32_t column, number *reference)
{
    slice s = slice_of(at);
    s.has_fixed_edge = s.kind <= XG_GPU_NORM_1;
    *reference = s.p < 0 ? -INFINITY : 0;
    return s;
}

INLINE number norm_of(const slice *s, number edge, number sum)
{
    if (s->kind == XG_GPU_NORM_2)
        return sqrt(sum) * binade_of(edge);
    if (s->kind <= XG_GPU_NORM_1 || is_nan(sum))
        return sum;
    if (s->kind == XG_GPU_NORM_INFINITY || edge == 0 || isinf(edge))
        return edge;

    /* For a small p the root may be out of range where the norm is not; its own cube root never is. */
    number third = quick_exp2(quick_divide(quick_log2(sum), 3 * s->p));
    return edge * third * third * third;
}

INLINE void finish_slice(const place *at, uint32_t column, slice *s, partial total, number own_weight)
{
    if (at->team.lane == 0)
        store_for_slice(at, OUT, column, norm_of(s, fabs(total.max), total.sum));
}

INLINE void apply(const slice *s, const run *r, uint32_t length, number *results)
{
}

SLICE_KERNEL(p_norm, reduce_slices, XG_LAYOUT == XG_GPU_COLUMNS || IS_DOUBLE ? 512 : 1024)
