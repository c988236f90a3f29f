/* masked_softmax. The slots are (x, out, mask?, row), where the last has only offsets. A hidden entry is
 * trimmed off, or becomes -inf and so has the term 0. */
#include "backends/gpu/kernels/slices/listed.h"

#define DTYPE_OF(slot) ((slot) < INPUTS ? DATA_DTYPE : (slot) == INPUTS ? XG_VARIANT : XG_GPU_BOOL)
#define MASKS true
#define TRIMS true
enum { LISTED_CONSTANTS(masked_softmax), SAVES_TERMS = true };
enum { ROW = 3 };

#include "backends/gpu/kernels/slices/exp_sum.h"

/* The terms of a spoiled slice are its results, and a slice that is wholly hidden has the sum 0. */
INLINE void finish_slice(const place *at, uint32_t column, slice *s, partial total, compute_t own_weight)
{
    s->is_spoiled = is_nan(total.sum);
    s->normalizer = total.sum > 0 ? quick_divide(own_weight, total.sum) : 1;
}

INLINE void apply(const slice *s, const run *r, uint32_t length, compute_t *results)
{
    FOR_EACH_ITEM(j, length)
        results[j] = r->of[0][j] * s->normalizer;
}

/* A saved term of 0 may be a hidden entry's or may have underflowed. Only a spoiled slice must tell those
 * apart, so it loads its last tile again. */
INLINE void normalize_visible(place *at)
{
    tile t;
    column columns[BREADTH];
    trim_future(at, ROW);
    reduce_columns(at, &t, columns);
    bool reloads = false;
    FOR_EACH_COLUMN(c, at)
        reloads |= columns[c].state.is_spoiled;
    apply_columns(at, &t, columns, reloads);
}

SLICE_KERNEL(masked_softmax, normalize_visible, XG_LAYOUT == XG_GPU_COLUMNS || IS_DOUBLE ? 512 : 1024)
