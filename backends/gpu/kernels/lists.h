/* total_norm and clip_by_norm, with one variant for each float dtype. A group takes one block of one entry
 * of the list:
 *
 *     entries   | tensor 0                    | tensor 1 | tensor 2          |
 *     groups    | 0        | 1        | 2     | 3        | 4        | 5      |
 *
 * A thread's vectors are counted from the start of the tensor, so no result depends on an address. */
#include "backends/gpu/kernels/common/compute.h"
#include "backends/gpu/kernels/common/compute_team.h"
#include "backends/gpu/kernels/common/words.h"

enum { RUN = VEC_LENGTH, INPUTS = 1, OUTPUTS = 0 };

/* The group's block. */
typedef struct place {
    const xg_gpu_list_arguments *arguments;
    uint32_t entry;
    uint32_t first; /* the index in the entry of the block's first element */
    int count;      /* elements in the block */
} place;

#include "backends/gpu/kernels/common/run.h"
#include "backends/gpu/kernels/common/partial.h"
#include "backends/gpu/kernels/common/norm.h"

INLINE place find_block(const xg_gpu_list_arguments *arguments)
{
    uint32_t low = 0, high = arguments->count;
    ROLLED
    while (high - low > 1) {
        uint32_t middle = (low + high) / 2;
        if (LIST_ENTRY(arguments, middle).first_group <= GROUP)
            low = middle;
        else
            high = middle;
    }
    uint32_t first = (GROUP - LIST_ENTRY(arguments, low).first_group) * arguments->block;
    place at = {arguments, low, first,
                (int)clipped(first, LIST_ENTRY(arguments, low).length, arguments->block)};
    return at;
}

/* Loads the thread's BATCH vectors, which are STEP elements apart from `address` on. The elements from
 * `count` on are `padding`. */
INLINE void load_vectors(vec16 *vectors, GLOBAL const char *address, int count, compute_t padding)
{
    bool aligned = is_aligned(address, access_size(RUN, WIDTH));
    if (aligned && count >= (BATCH - 1) * STEP + RUN) {
        UNROLLED
        for (int k = 0; k < BATCH; k++)
            load_words(vectors[k].words, address + k * STEP * WIDTH, RUN, WIDTH);
        return;
    }
    vec16 element = narrow(padding, XG_VARIANT);
    UNROLLED
    for (int k = 0; k < BATCH; k++, address += STEP * WIDTH, count -= STEP) {
        vectors[k] = repeated(element, WIDTH);
        if (aligned && count >= RUN)
            load_words(vectors[k].words, address, RUN, WIDTH);
        else if (count > 0)
            FOR_EACH_ITEM(j, RUN)
                set_element(vectors[k].words, j, WIDTH,
                            (int)j < count ? load_bytes(address + j * WIDTH, WIDTH) : element);
    }
}

/* Stores the elements of `p`, but no more than `count`. */
INLINE void store_vector(GLOBAL char *address, vec16 p, int count)
{
    if (is_aligned(address, access_size(RUN, WIDTH)) && count >= RUN)
        store_words(address, p.words, RUN, WIDTH);
    else if (count > 0)
        FOR_EACH_ITEM(j, (uint32_t)count)
            store_bytes(address + j * WIDTH, element_in(p.words, j, WIDTH), WIDTH);
}

INLINE run widen_vector(vec16 p)
{
    run r;
    FOR_EACH_ITEM(j, RUN)
        r.of[0][j] = value_in(p.words, j, XG_VARIANT);
    return r;
}

/* Writes the norm of each block to buffer 0, in the compute dtype. */
LIST_KERNEL(block_norms)
{
    SHARED compute_t cells[GROUP_SIZE];
    place at = find_block(&arguments);
    GLOBAL const char *x = LISTED(at.entry) + (uint64_t)at.first * WIDTH;
    compute_t max;
    slice s = begin_norm(&at, &max);
    running_total total = empty_total(max);
    ROLLED
    for (int i = THREAD * RUN; i < at.count; i += BATCH * STEP) {
        vec16 vectors[BATCH];
        run runs[BATCH];
        load_vectors(vectors, x + i * WIDTH, at.count - i, padding_of(&at, 0));
        UNROLLED
        for (int k = 0; k < BATCH; k++) {
            runs[k] = widen_vector(vectors[k]);
            max = run_max(&s, &runs[k], RUN, max);
        }
        if (i < STEP)
            total.max = max;
        else
            raise_max(&at, &total, max);
        set_max(&s, total.max);
        compute_t sum = EMPTY_SUM;
        UNROLLED
        for (int k = 0; k < BATCH; k++)
            sum += run_sum(&s, &runs[k], RUN);
        add_sum(&total, sum);
    }

    team group = adjacent_team(GROUP_SIZE, cells);
    max = team_reduce(group, XG_GPU_MAXIMUM, total.max);
    compute_t sum = team_reduce(group, XG_GPU_ADD, total.sum * weight(&at, total.max, max));
    if (THREAD == 0)
        ((GLOBAL compute_t *)(buffer0 + arguments.norm_offset))[GROUP] = norm_of(&s, fabs(max), sum);
}

/* Buffer 0 has the norm, in the compute dtype, and the first constant is the limit. A list that is within
 * the limit is copied bit for bit, or in place is left alone. */
LIST_KERNEL(clip)
{
    compute_t norm = *(GLOBAL const compute_t *)(buffer0 + arguments.norm_offset);
    compute_t limit = constant_value(arguments.constants[0]), factor = limit / norm;
    bool is_within = norm <= limit;
    if (is_within && arguments.first_output == 0)
        return;
    place at = find_block(&arguments);
    GLOBAL const char *x = LISTED(at.entry) + (uint64_t)at.first * WIDTH;
    GLOBAL char *out = LISTED(arguments.first_output + at.entry) + (uint64_t)at.first * WIDTH;
    ROLLED
    for (int i = THREAD * RUN; i < at.count; i += BATCH * STEP) {
        vec16 vectors[BATCH];
        load_vectors(vectors, x + i * WIDTH, at.count - i, 0);
        UNROLLED
        for (int k = 0; k < BATCH; k++) {
            run r = widen_vector(vectors[k]);
            FOR_EACH_ITEM(j, RUN)
                r.of[0][j] *= factor;
            if (!is_within)
                narrow_words(vectors[k].words, r.of[0], RUN, XG_VARIANT);
            store_vector(out + (i + k * STEP) * WIDTH, vectors[k], at.count - i - k * STEP);
        }
    }
}
