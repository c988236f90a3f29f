/* Launches the kernels that work along one axis, in tiles. Slices that fit a tile take one launch. Longer
 * ones are summarised a part at a time, and the summaries are then a shorter problem of the same kind. */
#include "backends/gpu/job.h"

#include <math.h>
#include <string.h>

enum {
    SUMMARIES = XG_GPU_SCRATCH,
    BACKWARD_SUMMARIES,

    /* A full tile is a run for each thread of a full group. */
    RUNS_IN_TILE = XG_GPU_GROUP_SIZE,

    /* A tile of columns is at least a sector wide. One that can't hold them whole is this many. */
    SECTOR_BYTES = 32,
    SPLIT_COLUMNS = 16
};

/* A job on the summaries of another, with the nest that it refers to. */
typedef struct upper_job {
    xg_gpu_job job;
    xg_call nest;
    xg_operand operands[XG_GPU_OPERANDS];
} upper_job;

static xg_dtype dtype_of(const xg_gpu_job *job)
{
    return job->call->operands[0].dtype;
}

/* Bytes in the type that is computed in. */
static uint16_t number_width(const xg_gpu_job *job)
{
    return job->call->operands[0].width == 8 ? 8 : 4;
}

static uint64_t power_of_two_down(uint64_t n)
{
    return UINT64_C(1) << xg_gpu_log2_up(n + 1) >> 1;
}

static void cut(xg_gpu_job *job)
{
    xg_gpu_arguments *arguments = &job->arguments;
    uint64_t width = job->call->operands[0].width, slices = xg_gpu_slices(job);
    uint64_t tile = job->device->tile_bytes / number_width(job),
             runs = XG_GPU_PAIR_BYTES / 2 / number_width(job);
    uint64_t length = arguments->count / slices, span = xg_gpu_min(length, tile);
    uint64_t every_column = UINT64_C(1) << xg_gpu_log2_up(slices);
    bool columns = xg_gpu_has_columns(job);
    if (columns && length * xg_gpu_min(SECTOR_BYTES / width, every_column) > tile)
        span = tile / xg_gpu_min(SPLIT_COLUMNS, every_column);

    arguments->lane_shift = xg_gpu_log2_up(xg_gpu_divide_up(span, tile / RUNS_IN_TILE));
    uint64_t breadth = xg_gpu_min(tile / span, runs >> arguments->lane_shift);
    if (columns) {
        breadth = xg_gpu_min(power_of_two_down(breadth), every_column);
        arguments->column_shift = xg_gpu_log2_up(xg_gpu_divide_up(breadth * width, XG_GPU_PACK_BYTES));
        xg_gpu_cut(job, span, breadth);
    } else {
        xg_gpu_cut(job, breadth, span);
    }
}

static void begin(xg_gpu_job *job, xg_queue *queue, const xg_call *call, int operands)
{
    xg_gpu_begin(job, queue, call);
    xg_gpu_bind_first(job, operands);
    cut(job);
}

static xg_status run(xg_gpu_job *job, uint32_t stage, const char *family, const char *kernel)
{
    job->arguments.stage = stage;
    return xg_gpu_run(job, family, dtype_of(job), kernel);
}

static uint32_t last_stage(const xg_gpu_job *job)
{
    return job->arguments.parts == 1 ? XG_GPU_WHOLE : XG_GPU_APPLY;
}

/* Has the kernel write a pair for each part of each slice, to new scratch memory of the call's. */
static xg_status summarise(xg_gpu_job *job, const xg_call *call, int slot, const char *family,
                           const char *kernel)
{
    uint64_t size = xg_gpu_slices(job) * job->arguments.parts * 2 * number_width(job);
    xg_status status = call->scratch(call, size, &job->buffers[slot]);
    if (status != XG_OK)
        return status;
    return run(job, slot == SUMMARIES ? XG_GPU_SUMMARISE : XG_GPU_SUMMARISE_BACKWARD, family, kernel);
}

/* Its operands are the pairs' (sums, tops), as inputs and again as outputs. */
static void begin_upper(upper_job *upper, const xg_gpu_job *lower, int slot)
{
    int64_t parts = (int64_t)lower->arguments.parts;
    uint16_t width = number_width(lower);
    for (int i = 0; i < XG_GPU_OPERANDS; i++) {
        upper->operands[i] = (xg_operand){
            .data = lower->buffers[slot],
            .offset = i % 2 ? 0 : width,
            .dtype = width == 4 ? XG_FLOAT32 : dtype_of(lower),
            .width = width,
            .strides = {2 * parts, 2},
        };
    }
    upper->nest = (xg_call){
        .rank = 2,
        .along = 2,
        .extents = {(int64_t)xg_gpu_slices(lower), parts},
        .operands = upper->operands,
    };
    begin(&upper->job, lower->queue, &upper->nest, XG_GPU_OPERANDS);
}

/* Replaces the job's summaries by one for each slice. */
static xg_status merge(xg_gpu_job *job, const xg_gpu_job *lower, uint32_t weighing)
{
    upper_job upper;
    begin_upper(&upper, lower, SUMMARIES);
    upper.job.arguments.function = weighing;
    upper.job.arguments.constants[0] = job->arguments.constants[0];
    xg_status status = summarise(&upper.job, job->call, SUMMARIES, "merge", "merge");
    job->buffers[SUMMARIES] = upper.job.buffers[SUMMARIES];
    return status == XG_OK && upper.job.arguments.parts > 1 ? merge(job, &upper.job, weighing) : status;
}

/* If slices have several parts, gives the job their totals. */
static xg_status find_totals(xg_gpu_job *job, uint32_t weighing, const char *family, const char *kernel)
{
    if (job->arguments.parts == 1)
        return XG_OK;
    xg_status status = summarise(job, job->call, SUMMARIES, family, kernel);
    return status == XG_OK ? merge(job, job, weighing) : status;
}

/* If slices have several parts, gives the job what is carried into each, in the direction of the slot. */
static xg_status find_carries(xg_gpu_job *job, const xg_call *call, int slot, const char *family,
                              const char *kernel)
{
    if (job->arguments.parts == 1)
        return XG_OK;
    xg_status status = summarise(job, call, slot, family, kernel);
    if (status != XG_OK)
        return status;
    upper_job upper;
    begin_upper(&upper, job, slot);
    bool reverse = ((job->arguments.flags & XG_GPU_REVERSE) != 0) != (slot == BACKWARD_SUMMARIES);
    upper.job.arguments.flags |= XG_GPU_EXCLUSIVE | (reverse ? XG_GPU_REVERSE : 0);
    status = find_carries(&upper.job, call, SUMMARIES, "scan", "scan");
    return status == XG_OK ? run(&upper.job, last_stage(&upper.job), "scan", "scan") : status;
}

static void begin_scan(xg_gpu_job *job, xg_queue *queue, const xg_call *call, int operands)
{
    begin(job, queue, call, operands);
    if (call->flags & XG_SCAN_EXCLUSIVE)
        job->arguments.flags |= XG_GPU_EXCLUSIVE;
    if (call->flags & XG_SCAN_REVERSE)
        job->arguments.flags |= XG_GPU_REVERSE;
}

static xg_status run_scan(xg_queue *queue, const xg_call *call, int operands, const char *family)
{
    xg_gpu_job job;
    begin_scan(&job, queue, call, operands);
    xg_status status = find_carries(&job, call, SUMMARIES, family, family);
    return status == XG_OK ? run(&job, last_stage(&job), family, family) : status;
}

xg_status xg_gpu_scan(xg_queue *queue, const xg_call *call)
{
    return run_scan(queue, call, 4, "scan");
}

xg_status xg_gpu_logcumsumexp(xg_queue *queue, const xg_call *call)
{
    return run_scan(queue, call, 2, "logcumsumexp");
}

xg_status xg_gpu_logcumsumexp_grad(xg_queue *queue, const xg_call *call)
{
    xg_gpu_job job;
    begin_scan(&job, queue, call, 3);
    xg_status status = find_carries(&job, call, SUMMARIES, "logcumsumexp", "logcumsumexp");
    if (status == XG_OK)
        status = find_carries(&job, call, BACKWARD_SUMMARIES, "logcumsumexp", "logcumsumexp_grad");
    return status == XG_OK ? run(&job, last_stage(&job), "logcumsumexp", "logcumsumexp_grad") : status;
}

static xg_status run_softmax(xg_queue *queue, const xg_call *call, int operands, uint32_t weighing,
                             const char *kernel)
{
    xg_gpu_job job;
    begin(&job, queue, call, operands);
    xg_status status = find_totals(&job, weighing, "softmax", kernel);
    return status == XG_OK ? run(&job, last_stage(&job), "softmax", kernel) : status;
}

xg_status xg_gpu_softmax(xg_queue *queue, const xg_call *call)
{
    return run_softmax(queue, call, 2, XG_GPU_WEIGH_EXPONENTIAL, "softmax");
}

xg_status xg_gpu_softmax_grad(xg_queue *queue, const xg_call *call)
{
    return run_softmax(queue, call, 3, XG_GPU_WEIGH_EQUALLY, "softmax_grad");
}

static uint64_t number_bits(const xg_gpu_job *job, double value)
{
    uint64_t wide_bits;
    uint32_t narrow_bits;
    memcpy(&wide_bits, &value, sizeof wide_bits);
    memcpy(&narrow_bits, &(float){(float)value}, sizeof narrow_bits);
    return number_width(job) == 8 ? wide_bits : narrow_bits;
}

static void begin_norm(xg_gpu_job *job, xg_queue *queue, const xg_call *call, int operands)
{
    begin(job, queue, call, operands);
    double p = call->p;
    job->arguments.function = p == 0 || p == 1 ? XG_GPU_WEIGH_EQUALLY
                              : p == 2         ? XG_GPU_WEIGH_SQUARE
                              : isinf(p)       ? XG_GPU_WEIGH_TIES
                                               : XG_GPU_WEIGH_POWER;

    /* No result changes beyond these limits, and within them p and 1 / p are normal floats. */
    if (p != 0)
        p = copysign(fmin(fmax(fabs(p), 1e-30), 1e30), p);
    job->arguments.constants[0] = number_bits(job, p);
    job->arguments.constants[1] = number_bits(job, p - 1);
}

xg_status xg_gpu_p_norm(xg_queue *queue, const xg_call *call)
{
    xg_gpu_job job;
    begin_norm(&job, queue, call, 2);
    if (job.arguments.parts == 1)
        return run(&job, XG_GPU_WHOLE, "p_norm", "p_norm");
    xg_status status = find_totals(&job, job.arguments.function, "p_norm", "p_norm");
    if (status != XG_OK)
        return status;

    /* What is left is one result for each slice, so the slices may as well be one element long. */
    void *totals = job.buffers[SUMMARIES];
    xg_call results = *call;
    results.extents[xg_gpu_log2_up(call->along)] = 1;
    begin_norm(&job, queue, &results, 2);
    job.buffers[SUMMARIES] = totals;
    return run(&job, XG_GPU_APPLY, "p_norm", "p_norm");
}

xg_status xg_gpu_p_norm_grad(xg_queue *queue, const xg_call *call)
{
    xg_gpu_job job;
    begin_norm(&job, queue, call, 4);
    uint32_t weighing = job.arguments.function;
    bool has_out = call->operands[1].data != NULL;
    if (weighing == XG_GPU_WEIGH_EQUALLY || (has_out && weighing != XG_GPU_WEIGH_TIES))
        return run(&job, XG_GPU_APPLY, "p_norm", "p_norm_grad");
    xg_status status =
        find_totals(&job, has_out ? XG_GPU_WEIGH_EQUALLY : weighing, "p_norm", "p_norm_grad");
    return status == XG_OK ? run(&job, last_stage(&job), "p_norm", "p_norm_grad") : status;
}
