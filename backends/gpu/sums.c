/* Launches kernels/sum.h: once, or where slices are too few to fill the device, once for their segments and
 * once to finish. */
#include "backends/gpu/job.h"

enum { MASK, TERMS, REST, OUT };

enum {
    /* Packs for each thread: enough to repay a group's start and its tree, and the least that is worth
     * having where that would leave multiprocessors idle. A group of few threads needs more. */
    GOOD_STEPS = 64,
    LEAST_STEPS = XG_GPU_BATCH,
    LEAST_PACKS = 1024,

    /* What a thread takes of a slice that is too short for a whole group. */
    SHORT_STEPS = 2 * XG_GPU_BATCH,

    /* Rows for each partial sum of a column, which bounds the scratch memory. */
    LEAST_ROWS = 64,

    /* Eight packs are a cache line. */
    LINE_SHIFT = 3
};

typedef struct sum_job {
    xg_gpu_job base;
    xg_gpu_sum_arguments arguments;
} sum_job;

/* A row of the matrix is made of the innermost axis and those of its kind, summed or kept. With no axis to
 * sum along, each element is a column of its own. */
static void begin(sum_job *job, xg_queue *queue, const xg_call *call, xg_function function)
{
    xg_gpu_begin(&job->base, queue, call, &job->arguments, sizeof job->arguments);
    bool columns = !(call->along >> (call->rank - 1) & 1);
    job->arguments.function = (uint16_t)function;
    job->arguments.sums_columns = columns;
    job->arguments.columns = xg_gpu_add_axes(&job->base, columns ? ~call->along : call->along);
    job->arguments.rows = xg_gpu_add_axes(&job->base, columns ? call->along : ~call->along);
}

/* How many of a group's threads work side by side, as a shift. They span a cache line, and more where a
 * row is long or columns are short. */
static uint32_t choose_lanes(const sum_job *job, uint64_t packs_across)
{
    uint32_t group = xg_gpu_log2_up(job->base.device->group_size), all = xg_gpu_log2_up(packs_across);
    bool columns = job->arguments.sums_columns;
    uint32_t along =
        xg_gpu_log2_up(xg_gpu_divide_up(columns ? job->arguments.rows : packs_across, SHORT_STEPS));
    uint32_t wanted = !columns ? along : along < group ? group - along : 0;
    return (uint32_t)xg_gpu_min(xg_gpu_max(wanted, LINE_SHIFT), xg_gpu_min(all, group));
}

/* Into how many segments to split slices that take so many steps, when so many groups hold them all. */
static uint64_t choose_segments(const sum_job *job, uint64_t steps, uint64_t groups)
{
    uint64_t size = job->base.device->group_size, least = xg_gpu_max(LEAST_STEPS, LEAST_PACKS / size);
    if (job->arguments.sums_columns)
        least = xg_gpu_max(least, LEAST_ROWS / (size >> job->arguments.lane_shift));
    uint64_t good =
        xg_gpu_min(steps / GOOD_STEPS, xg_gpu_divide_up(xg_gpu_enough_groups(&job->base), groups));
    uint64_t needed = xg_gpu_divide_up(job->base.device->multiprocessors, groups);
    return xg_gpu_max(xg_gpu_min(xg_gpu_max(good, needed), steps / least), 1);
}

static void cut(sum_job *job, int width, bool may_split)
{
    xg_gpu_sum_arguments *arguments = &job->arguments;
    uint64_t pack = XG_GPU_PACK_BYTES / width;
    arguments->lane_shift = choose_lanes(job, xg_gpu_divide_up(arguments->columns, pack));

    /* What the group covers in one step. */
    bool columns = job->arguments.sums_columns;
    uint64_t high = job->base.device->group_size >> arguments->lane_shift,
             wide = pack << arguments->lane_shift;
    uint64_t down = xg_gpu_divide_up(arguments->rows, high),
             across = xg_gpu_divide_up(arguments->columns, wide);
    uint64_t steps = columns ? down : across;
    uint64_t segments = may_split ? choose_segments(job, steps, columns ? across : down) : 1;
    if (segments > 1)
        steps = steps / segments / XG_GPU_BATCH * XG_GPU_BATCH;
    arguments->block_rows = columns ? high * steps : high;
    arguments->block_columns = columns ? wide : wide * steps;
    down = xg_gpu_divide_up(arguments->rows, arguments->block_rows);
    across = xg_gpu_divide_up(arguments->columns, arguments->block_columns);
    arguments->blocks_across = across;
    arguments->by_blocks_across = xg_gpu_divisor_of(across);
    arguments->segments = columns ? down : across;
    job->base.groups = down * across;
}

static xg_status run(sum_job *job, int variant)
{
    return xg_gpu_run(&job->base, "sum", variant,
                      job->arguments.function == XG_GPU_ADD ? "sum" : "extreme");
}

/* Sums the partials over a nest of the call's kept axes and, in place of the others, one of the segments.
 */
static xg_status finish(const sum_job *first, xg_operand partials, const xg_operand *out)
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
    xg_gpu_bind(&job.base, OUT, &total);
    cut(&job, partials.width, false);
    return run(&job, partials.dtype);
}

static xg_status run_sum(sum_job *job, const xg_operand *out)
{
    int variant = out->dtype == XG_INT8 ? XG_UINT8 : out->dtype;
    xg_gpu_bind(&job->base, OUT, out);
    cut(job, out->width, true);
    if (job->arguments.segments == 1)
        return run(job, variant);

    bool is_half = variant == XG_FLOAT16 || variant == XG_BFLOAT16;
    xg_operand partials = {.dtype = is_half ? XG_FLOAT32 : variant, .width = is_half ? 4 : out->width};
    uint64_t slices = job->arguments.sums_columns ? job->arguments.columns : job->arguments.rows;
    uint64_t size = slices * job->arguments.segments * partials.width;
    xg_status status = job->base.call->scratch(job->base.call, size, &partials.data);
    if (status != XG_OK)
        return status;
    job->base.launch.buffers[XG_GPU_SCRATCH] = partials.data;
    status = run(job, variant);
    return status == XG_OK ? finish(job, partials, out) : status;
}

xg_status xg_gpu_reduce(xg_queue *queue, const xg_call *call)
{
    sum_job job;
    begin(&job, queue, call, call->function);
    xg_gpu_bind(&job.base, TERMS, &call->operands[0]);
    return run_sum(&job, &call->operands[1]);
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
    return run_sum(&job, &call->operands[OUT]);
}
