/* The launch before cross_entropy's, in one variant. It checks and counts the labels, and writes a table:
 *
 *     table   | divisor, a uint64_t | loss_grad, as none, one, or one compute_t for each slice |
 *
 * loss_grad is there because cross_entropy's kernel has no slot left for it. The slots here are (labels,
 * record, loss_grad?, unused, tallies?, table). */
#include "backends/gpu/kernels/common/vec16.h"
#include "backends/gpu/kernels/common/label.h"

typedef uint64_t team_value;

INLINE uint64_t combine(int function, uint64_t a, uint64_t b)
{
    return function == XG_GPU_ADD ? a + b : a > b ? a : b;
}

#include "backends/gpu/kernels/common/team.h"

/* What is known of some of the labels. */
typedef struct tally {
    uint64_t counted;     /* how many are not ignored */
    uint64_t invalid_end; /* 1 + the last slice whose label is outside the axis, or 0 if there is none */
} tally;

INLINE tally group_tally(tally own, LOCAL uint64_t *cells)
{
    team group = adjacent_team(GROUP_SIZE, cells);
    own.counted = team_reduce(group, XG_GPU_ADD, own.counted);
    own.invalid_end = team_reduce(group, XG_GPU_MAXIMUM, own.invalid_end);
    return own;
}

/* Writes the divisor, and the record of an invalid label that backend.h describes. One thread calls this,
 * with the tally of `all` the labels. */
INLINE void conclude(const xg_gpu_label_arguments *arguments, tally all, view labels, view errors,
                     GLOBAL char *table)
{
    GLOBAL int64_t *record = (GLOBAL int64_t *)errors.data;
    *(GLOBAL uint64_t *)table = arguments->takes_mean && all.counted > 0 ? all.counted : 1;
    if (all.invalid_end > 0 && record[0] == 0) {
        record[0] = arguments->op;
        record[1] = load_label(labels, offset_of(labels, all.invalid_end - 1));
        record[2] = (int64_t)arguments->classes;
    }
}

/* A group takes a block of slices. If there are several blocks it leaves its tally to combine_tallies. */
KERNEL(tally_labels, xg_gpu_label_arguments)
{
    SHARED uint64_t cells[GROUP_SIZE];
    view labels = OPERAND(0), loss_grad = OPERAND(2);
    const int width = loss_grad.operand->dtype == XG_GPU_FLOAT64 ? 8 : 4;
    uint64_t block = group_of(&arguments.nest), first = block * arguments.block;
    uint64_t end = min_u64(first + arguments.block, arguments.slices);
    tally own = {0, 0};
    ROLLED
    for (uint64_t slice = first + THREAD; slice < end; slice += GROUP_SIZE) {
        int64_t label = load_label(labels, offset_of(labels, slice));
        if (slice < arguments.weights)
            store_bytes(buffer5 + sizeof(uint64_t) + slice * width, load_element(loss_grad, slice, width),
                        width);
        if (arguments.ignores && label == arguments.ignore)
            continue;
        own.counted++;
        if ((uint64_t)label >= arguments.classes)
            own.invalid_end = slice + 1;
    }
    own = group_tally(own, cells);
    if (THREAD == 0 && arguments.blocks > 1)
        ((GLOBAL tally *)buffer4)[block] = own;
    else if (THREAD == 0)
        conclude(&arguments, own, labels, OPERAND(1), buffer5);
}

KERNEL(combine_tallies, xg_gpu_label_arguments)
{
    SHARED uint64_t cells[GROUP_SIZE];
    tally own = {0, 0};
    FOR_EACH(block, arguments.blocks) {
        tally other = ((GLOBAL const tally *)buffer4)[block];
        own.counted += other.counted;
        own.invalid_end = combine(XG_GPU_MAXIMUM, own.invalid_end, other.invalid_end);
    }
    own = group_tally(own, cells);
    if (THREAD == 0)
        conclude(&arguments, own, OPERAND(0), OPERAND(1), buffer5);
}
