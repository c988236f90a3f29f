/* Launches masked_select, its gradient and masked_scatter. One launch turns the mask into bits and counts
 * them in each chunk, and another moves the elements. If there are many chunks, the scan primitive sums
 * their counts in between. */
#include "backends/gpu/job.h"

/* The slots of the kernels. Only mask_bits reads the mask, so the others have x in its place. */
enum { EXPANDED, MASK, X = MASK, COMPRESSED, COUNT, BITS = XG_GPU_SCRATCH, COUNTS };

enum {
    /* Up to this many chunks, each group adds up the counts for itself, with one load in each thread. */
    MAX_UNSCANNED_CHUNKS = XG_GPU_FORCE_WIDE ? 1 : XG_GPU_GROUP_SIZE,

    /* Where the mask is constant along rows of at least this size, whole rows are copied. */
    MIN_ROW_BYTES = 64,

    /* A group of mask_bits is at least one warp. */
    MIN_THREADS = 32,

    /* A thread loads this many bytes at once. */
    BATCH_BYTES = XG_GPU_BATCH * XG_GPU_VEC_BYTES
};

/* A call's operands by their roles. `x` is NULL unless the op is masked_scatter. */
typedef struct roles {
    const xg_operand *expanded, *mask, *compressed, *count, *x;
} roles;

typedef struct select_job {
    xg_gpu_job base;
    xg_gpu_select_arguments arguments;
} select_job;

/* Starts a job whose mask has a bit for each element of `axes`. `width` is the bytes in a selected element,
 * which sets the size of a chunk. */
static void begin(select_job *job, xg_queue *queue, const xg_call *call, uint32_t axes, int width)
{
    xg_gpu_select_arguments *arguments = &job->arguments;
    xg_gpu_begin(&job->base, queue, call, arguments, sizeof *arguments);
    arguments->bits = xg_gpu_add_axes(&job->base, axes);
    arguments->chunk = XG_GPU_CHUNK(width);
    arguments->chunks = xg_gpu_divide_up(arguments->bits, arguments->chunk);
    job->base.groups = arguments->chunks;
}

/* Queues the work that gives the job `move` its two scratch buffers. One has the mask's bits. The other has
 * each chunk's count, or with has_offsets the sum of the counts up to and including it. */
static xg_status read_mask(select_job *move, const xg_operand *mask, uint32_t axes, int width)
{
    const xg_call *call = move->base.call;
    select_job job;
    begin(&job, move->base.queue, call, axes, width);
    xg_gpu_bind(&job.base, MASK, mask);
    uint64_t chunks = job.arguments.chunks;
    move->arguments.bits = job.arguments.bits;
    move->arguments.chunks = chunks;
    move->arguments.has_offsets = chunks > MAX_UNSCANNED_CHUNKS;

    void **buffers = move->base.launch.buffers;
    xg_status status = call->scratch(call, chunks * job.arguments.chunk / 8, &buffers[BITS]);
    if (status == XG_OK)
        status = call->scratch(call, chunks * sizeof(uint64_t), &buffers[COUNTS]);
    if (status != XG_OK)
        return status;
    job.base.launch.buffers[BITS] = buffers[BITS];
    job.base.launch.buffers[COUNTS] = buffers[COUNTS];
    uint64_t threads = xg_gpu_max(job.arguments.chunk / BATCH_BYTES, MIN_THREADS);
    job.base.launch.build.group_size = (uint32_t)xg_gpu_min(threads, job.base.device.group_size);
    status = xg_gpu_run_kernel(&job.base, "mask_bits", XG_UINT8, "mask_bits");
    if (status == XG_OK && move->arguments.has_offsets)
        status = xg_gpu_accumulate(job.base.queue, call, buffers[COUNTS], chunks);
    return status;
}

/* Chooses the groups for copying whole rows. A team copies one row, or one segment of a row that is longer
 * than a chunk. A group takes a power of two of rows, so that their bits lie in one chunk. */
static void lay_out_rows(select_job *job, int width)
{
    xg_gpu_select_arguments *arguments = &job->arguments;
    uint64_t span = xg_gpu_min(arguments->row_length, arguments->chunk);
    uint64_t lanes =
        xg_gpu_max(xg_gpu_divide_up(span * width, BATCH_BYTES), MIN_ROW_BYTES / XG_GPU_VEC_BYTES);
    arguments->lane_shift = (uint16_t)xg_gpu_log2_up(xg_gpu_min(lanes, job->base.device.group_size));
    arguments->row_shift = (uint16_t)(xg_gpu_log2_up(arguments->chunk) - xg_gpu_log2_up(span));
    arguments->segments = xg_gpu_divide_up(arguments->row_length, span);
    arguments->by_segments = xg_gpu_divisor_of(arguments->segments);
    job->base.groups =
        xg_gpu_divide_up(arguments->bits, UINT64_C(1) << arguments->row_shift) * arguments->segments;
}

/* Zeroes the whole compressed side, for a device on which the selection's few groups could not loop over
 * its tail. */
static xg_status clear(xg_queue *queue, const xg_operand *compressed, int64_t length)
{
    char zero[XG_MAX_WIDTH] = {0};
    xg_operand source = {zero, 0, compressed->dtype, compressed->width, XG_OPERAND_CONSTANT, {0}};
    xg_call call = {.rank = 1, .extents = {length}, .operands = (xg_operand[]){source, *compressed}};
    return xg_gpu_copy(queue, &call);
}

static xg_status run(xg_queue *queue, const xg_call *call, roles operands, bool expands)
{
    int inner = call->rank - 1, width = operands.expanded->width;
    bool by_rows = operands.mask->strides[inner] == 0 && call->extents[inner] >= MIN_ROW_BYTES / width;
    select_job job;
    begin(&job, queue, call, XG_GPU_EVERY_AXIS, width);
    xg_gpu_bind(&job.base, EXPANDED, operands.expanded);
    if (operands.x)
        xg_gpu_bind(&job.base, X, operands.x);
    xg_gpu_bind_sequence(&job.base, COMPRESSED, operands.compressed, call->length);
    xg_gpu_bind(&job.base, COUNT, operands.count);
    xg_status status = read_mask(&job, operands.mask, by_rows ? ~(1u << inner) : XG_GPU_EVERY_AXIS, width);
    if (status != XG_OK)
        return status;

    const char *kernel = by_rows ? "compress_rows" : "compress_elements";
    if (expands)
        kernel = by_rows ? "expand_rows" : operands.x ? "scatter_elements" : "expand_elements";
    xg_gpu_choose_kernel(&job.base, "select", xg_gpu_variant_for(width), kernel);

    xg_gpu_select_arguments *arguments = &job.arguments;
    arguments->length = (uint64_t)call->length;
    arguments->row_length = by_rows ? (uint64_t)call->extents[inner] : 1;
    arguments->checked_op = call->flags & XG_CALL_CHECK_LENGTH ? (uint32_t)call->op : 0;
    if (by_rows)
        lay_out_rows(&job, width);
    arguments->tail_share = xg_gpu_power_of_two_up(xg_gpu_divide_up(arguments->length, job.base.groups));
    if (!expands && job.base.status == XG_OK &&
        xg_gpu_limit_block(&job.base, arguments->tail_share) < arguments->tail_share) {
        arguments->tail_share = 0;
        status = clear(queue, operands.compressed, call->length);
    }
    return status == XG_OK ? xg_gpu_run(&job.base) : status;
}

xg_status xg_gpu_masked_select(xg_queue *queue, const xg_call *call)
{
    const xg_operand *operands = call->operands;
    return run(queue, call, (roles){&operands[0], &operands[1], &operands[2], &operands[3], NULL}, false);
}

xg_status xg_gpu_masked_select_grad(xg_queue *queue, const xg_call *call)
{
    const xg_operand *operands = call->operands;
    return run(queue, call, (roles){&operands[2], &operands[0], &operands[1], &operands[3], NULL}, true);
}

xg_status xg_gpu_masked_scatter(xg_queue *queue, const xg_call *call)
{
    const xg_operand *operands = call->operands;
    return run(queue, call, (roles){&operands[3], &operands[1], &operands[2], &operands[4], &operands[0]},
               true);
}
