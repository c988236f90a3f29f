/* The reduction of a slice to a plain sum, which needs no maximum. The family adds run_sum and apply.
 * Inputs are padded with zeros, for which the term must be 0. */
enum { HAS_MAX = false };

#include "backends/gpu/kernels/slices/tile.h"

typedef struct slice {
    compute_t sum;

    /* Only masked_softmax's gradient uses these. */
    bool is_masked;
    compute_t scale;
} slice;

#include "backends/gpu/kernels/slices/reduce.h"

INLINE compute_t padding_of(const place *at, int slot)
{
    return 0;
}

INLINE compute_t weight(const place *at, compute_t from, compute_t to)
{
    return 1;
}

INLINE slice begin_slice(const place *at, uint32_t column, compute_t *max)
{
    slice s = {0, has(at, XG_GPU_MASKED), constant_of(at, 0)};
    *max = 0;
    return s;
}

INLINE compute_t run_max(const slice *s, const run *r, uint32_t length, compute_t max)
{
    return max;
}

INLINE void set_max(slice *s, compute_t max)
{
}

INLINE void finish_slice(const place *at, uint32_t column, slice *s, partial total, compute_t own_weight)
{
    s->sum = total.sum;
}
