/* masked_softmax. The slots are (x, out, mask?, row), where the last has only offsets. A hidden entry is
 * trimmed off, or becomes -inf and so has the term 0. */
#include "backends/gpu/kernels/slices/listed.h"

#define DTYPE_OF(slot) ((slot) < INPUTS ? DATA_DTYPE : (slot) == INPUTS ? XG_VARIANT : XG_GPU_BOOL)
#define MASKS true
#define TRIMS true
enum { LISTED_CONSTANTS(masked_softmax), SAVES_TERMS = true };
enum { X, OUT, ROW = 3 };

#include "backends/gpu/kernels/slices/exp_sum.h"
#include "backends/gpu/kernels/slices/element.h"

/* A slice with a visible NaN or +inf has the sum NaN. One that is wholly hidden has the sum 0, and the tiny
 * number keeps its normalizer finite. Any other sum is about 1 or more, which that number does not change.
 */
INLINE void finish_slice(const place *at, uint32_t column, slice *s, partial total, compute_t own_weight)
{
    s->normalizer = quick_divide(own_weight, total.sum + 0x1p-100f);
}

INLINE void apply(const slice *s, const run *r, uint32_t length, compute_t *results)
{
    FOR_EACH_ITEM(j, length)
        results[j] = r->of[X][j] * s->normalizer;
}

/* Stores the result at `distance` of the thread's slice `c`, from x and the mask alone. */
INLINE void apply_to_element(const place *at, const tile *t, uint32_t c, const slice *s, int distance)
{
    compute_t x = load_held(at, t, X, c, distance);
    bool is_hidden =
        x == -INFINITY || (has_mask(at) && column_start(at, t, MASK, c)[distance * stride_of(at, MASK)]);
    store_held(at, t, OUT, c, distance, is_hidden ? 0 : term_of(s, x) * s->normalizer);
}

/* Makes the second pass slowly, for a thread with a NaN slice. Its hidden entries must still be 0, and the
 * saved terms cannot tell those from entries that have underflowed. */
INLINE void apply_by_element(const place *at, tile *t, const column *columns)
{
    ROLLED
    for (uint32_t index = 0; index < at->tiles; index++) {
        load_tile(at, t, index, 0, true);
        ROLLED
        for (uint32_t i = 0; i < RUN_BOUND(t) * RUN; i++) {
            uint32_t k = i / RUN, j = i % RUN;
            FOR_EACH_COLUMN(c, at)
                if (c < at->breadth && j < length_of(k) && has_run(t, k) && has_item(at, t, k, j))
                    apply_to_element(at, t, c, &columns[c].state, item_distance(at, t, k, j));
        }
    }
}

INLINE void normalize_visible(place *at)
{
    tile t;
    column columns[BREADTH];
    trim_future(at, ROW);
    reduce_columns(at, &t, columns);
    bool has_nan = false;
    FOR_EACH_COLUMN(c, at)
        has_nan |= is_nan(columns[c].state.normalizer);
    if (has_nan)
        apply_by_element(at, &t, columns);
    else
        apply_columns(at, &t, columns);
}

SLICE_KERNEL(masked_softmax, normalize_visible,
             XG_LAYOUT == XG_GPU_COLUMNS || IS_DOUBLE ? 512 : XG_GPU_HEAVY_GROUPS * GROUP_SIZE)
