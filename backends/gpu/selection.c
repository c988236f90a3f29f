/* Launches masked_select and its gradient: once to turn the mask into bits, and once to move the elements.
 * Between the two, the scan primitive turns the chunks' counts into offsets if there are many. */
#include "backends/gpu/job.h"

enum { SPREAD, MASK, PACKED, COUNT, BITS = XG_GPU_SCRATCH, COUNTS };

enum {
    /* Up to here, each group adds up the counts for itself, with one load for each thread. */
    FEW_CHUNKS = XG_GPU_FORCE_WIDE ? 1 : XG_GPU_GROUP_SIZE,

    /* Rows from this size on are copied whole. */
    SHORTEST_ROW_BYTES = 64,

    /* A warp. */
    FEWEST_THREADS = 32,

    /* What a thread loads at once. */
    BATCH_BYTES = XG_GPU_BATCH * XG_GPU_PACK_BYTES
};

typedef struct select_job {
    xg_gpu_job base;
    xg_gpu_select_arguments arguments;
} select_job;

/* The mask has a bit for each element of `axes`, and is constant along the others. */
static void begin(select_job *job, xg_queue *queue, const xg_call *call, uint32_t axes, int width)
{
    xg_gpu_select_arguments *arguments = &job->arguments;
    xg_gpu_begin(&job->base, queue, call, arguments, sizeof *arguments);
    arguments->bits = xg_gpu_add_axes(&job->base, axes);
    arguments->chunk = XG_GPU_CHUNK(width);
    arguments->chunks = xg_gpu_divide_up(arguments->bits, arguments->chunk);
    job->base.groups = arguments->chunks;
}

/* Gives `move` the mask's bits, and each chunk's count or the sum of the counts up to it. */
static xg_status read_mask(select_job *move, const xg_operand *mask, uint32_t axes, int width)
{
    const xg_call *call = move->base.call;
    select_job job;
    begin(&job, move->base.queue, call, axes, width);
    xg_gpu_bind(&job.base, MASK, mask);
    uint64_t chunks = job.arguments.chunks;
    move->arguments.bits = job.arguments.bits;
    move->arguments.chunks = chunks;
    move->arguments.has_offsets = chunks > FEW_CHUNKS;

    void **buffers = move->base.launch.buffers;
    xg_status status = call->scratch(call, chunks * job.arguments.chunk / 8, &buffers[BITS]);
    if (status == XG_OK)
        status = call->scratch(call, chunks * sizeof(uint64_t), &buffers[COUNTS]);
    if (status != XG_OK)
        return status;
    job.base.launch.buffers[BITS] = buffers[BITS];
    job.base.launch.buffers[COUNTS] = buffers[COUNTS];
    uint64_t threads = xg_gpu_max(job.arguments.chunk / BATCH_BYTES, FEWEST_THREADS);
    job.base.launch.build.group_size = (uint32_t)xg_gpu_min(threads, job.base.device->group_size);
    status = xg_gpu_run(&job.base, "mask_bits", XG_UINT8, "mask_bits");
    if (status == XG_OK && move->arguments.has_offsets)
        status = xg_gpu_accumulate(job.base.queue, call, buffers[COUNTS], chunks);
    return status;
}

/* A team copies a row, or a segment of one that is longer than a chunk. A group's rows are a power of two,
 * so that they lie in one chunk of the mask. */
static void lay_out_rows(select_job *job, int width)
{
    xg_gpu_select_arguments *arguments = &job->arguments;
    uint64_t span = xg_gpu_min(arguments->row_length, arguments->chunk);
    uint64_t lanes =
        xg_gpu_max(xg_gpu_divide_up(span * width, BATCH_BYTES), SHORTEST_ROW_BYTES / XG_GPU_PACK_BYTES);
    arguments->lane_shift = (uint16_t)xg_gpu_log2_up(xg_gpu_min(lanes, job->base.device->group_size));
    arguments->row_shift = (uint16_t)(xg_gpu_log2_up(arguments->chunk) - xg_gpu_log2_up(span));
    arguments->segments = xg_gpu_divide_up(arguments->row_length, span);
    arguments->by_segments = xg_gpu_divisor_of(arguments->segments);
    job->base.groups =
        xg_gpu_divide_up(arguments->bits, UINT64_C(1) << arguments->row_shift) * arguments->segments;
}

static xg_status run(xg_queue *queue, const xg_call *call, const xg_operand *spread, const xg_operand *mask,
                     const xg_operand *packed)
{
    int inner = call->rank - 1, width = spread->width;
    bool by_rows = mask->strides[inner] == 0 && call->extents[inner] >= SHORTEST_ROW_BYTES / width;
    select_job job;
    begin(&job, queue, call, XG_GPU_EVERY_AXIS, width);
    xg_gpu_bind(&job.base, SPREAD, spread);
    xg_gpu_bind_sequence(&job.base, PACKED, packed, call->length);
    xg_gpu_bind(&job.base, COUNT, &call->operands[COUNT]);
    xg_status status = read_mask(&job, mask, by_rows ? ~(1u << inner) : XG_GPU_EVERY_AXIS, width);
    if (status != XG_OK)
        return status;

    xg_gpu_select_arguments *arguments = &job.arguments;
    arguments->length = (uint64_t)call->length;
    arguments->row_length = by_rows ? (uint64_t)call->extents[inner] : 1;
    arguments->checked_op = call->flags & XG_CALL_CHECK_LENGTH ? (uint32_t)call->op : 0;
    if (by_rows)
        lay_out_rows(&job, width);
    arguments->tail_share = xg_gpu_power_of_two_up(xg_gpu_divide_up(arguments->length, job.base.groups));

    const char *kernel = by_rows ? "select_rows" : "select_elements";
    if (call->op == XG_OP_MASKED_SELECT_GRAD)
        kernel = by_rows ? "spread_rows" : "spread_elements";
    return xg_gpu_run(&job.base, "select", xg_gpu_variant_for(width), kernel);
}

xg_status xg_gpu_masked_select(xg_queue *queue, const xg_call *call)
{
    return run(queue, call, &call->operands[0], &call->operands[1], &call->operands[2]);
}

xg_status xg_gpu_masked_select_grad(xg_queue *queue, const xg_call *call)
{
    return run(queue, call, &call->operands[2], &call->operands[0], &call->operands[1]);
}
