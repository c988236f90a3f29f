/* Launches kernels/select.h: once to count, and once to move. */
#include "backends/gpu/job.h"

enum { SPREAD, MASK, PACKED, COUNT };

/* A block is a multiple of every variant's tile, and small enough to be counted in 32 bits. */
enum { BLOCK_MULTIPLE = 4096, LARGEST_BLOCK = 1 << 30 };

/* Every group reads the others' counts. With about sqrt(n) / 4 groups, that is a quarter of a byte for
 * each element. */
static void cut(xg_gpu_job *job)
{
    uint64_t n = job->arguments.columns;
    uint64_t least =
        xg_gpu_max(xg_gpu_divide_up(n, xg_gpu_enough_groups(job)), n >> xg_gpu_log2_up(n / 16) / 2);
    uint64_t block = xg_gpu_divide_up(least, BLOCK_MULTIPLE) * BLOCK_MULTIPLE;
    xg_gpu_cut(job, 1, xg_gpu_min(block, LARGEST_BLOCK));
}

static xg_status run_selection(xg_queue *queue, const xg_call *call, const xg_operand *spread,
                               const xg_operand *mask, const xg_operand *packed)
{
    bool is_gradient = call->op == XG_OP_MASKED_SELECT_GRAD;
    xg_gpu_job job;
    xg_gpu_begin(&job, queue, call);
    xg_gpu_arguments *arguments = &job.arguments;
    xg_gpu_bind(&job, SPREAD, spread);
    xg_gpu_bind(&job, MASK, mask);
    xg_gpu_bind_sequence(&job, PACKED, packed, call->length);
    xg_gpu_bind(&job, COUNT, &call->operands[COUNT]);

    arguments->function = (uint32_t)call->op;
    if (call->flags & XG_CALL_CHECK_LENGTH)
        arguments->flags |= XG_GPU_CHECK_LENGTH;
    if (!is_gradient)
        arguments->columns = xg_gpu_max(arguments->count, arguments->length);
    cut(&job);

    xg_status status = call->scratch(call, job.groups * sizeof(uint32_t), &job.buffers[XG_GPU_SCRATCH]);
    if (status == XG_OK)
        status = xg_gpu_run(&job, "select", XG_UINT8, "select_count");
    if (status != XG_OK)
        return status;
    if (is_gradient)
        return xg_gpu_run(&job, "select", xg_gpu_variant_for(spread->width), "select_spread");

    /* With nothing to pack, one group adds up the counts. */
    if (arguments->length == 0) {
        arguments->count = 0;
        job.groups = 1;
    }
    return xg_gpu_run(&job, "select", xg_gpu_variant_for(spread->width), "select_pack");
}

xg_status xg_gpu_masked_select(xg_queue *queue, const xg_call *call)
{
    return run_selection(queue, call, &call->operands[0], &call->operands[1], &call->operands[2]);
}

xg_status xg_gpu_masked_select_grad(xg_queue *queue, const xg_call *call)
{
    return run_selection(queue, call, &call->operands[2], &call->operands[0], &call->operands[1]);
}
