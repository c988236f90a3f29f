#include "backends/gpu/job.h"

#include <string.h>

/* A test build sets this to 1, so that small tensors take the paths of huge ones: 64-bit division, and
 * grids of several launches. */
#ifndef XG_GPU_FORCE_WIDE
#define XG_GPU_FORCE_WIDE 0
#endif

enum { MOST_GROUPS = XG_GPU_FORCE_WIDE ? 3 : 1 << 23, NARROW_LIMIT = XG_GPU_FORCE_WIDE ? 0 : INT32_MAX };

#define SAME(ours, theirs) _Static_assert((int)(ours) == (int)(theirs), #ours " differs from " #theirs)
SAME(XG_GPU_BOOL, XG_BOOL);
SAME(XG_GPU_COMPLEX128, XG_COMPLEX128);
SAME(XG_GPU_ADD, XG_FUNCTION_ADD);
SAME(XG_GPU_MINIMUM, XG_FUNCTION_MINIMUM);
SAME(XG_GPU_MAX_RANK, XG_MAX_RANK);
_Static_assert(sizeof(xg_gpu_arguments) + XG_GPU_BUFFERS * sizeof(uint64_t) <= 1024,
               "OpenCL promises no more bytes of arguments");

/* By Granlund and Montgomery's theorem, 2^(bits - 1 + shift) / value, rounded up, is a multiplier that is
 * exact for every dividend below 2^(bits - 1). */
static xg_gpu_divisor divisor_of(uint64_t value, int bits)
{
    __extension__ typedef unsigned __int128 uint128;
    uint32_t shift = xg_gpu_log2_up(value);
    uint128 power = (uint128)1 << (bits - 1 + shift);
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no extent of a nest is 0 */
    return (xg_gpu_divisor){(uint64_t)((power + value - 1) / value), shift};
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
    for (int i = 0; i < call->rank; i++) {
        arguments->periods[i] = divisor_of(arguments->rows * arguments->columns, 64);
        *(i < in_row ? &arguments->columns : &arguments->rows) *= (uint64_t)call->extents[order[i]];
    }
    arguments->count = arguments->rows * arguments->columns;
    if (call->along && !is_along(call, call->rank - 1))
        arguments->flags |= XG_GPU_COLUMNS;
}

static void bind_constant(xg_gpu_job *job, const xg_operand *operand)
{
    for (size_t at = 0; at < sizeof job->arguments.constants; at += operand->width)
        memcpy((char *)job->arguments.constants + at, (const char *)operand->data + operand->offset,
               operand->width);
}

/* Unsigned arithmetic throughout: jumps may wrap, as they do in the kernels. */
static void describe_layout(xg_gpu_operand *layout, const xg_call *nest, const int64_t *strides)
{
    int order[XG_MAX_RANK] = {0}, terms = 0;
    order_axes(nest, order);
    uint64_t period = 1, led_to = 0, reach = 0, step = (uint64_t)strides[order[0]];
    uint64_t multiples = step <= 1 ? XG_GPU_PACK_BYTES : 1;
    for (int i = 0; i < nest->rank; i++) {
        uint64_t extent = (uint64_t)nest->extents[order[i]], stride = (uint64_t)strides[order[i]];
        uint64_t jump = stride - led_to;
        layout->jumps[i] = (int64_t)jump;
        if (i > 0 && jump != 0) {
            multiples |= period | (step ? jump : 0);
            if (terms < XG_GPU_TERMS && period <= NARROW_LIMIT) {
                xg_gpu_divisor by = divisor_of(period, 32);
                layout->terms[terms] =
                    (xg_gpu_term){(uint32_t)by.multiplier, (uint32_t)by.shift, (uint32_t)jump};
            }
            terms++;
        }
        reach += (extent - 1) * xg_gpu_min(stride, 0 - stride);
        led_to = extent * stride;
        period *= extent;
    }
    layout->grain = (uint32_t)(multiples & (0 - multiples));
    if (step == 1 && terms == 0)
        layout->traits |= XG_GPU_DENSE;
    if (terms <= XG_GPU_TERMS && xg_gpu_max(period, reach) <= NARROW_LIMIT)
        layout->traits |= XG_GPU_NARROW;
}

static void bind_in(xg_gpu_job *job, int slot, const xg_operand *operand, const xg_call *nest)
{
    if (!operand->data)
        return;
    job->buffers[slot] = operand->data;
    job->arguments.operands[slot] = (xg_gpu_operand){
        .offset = operand->offset,
        .traits = operand->flags & XG_OPERAND_ACCUMULATE ? XG_GPU_ACCUMULATE : 0,
        .dtype = (uint16_t)operand->dtype,
    };
    describe_layout(&job->arguments.operands[slot], nest, operand->strides);
}

void xg_gpu_bind(xg_gpu_job *job, int slot, const xg_operand *operand)
{
    if (operand->flags & XG_OPERAND_CONSTANT)
        bind_constant(job, operand);
    else
        bind_in(job, slot, operand, job->call);
}

void xg_gpu_bind_sequence(xg_gpu_job *job, int slot, const xg_operand *operand, int64_t length)
{
    bind_in(job, slot, operand, &(xg_call){.rank = 1, .extents = {length}});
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
    arguments->blocks_across = across;
    arguments->by_blocks_across = divisor_of(across, 64);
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
