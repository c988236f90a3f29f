/* Launches the kernels that treat each element of the nest independently. */
#include "backends/gpu/job.h"

#include <string.h>

/* A group takes BLOCK_BYTES of output in a kernel that moves vectors, and BLOCK_ELEMENTS in any other. */
enum { BLOCK_BYTES = 32768, BLOCK_ELEMENTS = 2048 };

/* The slots of the kernel `fill`. */
enum { FILL_X, FILL_MASK, FILL_VALUE, FILL_OUT };

typedef struct elementwise_job {
    xg_gpu_job base;
    xg_gpu_elementwise_arguments arguments;
} elementwise_job;

static void begin(elementwise_job *job, xg_queue *queue, const xg_call *call, uint32_t block)
{
    xg_gpu_begin(&job->base, queue, call, &job->arguments, sizeof job->arguments);
    job->arguments.count = xg_gpu_add_axes(&job->base, XG_GPU_EVERY_AXIS);
    job->arguments.length = (uint64_t)call->length;
    job->arguments.function = (uint32_t)call->function;
    job->arguments.block = (uint32_t)xg_gpu_limit_block(&job->base, block);
    job->base.groups = xg_gpu_divide_up(job->arguments.count, job->arguments.block);
}

/* Binds `operand` unless it is NULL. A constant is in host memory, so its bits travel in the arguments
 * instead. */
static void bind_input(elementwise_job *job, int slot, const xg_operand *operand)
{
    if (!operand)
        return;
    if (!(operand->flags & XG_OPERAND_CONSTANT)) {
        xg_gpu_bind(&job->base, slot, operand);
        return;
    }
    for (size_t at = 0; at < sizeof job->arguments.constant_bits; at += operand->width)
        memcpy((char *)job->arguments.constant_bits + at, (const char *)operand->data + operand->offset,
               operand->width);
}

/* Queues out = mask ? value : x. A NULL `mask` makes this a copy, and a NULL `value` stands for zero. */
static xg_status fill(xg_queue *queue, const xg_call *call, const xg_operand *x, const xg_operand *mask,
                      const xg_operand *value, const xg_operand *out)
{
    elementwise_job job;
    begin(&job, queue, call, BLOCK_BYTES / out->width);
    bind_input(&job, FILL_X, x);
    bind_input(&job, FILL_MASK, mask);
    bind_input(&job, FILL_VALUE, value);
    xg_gpu_bind(&job.base, FILL_OUT, out);
    if (call->op == XG_OP_MASKED_FILL_GRAD && call->flags & XG_CALL_INVERT_MASK)
        job.arguments.nest.operands[FILL_MASK].traits |= XG_GPU_INVERTED;
    return xg_gpu_run_kernel(&job.base, "move", xg_gpu_variant_for(out->width), "fill");
}

/* Runs a kernel whose slots are the call's first `operands` operands, in order. */
static xg_status run_by_element(xg_queue *queue, const xg_call *call, int operands, const char *family,
                                int variant, const char *kernel)
{
    elementwise_job job;
    begin(&job, queue, call, BLOCK_ELEMENTS);
    xg_gpu_bind_first(&job.base, operands);
    return xg_gpu_run_kernel(&job.base, family, variant, kernel);
}

xg_status xg_gpu_copy(xg_queue *queue, const xg_call *call)
{
    const xg_operand *source = &call->operands[0], *target = &call->operands[1];
    if (source->dtype != target->dtype)
        return run_by_element(queue, call, 2, "convert", XG_UINT8, "convert");
    return fill(queue, call, source, NULL, NULL, target);
}

xg_status xg_gpu_masked_fill(xg_queue *queue, const xg_call *call)
{
    const xg_operand *operands = call->operands;
    return fill(queue, call, &operands[0], &operands[1], &operands[2], &operands[3]);
}

xg_status xg_gpu_clear_masked(xg_queue *queue, const xg_call *call)
{
    return fill(queue, call, &call->operands[1], &call->operands[0], NULL, &call->operands[2]);
}

xg_status xg_gpu_map(xg_queue *queue, const xg_call *call)
{
    if (call->function == XG_FUNCTION_SELECT)
        return xg_gpu_masked_fill(queue, call);
    return run_by_element(queue, call, 4, "map", call->operands[0].dtype, "map");
}

xg_status xg_gpu_gather(xg_queue *queue, const xg_call *call)
{
    return run_by_element(queue, call, 3, "move", xg_gpu_variant_for(call->operands[2].width), "gather");
}

xg_status xg_gpu_scatter(xg_queue *queue, const xg_call *call)
{
    return run_by_element(queue, call, 3, "move", xg_gpu_variant_for(call->operands[0].width), "scatter");
}

xg_status xg_gpu_scale_add(xg_queue *queue, const xg_call *call)
{
    const xg_operand *x = &call->operands[0], *out = &call->operands[2];
    elementwise_job job;
    begin(&job, queue, call, BLOCK_BYTES / out->width);
    xg_gpu_bind_first(&job.base, 3);
    job.arguments.constant_bits[0] = xg_gpu_compute_bits(call->a, call->dtype);
    job.arguments.constant_bits[1] = xg_gpu_compute_bits(call->b, call->dtype);
    int variant = xg_gpu_choose_variant(&job.base, x->dtype, out->dtype);
    return xg_gpu_run_kernel(&job.base, "scale_add", variant, "scale_add");
}
