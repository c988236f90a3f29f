/* Launches the ops that scan each slice. Where slices are split, each group takes one tile. The tiles'
 * partials are then scanned between launches, by the scan primitive:
 *
 *     slice      | tile 0 | tile 1 | tile 2 | tile 3 |
 *     REDUCE       p0       p1       p2                  in scratch memory
 *     scanned      p0       p0..p1   p0..p2              in place
 *     APPLY        -        p0       p0..p1   p0..p2     the carry into each tile
 */
#include "backends/gpu/slices.h"

/* The scratch buffers of a launch. */
enum { PARTIALS = XG_GPU_SCRATCH, BACKWARD_PARTIALS };

/* Returns the description of the scan primitive, which has keys and maxima only in a float dtype. */
static const xg_gpu_slice_op *primitive_for(xg_dtype dtype)
{
    static const xg_gpu_slice_op integers = {"scan",        .inputs = 1,     .outputs = 1,
                                             .operands = 2, .order = {0, 2}, .scans = true};
    static const xg_gpu_slice_op floats = {"scan",        .inputs = 2,           .outputs = 2,
                                           .operands = 4, .order = {0, 1, 2, 3}, .scans = true};
    return xg_dtypes[dtype].kind == XG_KIND_FLOAT ? &floats : &integers;
}

static void begin(xg_gpu_slice_job *job, xg_queue *queue, const xg_call *call, const xg_gpu_slice_op *op)
{
    xg_gpu_begin_slices(job, queue, call, op);
    if (call->flags & XG_SCAN_EXCLUSIVE)
        job->arguments.flags |= XG_GPU_EXCLUSIVE;
    if (!(call->flags & XG_SCAN_REVERSE))
        return;

    /* The kernels always scan forward, so they are given each slice from its other end. */
    xg_gpu_slice_arguments *arguments = &job->arguments;
    arguments->flags |= XG_GPU_REVERSE;
    for (int slot = 0; slot < op->operands; slot++) {
        if (job->base.launch.buffers[slot])
            arguments->nest.operands[slot].offset +=
                (arguments->length - 1) * (uint64_t)arguments->strides[slot];
        arguments->strides[slot] = -arguments->strides[slot];
    }
}

/* Runs the scan `call`. `owner` is the runtime's call, which supplies the scratch memory for the calls that
 * this file makes up. */
static xg_status run(xg_queue *queue, const xg_call *call, const xg_call *owner, const xg_gpu_slice_op *op);

/* Runs the scan primitive in place on `rows` rows of `length` entries, in the buffer and dtype of `keys`.
 * If `step` is 1 an entry is a term, and if it is 2 an entry is a key followed by a term. */
static xg_status scan_in_place(xg_queue *queue, const xg_call *owner, xg_operand keys, uint64_t rows,
                               uint64_t length, int step)
{
    keys.strides[0] = step * (int64_t)length;
    keys.strides[1] = step;
    xg_operand terms = keys;
    terms.offset = (uint64_t)(step - 1) * keys.width;
    xg_call call = {
        .rank = 2,
        .along = 2,
        .extents = {(int64_t)rows, (int64_t)length},
        .operands = (xg_operand[]){terms, keys, terms, keys},
    };
    return run(queue, &call, owner, primitive_for(keys.dtype));
}

/* Launches `stages` to write a partial for each tile but the last into the scratch buffer `slot`. Then
 * scans those partials, which makes them the carries into the following tiles. */
static xg_status find_carries(xg_gpu_slice_job *job, const xg_call *owner, int slot, uint32_t stages)
{
    uint64_t boundaries = job->arguments.tiles - 1;
    xg_status status = xg_gpu_allocate_partials(job, owner, slot, boundaries);
    if (status == XG_OK)
        status = xg_gpu_run_stages(job, stages);
    if (status != XG_OK || boundaries == 1)
        return status;
    xg_operand partials = {.data = job->base.launch.buffers[slot],
                           .dtype = xg_gpu_compute_dtype(job),
                           .width = xg_gpu_compute_width(job)};
    return scan_in_place(job->base.queue, owner, partials, job->arguments.slices, boundaries, 2);
}

static xg_status run(xg_queue *queue, const xg_call *call, const xg_call *owner, const xg_gpu_slice_op *op)
{
    xg_gpu_slice_job job;
    begin(&job, queue, call, op);
    if (!xg_gpu_should_split(&job))
        return xg_gpu_run_stages(&job, XG_GPU_APPLY);
    xg_gpu_split(&job, job.arguments.tiles);
    xg_status status = find_carries(&job, owner, PARTIALS, XG_GPU_REDUCE);
    return status == XG_OK ? xg_gpu_run_stages(&job, XG_GPU_COMBINE | XG_GPU_APPLY) : status;
}

xg_status xg_gpu_accumulate(xg_queue *queue, const xg_call *call, void *elements, uint64_t length)
{
    xg_operand terms = {.data = elements, .dtype = XG_INT64, .width = sizeof(int64_t)};
    return scan_in_place(queue, call, terms, 1, length, 1);
}

xg_status xg_gpu_scan(xg_queue *queue, const xg_call *call)
{
    return run(queue, call, call, primitive_for(call->operands[0].dtype));
}

xg_status xg_gpu_launch_scan(xg_queue *queue, const xg_call *call, const xg_gpu_slice_op *op)
{
    return run(queue, call, call, op);
}

/* The gradient takes a slice's tiles from last to first, and needs the forward scan's carry into each. */
xg_status xg_gpu_launch_scan_grad(xg_queue *queue, const xg_call *call, const xg_gpu_slice_op *op)
{
    xg_gpu_slice_job job;
    begin(&job, queue, call, op);
    xg_status status = XG_OK;
    if (!xg_gpu_should_split(&job)) {
        if (job.arguments.tiles > 1)
            status = xg_gpu_allocate_partials(&job, call, PARTIALS, job.arguments.tiles - 1);
        return status == XG_OK ? xg_gpu_run_stages(&job, XG_GPU_REDUCE | XG_GPU_APPLY) : status;
    }
    xg_gpu_split(&job, job.arguments.tiles);
    status = find_carries(&job, call, PARTIALS, XG_GPU_REDUCE);
    if (status == XG_OK)
        status = find_carries(&job, call, BACKWARD_PARTIALS, XG_GPU_COMBINE);
    return status == XG_OK ? xg_gpu_run_stages(&job, XG_GPU_COMBINE | XG_GPU_APPLY) : status;
}
