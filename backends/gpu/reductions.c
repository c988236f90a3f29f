/* Launches the ops that reduce each slice and apply the result to it: once, or twice where slices are split
 * into segments. */
#include "backends/gpu/slices.h"

#include <math.h>
#include <string.h>

/* One wave of groups will do. Every group combines all the partials of its slice. With no more than
 * sqrt(length) / 4 segments, that is at most half a byte for each element, from the cache. */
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
    if (job->op->outputs == 0)
        job->base.groups = job->arguments.blocks;
    return status == XG_OK ? xg_gpu_run_stages(job, XG_GPU_COMBINE | XG_GPU_APPLY) : status;
}

static xg_status run_op(xg_queue *queue, const xg_call *call, const xg_gpu_slice_op *op)
{
    xg_gpu_slice_job job;
    xg_gpu_begin_slices(&job, queue, call, op);
    return run(&job);
}

xg_status xg_gpu_softmax(xg_queue *queue, const xg_call *call)
{
    static const xg_gpu_slice_op op = {"softmax",     .inputs = 1,     .outputs = 1,
                                       .operands = 2, .order = {0, 1}, .kept_inputs = 1};
    return run_op(queue, call, &op);
}

xg_status xg_gpu_softmax_grad(xg_queue *queue, const xg_call *call)
{
    static const xg_gpu_slice_op op = {"softmax_grad", .inputs = 2,        .outputs = 1,
                                       .operands = 3,  .order = {0, 1, 2}, .kept_inputs = 2};
    return run_op(queue, call, &op);
}

static uint64_t number_bits(const xg_gpu_slice_job *job, double value)
{
    uint64_t wide_bits;
    uint32_t narrow_bits;
    memcpy(&wide_bits, &value, sizeof wide_bits);
    memcpy(&narrow_bits, &(float){(float)value}, sizeof narrow_bits);
    return xg_gpu_number_width(job) == 8 ? wide_bits : narrow_bits;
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

    /* No result changes beyond these limits, and within them p and 1 / p are normal floats. */
    p = p == 0 ? 0 : copysign(fmin(fmax(fabs(p), 1e-30), 1e30), p);
    job->arguments.constants[0] = number_bits(job, p);
    job->arguments.constants[1] = number_bits(job, p - 1);
}

xg_status xg_gpu_p_norm(xg_queue *queue, const xg_call *call)
{
    static const xg_gpu_slice_op op = {"p_norm", .inputs = 1, .operands = 2, .order = {0, 1}};
    xg_gpu_slice_job job;
    begin_norm(&job, queue, call, &op);
    return run(&job);
}

xg_status xg_gpu_p_norm_grad(xg_queue *queue, const xg_call *call)
{
    static const xg_gpu_slice_op op = {"p_norm_grad", .inputs = 1,           .outputs = 1,
                                       .operands = 4, .order = {0, 3, 1, 2}, .kept_inputs = 1};
    xg_gpu_slice_job job;
    begin_norm(&job, queue, call, &op);
    bool has_out = call->operands[1].data != NULL;
    if (isinf(call->p) || (!has_out && call->p != 0 && call->p != 1))
        return run(&job);

    /* There is neither a norm to find nor ties to count, so each tile stands alone. */
    xg_gpu_split(&job, job.arguments.tiles);
    return xg_gpu_run_stages(&job, XG_GPU_APPLY);
}
