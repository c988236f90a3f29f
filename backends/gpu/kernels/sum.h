/* Sums over any axes, which are masked_fill's value_grad, with x_grad made on the way, and the reduce
 * primitive. One variant for each dtype.
 *
 * A thread walks along its slice a pack at a time, with a total for each component of the pack. The
 * group then combines its threads' totals as a tree. */
#include "backends/gpu/kernels/common/nest.h"
#include "backends/gpu/kernels/common/pack.h"
#include "backends/gpu/kernels/common/number.h"
#include "backends/gpu/kernels/common/mask.h"

enum {
    COMPONENTS = XG_VARIANT >= XG_GPU_COMPLEX64 ? 2 : 1, /* of an element */
    COMPONENT_WIDTH = WIDTH / COMPONENTS,
    TOTALS = PACK * COMPONENTS,

    /* Packs that are added up plainly, before their sum joins the compensated total. */
    RUN = 16
};

typedef struct totals {
    number of[TOTALS];
} totals;

/* A thread's packs start at index, index + step, ... up to end, with at most `most` elements in each. */
typedef struct walk {
    uint64_t index, step, end;
    uint32_t most;
} walk;

/* Only the compute dtypes are asked for anything but a sum. */
INLINE uint32_t function_of(const xg_gpu_arguments *arguments)
{
#if XG_VARIANT == XG_GPU_INT64 || XG_VARIANT == XG_GPU_FLOAT32 || XG_VARIANT == XG_GPU_FLOAT64
    return arguments->function;
#else
    return XG_GPU_ADD;
#endif
}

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

/* Kahan's step, which keeps a total of any length within a few roundings. */
INLINE number combine_run(uint32_t function, number total, number run, number *excess)
{
#if IS_FLOAT
    if (function == XG_GPU_ADD) {
        number term = run - *excess, sum = total + term, lost = (sum - total) - term;
        *excess = isfinite(lost) ? lost : 0;
        return sum;
    }
#endif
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

INLINE walk walk_of(const xg_gpu_arguments *arguments, block b)
{
    uint32_t lanes = 1u << arguments->lane_shift;
    uint32_t row = THREAD >> arguments->lane_shift, column = (THREAD & (lanes - 1)) * PACK;
    uint64_t row_start = b.first + row * arguments->columns;
    walk w = {row_start + column, lanes * PACK, row_start + b.columns, PACK};
    if (has(arguments, XG_GPU_COLUMNS)) {
        w.step = (GROUP_SIZE >> arguments->lane_shift) * arguments->columns;
        w.end = (b.row + b.rows) * arguments->columns;
        w.most = clipped(column, b.columns, PACK);
    }
    if (row >= b.rows || column >= b.columns)
        w.end = 0;
    return w;
}

INLINE totals total_of_walk(walk w, view mask, view terms, view rest)
{
    const pack zero = pack_of(0, 0);
    uint32_t function = function_of(terms.nest);
    bool dense = mask.data && w.most == PACK && w.step % PACK == 0 &&
                 !has(terms.nest, XG_GPU_INVERT_MASK) && is_dense(mask, w.index, 1, PACK) &&
                 is_dense(terms, w.index, WIDTH, PACK) &&
                 (!rest.data || (is_dense(rest, w.index, WIDTH, PACK) && !rest.operand->accumulate));
    totals total = identities(function), excess = identities(XG_GPU_ADD);
    while (w.index < w.end) {
        totals run = identities(function);
        uint64_t end = lesser(w.end, w.index + RUN * w.step);
        if (dense) {
            ROLLED
            for (; w.index + PACK <= end; w.index += w.step) {
                pack p = load_bytes(terms.data + w.index * WIDTH, XG_GPU_PACK_BYTES);
                pack ones = spread_mask(load_bytes(mask.data + w.index, PACK), false);
                if (rest.data)
                    store_bytes(rest.data + w.index * WIDTH, blend(ones, zero, p), XG_GPU_PACK_BYTES);
                run = take(XG_GPU_ADD, run, blend(ones, p, zero), PACK);
            }
        }
        ROLLED
        for (; w.index < end; w.index += w.step) {
            piece part = piece_at(w.index, end, w.most);
            pack p = load_data(terms, part);
            if (mask.data) {
                pack ones = load_mask(mask, part);
                if (rest.data)
                    deliver(rest, part, blend(ones, zero, p), XG_VARIANT);
                p = blend(ones, p, zero);
            }
            run = function == XG_GPU_ADD ? take(XG_GPU_ADD, run, p, PACK)
                                         : take(function, run, p, part.count);
        }
        UNROLLED
        for (int j = 0; j < TOTALS; j++)
            total.of[j] = combine_run(function, total.of[j], run.of[j], &excess.of[j]);
    }
    return total;
}

/* The output may be a 16-bit float where the terms are partial sums in float32. */
INLINE void finish(view out, uint64_t index, uint32_t component, number total)
{
    int dtype = XG_VARIANT == XG_GPU_FLOAT32 ? out.operand->dtype : XG_VARIANT;
    int width = dtype == XG_VARIANT ? COMPONENT_WIDTH : 2;
    GLOBAL char *address = locate(out, index, width * COMPONENTS).address + component * width;
    if (out.operand->accumulate)
        total = combine(XG_GPU_ADD, total, widen(load_bytes(address, width), dtype));
    store_bytes(address, narrow(total, dtype), width);
}

/* (mask?, terms, rest?, out, partials?): out combines the terms where the mask is true or absent, and
 * rest gets the others. To summarise, it writes partials instead of out: a matrix with an element for
 * each part of each slice. */
KERNEL(sum)
{
    SHARED number shared[TOTALS][GROUP_SIZE];
    uint32_t function = function_of(&arguments), lanes = 1u << arguments.lane_shift;
    bool columns = has(&arguments, XG_GPU_COLUMNS);
    block b = block_of(&arguments);
    totals total = total_of_walk(walk_of(&arguments, b), OPERAND(0), OPERAND(1), OPERAND(2));

    /* In a row, all of a pack's elements are of one slice. */
    uint32_t kept = columns ? TOTALS : COMPONENTS;
    UNROLLED
    for (int j = TOTALS - 1; j >= 0; j--) {
        if (j >= COMPONENTS && !columns)
            total.of[j % COMPONENTS] = combine(function, total.of[j % COMPONENTS], total.of[j]);
        else
            shared[j][THREAD] = total.of[j];
    }
    BARRIER();

    uint32_t rank = columns ? THREAD : THREAD & (lanes - 1), nearest = columns ? lanes : 1;
    ROLLED
    for (uint32_t apart = (columns ? GROUP_SIZE : lanes) / 2; apart >= nearest; apart /= 2) {
        if (rank < apart) {
            ROLLED
            for (uint32_t j = 0; j < kept; j++)
                shared[j][THREAD] = combine(function, shared[j][THREAD], shared[j][THREAD + apart]);
        }
        BARRIER();
    }

    FOR_EACH(i, (uint32_t)(columns ? b.columns : b.rows) * COMPONENTS) {
        uint32_t slice = i / COMPONENTS, component = i % COMPONENTS;
        number result = columns ? shared[i % TOTALS][i / TOTALS] : shared[component][slice * lanes];
        if (arguments.stage == XG_GPU_SUMMARISE) {
            uint64_t partial = columns ? b.part * arguments.columns + b.column + slice
                                       : (b.row + slice) * arguments.parts + b.part;
            ((GLOBAL number *)buffer4)[partial * COMPONENTS + component] = result;
        } else {
            finish(OPERAND(3), b.first + (columns ? slice : slice * arguments.columns), component, result);
        }
    }
}
