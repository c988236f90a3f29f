/* Launches the ops that reduce each slice and apply the result to it. That takes one launch, or two where
 * slices are split into segments. */
#include "backends/gpu/slices.h"

#include <math.h>
#include <string.h>

/* Returns the segments for each slice, which are enough to fill the device once. Every group then combines
 * all the partials of its slice. With at most sqrt(length) / 4 segments, that reads at most half a byte for
 * each element, from the cache. */
static uint64_t choose_segments(const xg_gpu_slice_job *job)
{
    uint64_t wanted = xg_gpu_max(xg_gpu_resident_groups(job) / job->arguments.blocks, 1);
    return xg_gpu_min(wanted, (uint64_t)ceil(sqrt((double)job->arguments.length) / 4));
}

static xg_status run(xg_gpu_slice_job *job)
{
    if (!xg_gpu_should_split(job))
        return xg_gpu_run_stages(job, XG_GPU_REDUCE | XG_GPU_APPLY);
    xg_gpu_split(job, choose_segments(job));
    xg_status status =
        xg_gpu_allocate_partials(job, job->base.call, XG_GPU_SCRATCH, job->arguments.segments);
    if (status == XG_OK)
        status = xg_gpu_run_stages(job, XG_GPU_REDUCE);
    /* An op with only one result for each slice needs only one group to combine that slice's partials. */
    if (job->op->outputs == 0)
        job->base.groups = job->arguments.blocks;
    return status == XG_OK ? xg_gpu_run_stages(job, XG_GPU_COMBINE | XG_GPU_APPLY) : status;
}

xg_status xg_gpu_launch_reduction(xg_queue *queue, const xg_call *call, const xg_gpu_slice_op *op)
{
    xg_gpu_slice_job job;
    xg_gpu_begin_slices(&job, queue, call, op);
    return run(&job);
}

/* Returns the bits of `value` as the kernel's compute_t. */
static uint64_t compute_bits(const xg_gpu_slice_job *job, double value)
{
    uint64_t wide_bits;
    uint32_t narrow_bits;
    memcpy(&wide_bits, &value, sizeof wide_bits);
    memcpy(&narrow_bits, &(float){(float)value}, sizeof narrow_bits);
    return xg_gpu_compute_width(job) == 8 ? wide_bits : narrow_bits;
}

static void begin_norm(xg_gpu_slice_job *job, xg_queue *queue, const xg_call *call,
                       const xg_gpu_slice_op *op)
{
    xg_gpu_begin_slices(job, queue, call, op);
    double p = call->p;
    job->arguments.function = p == 0     ? XG_GPU_NORM_0
                              : p == 1   ? XG_GPU_NORM_1
                              : p == 2   ? XG_GPU_NORM_2
                              : isinf(p) ? XG_GPU_NORM_INFINITY
                                         : XG_GPU_NORM_P;

    /* Clamping |p| to these limits changes no result, and keeps both p and 1 / p normal in float32. */
    p = p == 0 ? 0 : copysign(fmin(fmax(fabs(p), 1e-30), 1e30), p);
    job->arguments.constants[0] = compute_bits(job, p);
    job->arguments.constants[1] = compute_bits(job, p - 1);
}

xg_status xg_gpu_launch_norm(xg_queue *queue, const xg_call *call, const xg_gpu_slice_op *op)
{
    xg_gpu_slice_job job;
    begin_norm(&job, queue, call, op);
    return run(&job);
}

xg_status xg_gpu_launch_norm_grad(xg_queue *queue, const xg_call *call, const xg_gpu_slice_op *op)
{
    xg_gpu_slice_job job;
    begin_norm(&job, queue, call, op);
    bool has_out = call->operands[1].data != NULL;
    if (isinf(call->p) || (!has_out && call->p != 0 && call->p != 1))
        return run(&job);

    /* There is neither a norm to find nor ties to count, so the tiles are independent and one pass will
     * do. */
    xg_gpu_split(&job, job.arguments.tiles);
    return xg_gpu_run_stages(&job, XG_GPU_APPLY);
}
