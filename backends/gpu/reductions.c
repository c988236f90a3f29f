/* Launches the ops that reduce each slice and apply the result to it. That takes one launch, or two where
 * slices are split into segments. */
#include "backends/gpu/slices.h"

#include <float.h>
#include <math.h>

/* A thread takes at most this many of a slice's partials on a device that limits loops. Each costs only a
 * few turns. */
enum { LIMITED_PARTIALS = 4 * XG_GPU_LIMITED_SHARE };

/* Returns the segments for each slice, which are enough to fill the device once. Every group then combines
 * all the partials of its slice. With at most sqrt(length) / 4 segments, that reads at most half a byte for
 * each element, from the cache. */
static uint64_t choose_segments(const xg_gpu_slice_job *job)
{
    uint64_t wanted = xg_gpu_max(xg_gpu_resident_groups(job) / job->arguments.blocks, 1);
    return xg_gpu_min(wanted, (uint64_t)ceil(sqrt((double)job->arguments.length) / 4));
}

xg_status xg_gpu_run_reduction(xg_gpu_slice_job *job, const xg_call *owner, int partials)
{
    if (!xg_gpu_should_split(job))
        return xg_gpu_run_stages(job, XG_GPU_REDUCE | XG_GPU_APPLY);
    xg_gpu_split(job, choose_segments(job));
    if (job->base.device.limits_loops && job->arguments.segments / job->arguments.lanes > LIMITED_PARTIALS)
        return job->base.status == XG_OK ? XG_DECLINED : job->base.status;
    xg_status status =
        xg_gpu_allocate_partials(job, owner, XG_GPU_SCRATCH, (uint64_t)partials * job->arguments.segments);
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
    return xg_gpu_run_reduction(&job, call, 1);
}

xg_status xg_gpu_launch_masked(xg_queue *queue, const xg_call *call, const xg_gpu_slice_op *op)
{
    const double log2_e = 1.4426950408889634, max = call->dtype == XG_FLOAT64 ? DBL_MAX : FLT_MAX;
    xg_gpu_slice_job job;
    xg_gpu_begin_slices(&job, queue, call, op);
    job.arguments.flags |= call->op == XG_OP_MASKED_SOFTMAX_GRAD ? XG_GPU_MASKED : 0;
    job.arguments.index = call->diagonal;
    job.arguments.constants[0] = xg_gpu_compute_bits(call->scale, call->dtype);
    job.arguments.constants[1] = xg_gpu_compute_bits(fmin(call->scale * log2_e, max), call->dtype);
    return xg_gpu_run_reduction(&job, call, 1);
}

uint32_t xg_gpu_describe_norm(double p, xg_dtype dtype, uint64_t constants[2])
{
    /* Clamping |p| to these limits changes no result, and keeps both p and 1 / p normal in float32. */
    double clamped = p == 0 ? 0 : copysign(fmin(fmax(fabs(p), 1e-30), 1e30), p);
    constants[0] = xg_gpu_compute_bits(clamped, dtype);
    constants[1] = xg_gpu_compute_bits(clamped - 1, dtype);
    return p == 0     ? XG_GPU_NORM_0
           : p == 1   ? XG_GPU_NORM_1
           : p == 2   ? XG_GPU_NORM_2
           : isinf(p) ? XG_GPU_NORM_INFINITY
                      : XG_GPU_NORM_P;
}

static void begin_norm(xg_gpu_slice_job *job, xg_queue *queue, const xg_call *call,
                       const xg_gpu_slice_op *op)
{
    xg_gpu_begin_slices(job, queue, call, op);
    job->arguments.function = xg_gpu_describe_norm(call->p, call->dtype, job->arguments.constants);
}

xg_status xg_gpu_norm_of_array(xg_queue *queue, const xg_call *owner, void *elements, uint64_t length,
                               double p, const xg_operand *out)
{
    xg_operand x = {.data = elements, .dtype = out->dtype, .width = out->width, .strides = {1}};
    xg_call call = {.dtype = out->dtype,
                    .rank = 1,
                    .along = 1,
                    .extents = {(int64_t)length},
                    .operands = (xg_operand[]){x, *out},
                    .p = p};
    xg_gpu_slice_job job;
    begin_norm(&job, queue, &call, &xg_gpu_p_norm_op);
    return xg_gpu_run_reduction(&job, owner, 1);
}

xg_status xg_gpu_launch_norm(xg_queue *queue, const xg_call *call, const xg_gpu_slice_op *op)
{
    xg_gpu_slice_job job;
    begin_norm(&job, queue, call, op);
    return xg_gpu_run_reduction(&job, call, 1);
}

xg_status xg_gpu_launch_norm_grad(xg_queue *queue, const xg_call *call, const xg_gpu_slice_op *op)
{
    xg_gpu_slice_job job;
    begin_norm(&job, queue, call, op);
    bool has_out = call->operands[1].data != NULL;
    if (isinf(call->p) || (!has_out && call->p != 0 && call->p != 1))
        return xg_gpu_run_reduction(&job, call, 1);

    /* There is neither a norm to find nor ties to count, so the tiles are independent and one pass will
     * do. */
    xg_gpu_split(&job, job.arguments.tiles);
    return xg_gpu_run_stages(&job, XG_GPU_APPLY);
}
