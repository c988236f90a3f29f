/* Launches kernels/sum.h, which draws the matrix and its blocks. Where slices are too few to fill the
 * device, one launch sums their segments and a second combines those partials. */
#include "backends/gpu/job.h"

/* The slots of the kernels. */
enum { MASK, TERMS, UNMASKED, OUT };

enum {
    /* In a step, each thread loads one vector. GOOD_STEPS repay a group's start and its final tree.
     * Segments may be as short as MIN_STEPS where multiprocessors would otherwise be idle, but a small
     * group still takes MIN_VECTORS in all. */
    GOOD_STEPS = 64,
    MIN_STEPS = XG_GPU_BATCH,
    MIN_VECTORS = 1024,

    /* With this many groups for each multiprocessor, the last ones to finish hardly matter. */
    GOOD_GROUPS = 32,

    /* A thread takes this many steps along a slice that is too short for a whole group. */
    SHORT_STEPS = 2 * XG_GPU_BATCH,

    /* A segment of a column has at least this many rows, which bounds the scratch memory. */
    MIN_ROWS = 64,

    /* Eight vectors are a cache line. */
    LINE_SHIFT = 3
};

typedef struct sum_job {
    xg_gpu_job base;
    xg_gpu_sum_arguments arguments;
} sum_job;

/* Starts a job and arranges the nest as a matrix. If the innermost axis is summed, the summed axes make up
 * a row, and otherwise the kept axes do. With no axis to sum along, each element is a column of its own. */
static void begin(sum_job *job, xg_queue *queue, const xg_call *call, xg_function function)
{
    xg_gpu_begin(&job->base, queue, call, &job->arguments, sizeof job->arguments);
    bool columns = !(call->along >> (call->rank - 1) & 1);
    job->arguments.function = (uint16_t)function;
    job->arguments.sums_columns = columns;
    job->arguments.columns = xg_gpu_add_axes(&job->base, columns ? ~call->along : call->along);
    job->arguments.rows = xg_gpu_add_axes(&job->base, columns ? call->along : ~call->along);
}

/* Returns log2 of the threads that work side by side on a row of `vectors_across` vectors. They span a
 * cache line, or more where rows are long or columns are short. */
static uint32_t choose_lanes(const sum_job *job, uint64_t vectors_across)
{
    uint32_t group = xg_gpu_log2_up(job->base.device.group_size), all = xg_gpu_log2_up(vectors_across);
    bool columns = job->arguments.sums_columns;
    uint32_t along =
        xg_gpu_log2_up(xg_gpu_divide_up(columns ? job->arguments.rows : vectors_across, SHORT_STEPS));
    uint32_t wanted = !columns ? along : along < group ? group - along : 0;
    return (uint32_t)xg_gpu_min(xg_gpu_max(wanted, LINE_SHIFT), xg_gpu_min(all, group));
}

/* Returns the segments for each slice. Unsplit, a slice takes `steps` steps and the call needs `groups`
 * groups. */
static uint64_t choose_segments(const sum_job *job, uint64_t steps, uint64_t groups)
{
    uint64_t size = job->base.device.group_size, min_steps = xg_gpu_max(MIN_STEPS, MIN_VECTORS / size);
    if (job->arguments.sums_columns)
        min_steps = xg_gpu_max(min_steps, MIN_ROWS / (size >> job->arguments.lane_shift));
    uint64_t enough_groups = GOOD_GROUPS * xg_gpu_max(job->base.device.multiprocessors, 1);
    uint64_t good = xg_gpu_min(steps / GOOD_STEPS, xg_gpu_divide_up(enough_groups, groups));
    uint64_t needed = xg_gpu_divide_up(job->base.device.multiprocessors, groups);
    return xg_gpu_max(xg_gpu_min(xg_gpu_max(good, needed), steps / min_steps), 1);
}

/* Cuts the matrix, whose elements have `width` bytes, into one block for each group. A slice spans several
 * blocks only if `may_split`, or if it is more than the device lets a group loop over. */
static void choose_blocks(sum_job *job, int width, bool may_split)
{
    xg_gpu_sum_arguments *arguments = &job->arguments;
    uint64_t vec_length = XG_GPU_VEC_BYTES / width;
    arguments->lane_shift = choose_lanes(job, xg_gpu_divide_up(arguments->columns, vec_length));

    /* In one step the group covers `high` rows and `wide` columns. */
    bool columns = job->arguments.sums_columns;
    uint64_t high = job->base.device.group_size >> arguments->lane_shift,
             wide = vec_length << arguments->lane_shift;
    uint64_t down = xg_gpu_divide_up(arguments->rows, high),
             across = xg_gpu_divide_up(arguments->columns, wide);
    uint64_t steps = columns ? down : across;
    uint64_t segments = may_split ? choose_segments(job, steps, columns ? across : down) : 1;
    if (segments > 1)
        steps = steps / segments / XG_GPU_BATCH * XG_GPU_BATCH;
    if (job->base.device.limits_loops)
        steps = xg_gpu_min(steps, XG_GPU_LIMITED_SHARE / vec_length);
    arguments->block_rows = columns ? high * steps : high;
    arguments->block_columns = columns ? wide : wide * steps;
    down = xg_gpu_divide_up(arguments->rows, arguments->block_rows);
    across = xg_gpu_divide_up(arguments->columns, arguments->block_columns);
    arguments->blocks_across = across;
    arguments->by_blocks_across = xg_gpu_divisor_of(across);
    arguments->segments = columns ? down : across;
    job->base.groups = down * across;
}

/* Queues the launches of a job whose terms are bound. `owner` is the runtime's call, which supplies the
 * scratch memory. */
static xg_status run_sum(sum_job *job, const xg_call *owner, const xg_operand *out);

/* Queues the launch that combines the `partials` of the job `first` into `out`. Its nest has the call's
 * kept axes, and one axis of segments in place of the summed ones. */
static xg_status combine_segments(const sum_job *first, const xg_call *owner, xg_operand partials,
                                  const xg_operand *out)
{
    const xg_call *call = first->base.call;
    bool columns = first->arguments.sums_columns;
    xg_call nest = {.rank = columns};
    xg_operand total = *out;
    for (int axis = 0; axis < call->rank; axis++) {
        if (!(call->along >> axis & 1)) {
            total.strides[nest.rank] = out->strides[axis];
            nest.extents[nest.rank++] = call->extents[axis];
        }
    }
    int segments_axis = columns ? 0 : nest.rank++;
    nest.along = 1u << segments_axis;
    nest.extents[segments_axis] = (int64_t)first->arguments.segments;
    total.strides[segments_axis] = 0;
    int64_t stride = 1;
    for (int axis = nest.rank - 1; axis >= 0; axis--) {
        partials.strides[axis] = stride;
        stride *= nest.extents[axis];
    }

    sum_job job;
    begin(&job, first->base.queue, &nest, first->arguments.function);
    xg_gpu_bind(&job.base, TERMS, &partials);
    return run_sum(&job, owner, &total);
}

static xg_status run_sum(sum_job *job, const xg_call *owner, const xg_operand *out)
{
    /* Sums wrap, so int8 and uint8 share a kernel. */
    xg_dtype terms = job->arguments.nest.operands[TERMS].dtype;
    int variant = terms == XG_INT8 ? XG_UINT8 : terms;
    xg_gpu_bind(&job->base, OUT, out);
    xg_gpu_choose_kernel(&job->base, "sum", variant,
                         job->arguments.function == XG_GPU_ADD ? "sum" : "extreme");
    choose_blocks(job, xg_dtypes[terms].width, job->base.call == owner);
    if (job->arguments.segments == 1)
        return xg_gpu_run(&job->base);

    xg_dtype dtype = xg_dtypes[variant].kind == XG_KIND_FLOAT ? xg_dtypes[variant].compute : variant;
    xg_operand partials = {.dtype = dtype, .width = (uint16_t)xg_dtypes[dtype].width};
    uint64_t slices = job->arguments.sums_columns ? job->arguments.columns : job->arguments.rows;
    uint64_t size = slices * job->arguments.segments * partials.width;
    xg_status status = owner->scratch(owner, size, &partials.data);
    if (status != XG_OK)
        return status;
    job->base.launch.buffers[XG_GPU_SCRATCH] = partials.data;
    status = xg_gpu_run(&job->base);
    return status == XG_OK ? combine_segments(job, owner, partials, out) : status;
}

xg_status xg_gpu_reduce(xg_queue *queue, const xg_call *call)
{
    sum_job job;
    begin(&job, queue, call, call->function);
    xg_gpu_bind(&job.base, TERMS, &call->operands[0]);
    return run_sum(&job, call, &call->operands[1]);
}

xg_status xg_gpu_masked_fill_grad(xg_queue *queue, const xg_call *call)
{
    if (!call->operands[OUT].data)
        return xg_gpu_clear_masked(queue, call);
    sum_job job;
    begin(&job, queue, call, XG_FUNCTION_ADD);
    xg_gpu_bind_first(&job.base, OUT);
    if (call->flags & XG_CALL_INVERT_MASK)
        job.arguments.nest.operands[MASK].traits |= XG_GPU_INVERTED;
    return run_sum(&job, call, &call->operands[OUT]);
}
