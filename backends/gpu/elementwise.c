/* Launches the kernels in which each element of the nest stands alone. */
#include "backends/gpu/job.h"

/* A group's share, in a kernel that moves packs and in one that moves elements. */
enum { BLOCK_BYTES = 32768, BLOCK_ELEMENTS = 2048 };

enum { FILL_X, FILL_MASK, FILL_VALUE, FILL_OUT };

static xg_status run_fill(xg_gpu_job *job, const xg_operand *out)
{
    xg_gpu_bind(job, FILL_OUT, out);
    xg_gpu_cut(job, 1, BLOCK_BYTES / out->width);
    return xg_gpu_run(job, "move", xg_gpu_variant_for(out->width), "fill");
}

static xg_status run_by_element(xg_queue *queue, const xg_call *call, int operands, const char *family,
                                int variant, const char *kernel)
{
    xg_gpu_job job;
    xg_gpu_begin(&job, queue, call);
    xg_gpu_bind_first(&job, operands);
    xg_gpu_cut(&job, 1, BLOCK_ELEMENTS);
    return xg_gpu_run(&job, family, variant, kernel);
}

xg_status xg_gpu_copy(xg_queue *queue, const xg_call *call)
{
    const xg_operand *source = &call->operands[0], *target = &call->operands[1];
    if (source->dtype != target->dtype)
        return run_by_element(queue, call, 2, "convert", XG_UINT8, "convert");
    xg_gpu_job job;
    xg_gpu_begin(&job, queue, call);
    xg_gpu_bind(&job, FILL_X, source);
    return run_fill(&job, target);
}

xg_status xg_gpu_masked_fill(xg_queue *queue, const xg_call *call)
{
    xg_gpu_job job;
    xg_gpu_begin(&job, queue, call);
    xg_gpu_bind_first(&job, FILL_OUT);
    return run_fill(&job, &call->operands[FILL_OUT]);
}

xg_status xg_gpu_clear_masked(xg_queue *queue, const xg_call *call)
{
    xg_call elementwise = *call;
    elementwise.along = 0;
    xg_gpu_job job;
    xg_gpu_begin(&job, queue, &elementwise);
    if (call->flags & XG_CALL_INVERT_MASK)
        job.arguments.flags |= XG_GPU_INVERT_MASK;
    xg_gpu_bind(&job, FILL_MASK, &call->operands[0]);
    xg_gpu_bind(&job, FILL_X, &call->operands[1]);
    return run_fill(&job, &call->operands[2]);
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
