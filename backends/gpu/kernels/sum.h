/* Sums over any axes, which are masked_fill's value_grad, with x_grad made on the way, and the reduce
 * primitive. One variant for each dtype.
 *
 * A thread walks along its slice a pack at a time, with a total for each component of the pack. The
 * group then combines its threads' totals as a tree. */
#include "backends/gpu/kernels/common/batch.h"

enum {
    COMPONENTS = XG_VARIANT >= XG_GPU_COMPLEX64 ? 2 : 1, /* of an element */
    COMPONENT_WIDTH = WIDTH / COMPONENTS,
    TOTALS = PACK * COMPONENTS,

    /* Packs that are added up plainly, before their sum joins the compensated total. */
    RUN = 32
};

typedef struct totals {
    number of[TOTALS];
} totals;

/* A group's share of the matrix. */
typedef struct block {
    uint64_t row, column; /* of its first element */
    uint64_t rows, columns;
    uint64_t first;   /* that element's number */
    uint64_t segment; /* how many blocks come before it along a slice */
} block;

/* A thread's packs start at index, index + step, ... up to end, with at most `most` elements in each. */
typedef struct walk {
    uint64_t index, step, end;
    uint32_t most;
} walk;

INLINE totals identities(uint32_t function)
{
#if IS_FLOAT
    number highest = INFINITY, lowest = -INFINITY;
#else
    number highest = (number)(~(uint64_t)0 >> 1), lowest = (number)~highest;
#endif
    totals t;
    UNROLLED
    for (int j = 0; j < TOTALS; j++)
        t.of[j] = function == XG_GPU_ADD ? 0 : function == XG_GPU_MAXIMUM ? lowest : highest;
    return t;
}

INLINE number combine(uint32_t function, number a, number b)
{
#if XG_VARIANT == XG_GPU_BOOL
    return a | b;
#else
    if (function == XG_GPU_ADD)
        return a + b;
    return function == XG_GPU_MAXIMUM ? maximum(a, b) : minimum(a, b);
#endif
}

INLINE number combine_run(uint32_t function, number total, number run, number *excess)
{
    if (IS_FLOAT && function == XG_GPU_ADD)
        return add_compensated(total, run, excess);
    return combine(function, total, run);
}

INLINE totals take(uint32_t function, totals t, pack p, uint32_t count)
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
    b.rows = lesser(arguments->block_rows, arguments->rows - b.row);
    b.columns = lesser(arguments->block_columns, arguments->columns - b.column);
    b.first = b.row * arguments->columns + b.column;
    b.segment = arguments->sums_columns ? down : across;
    return b;
}

INLINE walk walk_of(const xg_gpu_sum_arguments *arguments, block b)
{
    uint32_t lanes = 1u << arguments->lane_shift;
    uint32_t row = THREAD >> arguments->lane_shift, column = (THREAD & (lanes - 1)) * PACK;
    uint64_t row_start = b.first + row * arguments->columns;
    walk w = {row_start + column, lanes * PACK, row_start + b.columns, PACK};
    if (arguments->sums_columns) {
        w.step = (GROUP_SIZE >> arguments->lane_shift) * arguments->columns;
        w.end = (b.row + b.rows) * arguments->columns;
        w.most = clipped(column, b.columns, PACK);
    }
    if (row >= b.rows || column >= b.columns)
        w.end = 0;
    return w;
}

typedef struct tally {
    totals total, excess, run;
    uint32_t room; /* for more packs in the run */
} tally;

INLINE tally end_run(uint32_t function, tally t)
{
    UNROLLED
    for (int j = 0; j < TOTALS; j++)
        t.total.of[j] = combine_run(function, t.total.of[j], t.run.of[j], &t.excess.of[j]);
    t.run = identities(function);
    t.room = RUN;
    return t;
}

INLINE totals split_batch(totals run, uint64_t index, uint64_t step, batch data, batch masks, view rest)
{
    const pack zero = pack_of(0, 0);
    UNROLLED
    for (int k = 0; k < BATCH; k++) {
        pack ones = spread_mask(masks.of[k], false);
        run = take(XG_GPU_ADD, run, blend(ones, data.of[k], zero), PACK);
        data.of[k] = blend(ones, zero, data.of[k]);
    }
    if (rest.data)
        store_batch(rest, index, step, data);
    return run;
}

/* Whether the whole group goes along one row, from the start of a pack. */
INLINE bool walks_in_step(const xg_gpu_sum_arguments *arguments, block b)
{
    return !arguments->sums_columns && 1u << arguments->lane_shift == GROUP_SIZE && b.first % PACK == 0;
}

/* Three loops, from the most special to the most general. Runs have the same packs whichever loads them, so
 * that no sum depends on an address. */
INLINE totals total_of_block(const xg_gpu_sum_arguments *arguments, uint32_t function, block b, view mask,
                             view terms, view rest, LOCAL uint32_t *staged)
{
    const pack zero = pack_of(0, 0);
    walk w = walk_of(arguments, b);
    tally t = {identities(function), identities(XG_GPU_ADD), identities(function), RUN};
    bool batched = function == XG_GPU_ADD && can_batch(terms, mask, rest);
    bool gathers = !can_load_batches(mask, 1);
    if (batched && is(terms, XG_GPU_DENSE) && is(mask, gathers ? XG_GPU_NARROW : XG_GPU_DENSE) &&
        walks_in_step(arguments, b)) {
        ROLLED
        for (uint64_t left = b.columns / GROUP_BATCH; left > 0; left--, w.index += GROUP_BATCH) {
            batch data = load_dense_batch(terms, w.index, STEP, WIDTH);
            batch masks = gathers ? gather_masks(mask, (uint32_t)w.index - THREAD * PACK, staged)
                                  : load_dense_batch(mask, w.index, STEP, 1);
            t.run = split_batch(t.run, w.index, STEP, data, masks, rest);
            if ((t.room -= BATCH) == 0)
                t = end_run(function, t);
        }
    }
    batched = batched && !gathers && w.most == PACK && (w.index | w.step) % PACK == 0;
    for (; w.index < w.end || t.room < RUN; t = end_run(function, t)) {
        uint64_t end = lesser(w.end, w.index + t.room * w.step);
        ROLLED
        for (; batched && batch_fits(w.index, w.step, end); w.index += BATCH * w.step) {
            batch data = load_batch(terms, w.index, w.step, WIDTH, zero);
            batch masks = load_batch(mask, w.index, w.step, 1, pack_of(~(uint64_t)0, ~(uint64_t)0));
            t.run = split_batch(t.run, w.index, w.step, data, masks, rest);
        }
        ROLLED
        for (; w.index < end; w.index += w.step) {
            piece part = piece_at(w.index, end, w.most);
            pack p = load_data(terms, part);
            if (function == XG_GPU_ADD && mask.data) {
                pack ones = load_mask(mask, part);
                if (rest.data)
                    deliver(rest, part, blend(ones, zero, p), XG_VARIANT);
                p = blend(ones, p, zero);
            }
            t.run = take(function, t.run, p, function == XG_GPU_ADD ? PACK : part.count);
        }
    }
    return t.total;
}

/* The output may be a 16-bit float where the terms are partial sums in float32. */
INLINE void finish(view out, uint64_t index, uint32_t component, number total)
{
    int dtype = XG_VARIANT == XG_GPU_FLOAT32 ? out.operand->dtype : XG_VARIANT;
    int width = dtype == XG_VARIANT ? COMPONENT_WIDTH : 2;
    GLOBAL char *address = locate(out, index, width * COMPONENTS) + component * width;
    if (is(out, XG_GPU_ACCUMULATE))
        total = combine(XG_GPU_ADD, total, widen(load_bytes(address, width), dtype));
    store_bytes(address, narrow(total, dtype), width);
}

/* Leaves in shared[j][thread] the totals of a column's first thread, or of a row's. In a row, all of a
 * pack's elements are of one slice, and only the totals of one element's components are kept. */
INLINE void combine_threads(uint32_t function, uint32_t lanes, bool columns, totals total,
                            LOCAL number (*shared)[GROUP_SIZE])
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

/* If slices have several segments, writes partials instead of out: a matrix with an element for each. */
INLINE void reduce_block(const xg_gpu_sum_arguments *arguments, uint32_t function, view mask, view terms,
                         view rest, view out, GLOBAL number *partials, LOCAL number (*shared)[GROUP_SIZE],
                         LOCAL uint32_t *staged)
{
    uint32_t lanes = 1u << arguments->lane_shift;
    bool columns = arguments->sums_columns;
    block b = block_of(arguments);
    combine_threads(function, lanes, columns,
                    total_of_block(arguments, function, b, mask, terms, rest, staged), shared);

    FOR_EACH(i, (uint32_t)(columns ? b.columns : b.rows) * COMPONENTS) {
        uint32_t slice = i / COMPONENTS, component = i % COMPONENTS;
        number result = columns ? shared[i % TOTALS][i / TOTALS] : shared[component][slice * lanes];
        if (arguments->segments > 1) {
            uint64_t partial = columns ? b.segment * arguments->columns + b.column + slice
                                       : (b.row + slice) * arguments->segments + b.segment;
            partials[partial * COMPONENTS + component] = result;
        } else {
            finish(out, b.first + (columns ? slice : slice * arguments->columns), component, result);
        }
    }
}

/* (mask?, terms, rest?, out, partials?): out sums the terms where the mask is true or absent, and rest gets
 * the others. */
KERNEL(sum, xg_gpu_sum_arguments)
{
    SHARED number shared[TOTALS][GROUP_SIZE];
    SHARED uint32_t staged[GROUP_BATCH / 4];
    reduce_block(&arguments, XG_GPU_ADD, OPERAND(0), OPERAND(1), OPERAND(2), OPERAND(3),
                 (GLOBAL number *)buffer4, shared, staged);
}

#if XG_VARIANT == XG_GPU_INT64 || XG_VARIANT == XG_GPU_FLOAT32 || XG_VARIANT == XG_GPU_FLOAT64
/* (unused, terms, unused, out, partials?) */
KERNEL(extreme, xg_gpu_sum_arguments)
{
    SHARED number shared[TOTALS][GROUP_SIZE];
    uint32_t function = arguments.function == XG_GPU_MAXIMUM ? XG_GPU_MAXIMUM : XG_GPU_MINIMUM;
    reduce_block(&arguments, function, OPERAND(0), OPERAND(1), OPERAND(2), OPERAND(3),
                 (GLOBAL number *)buffer4, shared, 0);
}
#endif
