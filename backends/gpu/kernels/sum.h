/* Sums over any axes, for the reduce primitive and for masked_fill's value_grad, whose x_grad is written on
 * the way. There is one variant for each dtype.
 *
 * The nest is a matrix whose slices are its rows or its columns, and a group takes one block of it:
 *
 *                  block 0, segment 0                    block 1, segment 1
 *     row 0      | lane 0 | lane 1 | lane 0 | lane 1 |  | lane 0 | lane 1 | ...
 *     row 1      | lane 2 | lane 3 | lane 2 | lane 3 |  | lane 2 | lane 3 | ...
 *                 <---- step 0 ---> <---- step 1 --->
 *
 * A thread walks along its slice one vector at a time, with a total for each component in the vector. The
 * group then combines its threads' totals as a tree. */
#include "backends/gpu/kernels/common/batch.h"

enum {
    TOTALS = VEC_LENGTH * COMPONENTS,

    /* A run of this many vectors is added up plainly, and its sum then goes into the compensated total. */
    RUN = 32
};

typedef struct totals {
    compute_t of[TOTALS];
} totals;

/* A group's share of the matrix. */
typedef struct block {
    uint64_t row, column; /* the position of its first element */
    uint64_t rows, columns;
    uint64_t first;   /* that element's index in the nest */
    uint64_t segment; /* how many blocks come before it along a slice */
} block;

/* A thread's vectors start at index, index + step and so on, below `end`. Each has at most `max_count`
 * elements. */
typedef struct walk {
    uint64_t index, step, end;
    uint32_t max_count;
} walk;

/* Returns the totals of no elements under `function`. */
INLINE totals identities(uint32_t function)
{
#if IS_FLOAT
    compute_t highest = INFINITY, lowest = -INFINITY;
#else
    compute_t highest = (compute_t)(~(uint64_t)0 >> 1), lowest = (compute_t)~highest;
#endif
    totals t;
    UNROLLED
    for (int j = 0; j < TOTALS; j++)
        t.of[j] = function == XG_GPU_ADD ? 0 : function == XG_GPU_MAXIMUM ? lowest : highest;
    return t;
}

INLINE compute_t combine(uint32_t function, compute_t a, compute_t b)
{
#if XG_VARIANT_KIND == XG_GPU_KIND_BOOL
    return a | b;
#else
    if (function == XG_GPU_ADD)
        return a + b;
    return function == XG_GPU_MAXIMUM ? maximum(a, b) : minimum(a, b);
#endif
}

INLINE compute_t combine_run(uint32_t function, compute_t total, compute_t run, compute_t *compensation)
{
    if (IS_FLOAT && function == XG_GPU_ADD)
        return add_compensated(total, run, compensation);
    return combine(function, total, run);
}

/* Combines the first `count` elements of `p` into `t`. */
INLINE totals accumulate(uint32_t function, totals t, vec16 p, uint32_t count)
{
    UNROLLED
    for (uint32_t j = 0; j < TOTALS; j++)
        if (j / COMPONENTS < count)
            t.of[j] = combine(function, t.of[j], widen(extract(p, j, COMPONENT_WIDTH), XG_VARIANT));
    return t;
}

INLINE block block_of(const xg_gpu_sum_arguments *arguments)
{
    uint64_t group = group_of(&arguments->nest);
    uint64_t down = divide(group, &arguments->by_blocks_across);
    uint64_t across = group - down * arguments->blocks_across;
    block b;
    b.row = down * arguments->block_rows;
    b.column = across * arguments->block_columns;
    b.rows = min_u64(arguments->block_rows, arguments->rows - b.row);
    b.columns = min_u64(arguments->block_columns, arguments->columns - b.column);
    b.first = b.row * arguments->columns + b.column;
    b.segment = arguments->sums_columns ? down : across;
    return b;
}

INLINE walk walk_of(const xg_gpu_sum_arguments *arguments, block b)
{
    uint32_t lanes = 1u << arguments->lane_shift;
    uint32_t row = THREAD >> arguments->lane_shift, column = (THREAD & (lanes - 1)) * VEC_LENGTH;
    uint64_t row_start = b.first + row * arguments->columns;
    walk w = {row_start + column, lanes * VEC_LENGTH, row_start + b.columns, VEC_LENGTH};
    if (arguments->sums_columns) {
        w.step = (GROUP_SIZE >> arguments->lane_shift) * arguments->columns;
        w.end = (b.row + b.rows) * arguments->columns;
        w.max_count = clipped(column, b.columns, VEC_LENGTH);
    }
    if (row >= b.rows || column >= b.columns)
        w.end = 0;
    return w;
}

typedef struct accumulator {
    totals total, compensation, run;
    uint32_t room; /* how many more vectors the run can take */
} accumulator;

INLINE accumulator end_run(uint32_t function, accumulator t)
{
    UNROLLED
    for (int j = 0; j < TOTALS; j++)
        t.total.of[j] = combine_run(function, t.total.of[j], t.run.of[j], &t.compensation.of[j]);
    t.run = identities(function);
    t.room = RUN;
    return t;
}

/* Adds to `run` the elements of `data` whose mask is true. If `unmasked` is present, it gets the other
 * elements, and zeros in place of those. */
INLINE totals accumulate_batch(totals run, uint64_t index, uint64_t step, batch data, batch masks,
                               view unmasked)
{
    const vec16 zero = vec16_of(0, 0);
    UNROLLED
    for (int k = 0; k < BATCH; k++) {
        vec16 ones = widen_mask(masks.of[k], false);
        run = accumulate(XG_GPU_ADD, run, blend(ones, data.of[k], zero), VEC_LENGTH);
        data.of[k] = blend(ones, zero, data.of[k]);
    }
    if (unmasked.data)
        store_batch(unmasked, index, step, data);
    return run;
}

/* Returns whether the whole group walks along one row, from the start of a vector. */
INLINE bool walks_one_row(const xg_gpu_sum_arguments *arguments, block b)
{
    return !arguments->sums_columns && 1u << arguments->lane_shift == GROUP_SIZE &&
           b.first % VEC_LENGTH == 0;
}

/* Returns the thread's totals over the block `b`. The three loops go from the most special layout to the
 * most general. A run has the same vectors whichever loop loads them, so that no sum depends on an
 * address. */
INLINE totals total_of_block(const xg_gpu_sum_arguments *arguments, uint32_t function, block b, view mask,
                             view terms, view unmasked, LOCAL uint32_t *staged)
{
    const vec16 zero = vec16_of(0, 0);
    walk w = walk_of(arguments, b);
    accumulator t = {identities(function), identities(XG_GPU_ADD), identities(function), RUN};
    bool batched = function == XG_GPU_ADD && can_batch(terms, mask, unmasked);
    bool gathers = !can_load_batches(mask, 1);
    if (batched && is(terms, XG_GPU_DENSE) && is(mask, gathers ? XG_GPU_NARROW : XG_GPU_DENSE) &&
        walks_one_row(arguments, b)) {
        ROLLED
        for (uint64_t left = b.columns / GROUP_BATCH; left > 0; left--, w.index += GROUP_BATCH) {
            batch data = load_dense_batch(terms, w.index, STEP, WIDTH);
            batch masks = gathers ? gather_masks(mask, (uint32_t)w.index - THREAD * VEC_LENGTH, staged)
                                  : load_dense_batch(mask, w.index, STEP, 1);
            t.run = accumulate_batch(t.run, w.index, STEP, data, masks, unmasked);
            if ((t.room -= BATCH) == 0)
                t = end_run(function, t);
        }
    }
    batched = batched && !gathers && w.max_count == VEC_LENGTH && (w.index | w.step) % VEC_LENGTH == 0;
    for (; w.index < w.end || t.room < RUN; t = end_run(function, t)) {
        uint64_t end = min_u64(w.end, w.index + t.room * w.step);
        ROLLED
        for (; batched && batch_fits(w.index, w.step, end); w.index += BATCH * w.step) {
            batch data = load_batch(terms, w.index, w.step, WIDTH, zero);
            batch masks = load_batch(mask, w.index, w.step, 1, vec16_of(~(uint64_t)0, ~(uint64_t)0));
            t.run = accumulate_batch(t.run, w.index, w.step, data, masks, unmasked);
        }
        ROLLED
        for (; w.index < end; w.index += w.step) {
            range elements = range_at(w.index, end, w.max_count);
            vec16 p = load_data(terms, elements);
            if (function == XG_GPU_ADD && mask.data) {
                vec16 ones = load_mask(mask, elements);
                if (unmasked.data)
                    store_or_add(unmasked, elements, blend(ones, zero, p), XG_VARIANT);
                p = blend(ones, p, zero);
            }
            t.run = accumulate(function, t.run, p, function == XG_GPU_ADD ? VEC_LENGTH : elements.count);
        }
    }
    return t.total;
}

/* Stores one `component` of element `index` of `out`, or adds to it. A sum of 16-bit floats may be
 * float32. The float32 variant also combines their partials, so its output may be 16-bit. */
INLINE void store_total(view out, uint64_t index, uint32_t component, compute_t total)
{
    const bool mixes = XG_VARIANT_KIND == XG_GPU_KIND_FLOAT && WIDTH <= 4;
    int dtype = mixes ? out.operand->dtype : XG_VARIANT;
    int width = !mixes ? COMPONENT_WIDTH : dtype == XG_GPU_FLOAT32 ? 4 : 2;
    GLOBAL char *address = locate(out, index, width * COMPONENTS) + component * width;
    if (is(out, XG_GPU_ACCUMULATE))
        total = combine(XG_GPU_ADD, total, widen(load_bytes(address, width), dtype));
    store_bytes(address, narrow(total, dtype), width);
}

/* Combines the threads' totals, and leaves them in shared[j][thread] for the first thread of each column or
 * row. All the elements of a row's vector belong to one slice, so a row keeps only the first COMPONENTS
 * totals. */
INLINE void combine_threads(uint32_t function, uint32_t lanes, bool columns, totals total,
                            LOCAL compute_t (*shared)[GROUP_SIZE])
{
    UNROLLED
    for (int j = TOTALS - 1; j >= 0; j--) {
        shared[j][THREAD] = total.of[j];
        if (j >= COMPONENTS && !columns)
            total.of[j % COMPONENTS] = combine(function, total.of[j % COMPONENTS], total.of[j]);
    }
    BARRIER();

    uint32_t rank = columns ? THREAD : THREAD & (lanes - 1), nearest = columns ? lanes : 1;
    ROLLED
    for (uint32_t apart = (columns ? GROUP_SIZE : lanes) / 2; apart >= nearest; apart /= 2) {
        if (rank < apart) {
            UNROLLED
            for (int j = 0; j < TOTALS; j++)
                if (j < COMPONENTS || columns)
                    shared[j][THREAD] = combine(function, shared[j][THREAD], shared[j][THREAD + apart]);
        }
        BARRIER();
    }
}

/* Reduces the group's block into `out`. If slices have several segments it writes `partials` instead, which
 * is a matrix with one element for each segment of each slice. */
INLINE void reduce_block(const xg_gpu_sum_arguments *arguments, uint32_t function, view mask, view terms,
                         view unmasked, view out, GLOBAL compute_t *partials,
                         LOCAL compute_t (*shared)[GROUP_SIZE], LOCAL uint32_t *staged)
{
    uint32_t lanes = 1u << arguments->lane_shift;
    bool columns = arguments->sums_columns;
    block b = block_of(arguments);
    combine_threads(function, lanes, columns,
                    total_of_block(arguments, function, b, mask, terms, unmasked, staged), shared);

    FOR_EACH(i, (uint32_t)(columns ? b.columns : b.rows) * COMPONENTS) {
        uint32_t slice = i / COMPONENTS, component = i % COMPONENTS;
        compute_t result = columns ? shared[i % TOTALS][i / TOTALS] : shared[component][slice * lanes];
        if (arguments->segments > 1) {
            uint64_t position = columns ? b.segment * arguments->columns + b.column + slice
                                        : (b.row + slice) * arguments->segments + b.segment;
            partials[position * COMPONENTS + component] = result;
        } else {
            store_total(out, b.first + (columns ? slice : slice * arguments->columns), component, result);
        }
    }
}

/* The slots are (mask?, terms, unmasked?, out, partials?), where ? marks an operand that may be absent. out
 * sums the terms whose mask is true or absent, and unmasked gets the others. */
KERNEL(sum, xg_gpu_sum_arguments)
{
    SHARED compute_t shared[TOTALS][GROUP_SIZE];
    SHARED uint32_t staged[GROUP_BATCH / 4];
    reduce_block(&arguments, XG_GPU_ADD, OPERAND(0), OPERAND(1), OPERAND(2), OPERAND(3),
                 (GLOBAL compute_t *)buffer4, shared, staged);
}

/* Only the compute dtypes have a maximum and a minimum. */
#if (XG_VARIANT_KIND == XG_GPU_KIND_SIGNED && WIDTH == 8) ||                                               \
    (XG_VARIANT_KIND == XG_GPU_KIND_FLOAT && WIDTH >= 4)
/* Finds the maximum or the minimum. The slots are (unused, terms, unused, out, partials?). */
KERNEL(extreme, xg_gpu_sum_arguments)
{
    SHARED compute_t shared[TOTALS][GROUP_SIZE];
    uint32_t function = arguments.function == XG_GPU_MAXIMUM ? XG_GPU_MAXIMUM : XG_GPU_MINIMUM;
    reduce_block(&arguments, function, OPERAND(0), OPERAND(1), OPERAND(2), OPERAND(3),
                 (GLOBAL compute_t *)buffer4, shared, 0);
}
#endif
