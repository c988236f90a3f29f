#include "backends/gpu/job.h"

#include <string.h>

/* A test build sets this to 1, so that small tensors take the path of those with over 2^31 elements, and
 * small grids that of those that take several launches. */
#ifndef XG_GPU_FORCE_WIDE
#define XG_GPU_FORCE_WIDE 0
#endif

enum { MOST_GROUPS = XG_GPU_FORCE_WIDE ? 3 : 1 << 23 };

#define SAME(ours, theirs) _Static_assert((int)(ours) == (int)(theirs), #ours " differs from " #theirs)
SAME(XG_GPU_BOOL, XG_BOOL);
SAME(XG_GPU_COMPLEX128, XG_COMPLEX128);
SAME(XG_GPU_ADD, XG_FUNCTION_ADD);
SAME(XG_GPU_MINIMUM, XG_FUNCTION_MINIMUM);
SAME(XG_GPU_MAX_RANK, XG_MAX_RANK);
_Static_assert(sizeof(xg_gpu_arguments) + XG_GPU_BUFFERS * sizeof(uint64_t) <= 1024,
               "OpenCL promises no more bytes of arguments");

/* Granlund and Montgomery's multiplier, 2^bits * (2^shift - value) / value + 1, which is exact for
 * dividends below 2^(bits - 1). */
static xg_gpu_divisor divisor_of(const xg_gpu_job *job, uint64_t value)
{
    uint32_t shift = xg_gpu_log2_up(value);
    uint64_t remainder = (UINT64_C(1) << shift) - value, quotient = 0;
    if (job->arguments.flags & XG_GPU_WIDE) {
        for (int bit = 0; bit < 64; bit++) {
            remainder *= 2;
            quotient = quotient * 2 + (remainder >= value);
            remainder -= remainder >= value ? value : 0;
        }
    } else {
        quotient = (remainder << 32) / value;
    }
    return (xg_gpu_divisor){value, quotient + 1, shift};
}

static bool is_along(const xg_call *call, int axis)
{
    return (call->along >> axis & 1) != 0;
}

/* Lists the call's axes innermost first, those of the innermost one's kind before the others. Returns how
 * many are of that kind: they make up a row of the matrix. */
static int order_axes(const xg_call *call, int *order)
{
    int count = 0;
    for (int axis = call->rank - 1; axis >= 0; axis--)
        if (is_along(call, axis) == is_along(call, call->rank - 1))
            order[count++] = axis;
    int in_row = count;
    for (int axis = call->rank - 1; axis >= 0; axis--)
        if (is_along(call, axis) != is_along(call, call->rank - 1))
            order[count++] = axis;
    return in_row;
}

void xg_gpu_begin(xg_gpu_job *job, xg_queue *queue, const xg_call *call)
{
    *job = (xg_gpu_job){.queue = queue, .device = queue->state, .call = call};
    xg_gpu_arguments *arguments = &job->arguments;
    int order[XG_MAX_RANK] = {0};
    int in_row = order_axes(call, order);
    arguments->rank = (uint32_t)call->rank;
    arguments->length = (uint64_t)call->length;
    arguments->function = (uint32_t)call->function;
    arguments->rows = arguments->columns = 1;
    for (int i = 0; i < call->rank; i++)
        *(i < in_row ? &arguments->columns : &arguments->rows) *= (uint64_t)call->extents[order[i]];
    arguments->count = arguments->rows * arguments->columns;
    if (XG_GPU_FORCE_WIDE || xg_gpu_max(arguments->count, arguments->length) > INT32_MAX)
        arguments->flags |= XG_GPU_WIDE;
    if (call->along && !is_along(call, call->rank - 1))
        arguments->flags |= XG_GPU_COLUMNS;
    for (int i = 0; i < call->rank; i++)
        arguments->extents[i] = divisor_of(job, (uint64_t)call->extents[order[i]]);
}

static void bind_constant(xg_gpu_job *job, const xg_operand *operand)
{
    for (size_t at = 0; at < sizeof job->arguments.constants; at += operand->width)
        memcpy((char *)job->arguments.constants + at, (const char *)operand->data + operand->offset,
               operand->width);
}

void xg_gpu_bind(xg_gpu_job *job, int slot, const xg_operand *operand)
{
    if (!operand->data)
        return;
    if (operand->flags & XG_OPERAND_CONSTANT) {
        bind_constant(job, operand);
        return;
    }
    job->buffers[slot] = operand->data;
    xg_gpu_operand *bound = &job->arguments.operands[slot];
    *bound = (xg_gpu_operand){
        .offset = operand->offset,
        .linear = true,
        .dtype = (uint16_t)operand->dtype,
        .accumulate = (operand->flags & XG_OPERAND_ACCUMULATE) != 0,
    };
    int order[XG_MAX_RANK] = {0};
    order_axes(job->call, order);
    uint64_t linear_stride = (uint64_t)operand->strides[order[0]];
    for (int i = 0; i < job->call->rank; i++) {
        uint64_t extent = job->arguments.extents[i].value;
        bound->strides[i] = operand->strides[order[i]];
        if (extent > 1 && (uint64_t)bound->strides[i] != linear_stride)
            bound->linear = false;
        linear_stride *= extent;
    }
}

void xg_gpu_bind_first(xg_gpu_job *job, int count)
{
    for (int slot = 0; slot < count; slot++)
        xg_gpu_bind(job, slot, &job->call->operands[slot]);
}

void xg_gpu_cut(xg_gpu_job *job, uint64_t block_rows, uint64_t block_columns)
{
    xg_gpu_arguments *arguments = &job->arguments;
    uint64_t down = xg_gpu_divide_up(arguments->rows, block_rows);
    uint64_t across = xg_gpu_divide_up(arguments->columns, block_columns);
    arguments->block_rows = block_rows;
    arguments->block_columns = block_columns;
    arguments->blocks_across = divisor_of(job, across);
    arguments->parts = xg_gpu_has_columns(job) ? down : across;
    job->groups = down * across;
}

xg_status xg_gpu_run(xg_gpu_job *job, const char *family, int variant, const char *kernel)
{
    xg_gpu_launch launch = {
        .family = family,
        .variant = variant,
        .kernel = kernel,
        .arguments = &job->arguments,
        .arguments_size = sizeof job->arguments,
    };
    memcpy(launch.buffers, job->buffers, sizeof launch.buffers);
    xg_status status = XG_OK;
    for (uint64_t first = 0; first < job->groups && status == XG_OK; first += MOST_GROUPS) {
        job->arguments.first_group = first;
        launch.groups = (uint32_t)xg_gpu_min(job->groups - first, MOST_GROUPS);
        status = job->device->launch(job->queue, &launch);
    }
    return status;
}

uint64_t xg_gpu_enough_groups(const xg_gpu_job *job)
{
    return 32 * xg_gpu_max(job->device->multiprocessors, 1);
}

int xg_gpu_variant_for(int width)
{
    return width == 1   ? XG_UINT8
           : width == 2 ? XG_INT16
           : width == 4 ? XG_INT32
           : width == 8 ? XG_INT64
                        : XG_COMPLEX128;
}
