/* Launches cross_entropy and its gradient, which share a kernel. A small launch over the labels comes
 * first, and leaves that kernel the table that kernels/labels.h draws. */
#include "backends/gpu/slices.h"

/* The call's operands. The op itself has only x, labels, loss and the record. */
enum { X, LABELS, LOSS_GRAD, LOSS, X_GRAD, RECORD };
enum { FORWARD_LOSS = 2, FORWARD_RECORD };

/* The scratch buffers of the kernels of labels.h. cross_entropy's has the table in the same place. */
enum { TALLIES = XG_GPU_SCRATCH, TABLE };

enum {
    /* One group checks up to this many labels, which saves a launch to combine the groups' tallies. */
    MIN_BLOCK = XG_GPU_FORCE_WIDE ? 2 : 8192,

    /* This many groups fill any device, and one group soon combines their tallies. */
    MAX_BLOCKS = 1024
};

static uint32_t kind_of_weights(const xg_call *call)
{
    if (call->op != XG_OP_CROSS_ENTROPY_GRAD || !call->operands[LOSS_GRAD].data)
        return XG_GPU_NO_WEIGHT;
    for (int axis = 0; axis < call->rank; axis++)
        if (call->operands[LOSS_GRAD].strides[axis] != 0)
            return XG_GPU_SLICE_WEIGHTS;
    return XG_GPU_ONE_WEIGHT;
}

/* Queues the work that checks the labels, and gives the job `loss` its table. */
static xg_status read_labels(xg_gpu_slice_job *loss)
{
    const xg_call *call = loss->base.call;
    uint32_t weights = loss->arguments.function;
    xg_gpu_job job;
    xg_gpu_label_arguments arguments;
    xg_gpu_begin(&job, loss->base.queue, call, &arguments, sizeof arguments);
    arguments.slices = xg_gpu_add_axes(&job, ~call->along);
    arguments.classes = loss->arguments.length;
    arguments.block =
        xg_gpu_limit_block(&job, xg_gpu_max(xg_gpu_divide_up(arguments.slices, MAX_BLOCKS), MIN_BLOCK));
    arguments.blocks = (uint32_t)xg_gpu_divide_up(arguments.slices, arguments.block);
    arguments.weights = weights == XG_GPU_SLICE_WEIGHTS ? arguments.slices : weights == XG_GPU_ONE_WEIGHT;
    arguments.ignore = call->ignore;
    arguments.ignores = (call->flags & XG_LOSS_IGNORE) != 0;
    arguments.takes_mean = (call->flags & XG_LOSS_MEAN) != 0;
    arguments.op = (uint32_t)call->op;
    xg_gpu_bind(&job, 0, &call->operands[LABELS]);
    xg_gpu_bind(&job, 1, &call->operands[call->op == XG_OP_CROSS_ENTROPY ? FORWARD_RECORD : RECORD]);
    if (arguments.weights)
        xg_gpu_bind(&job, 2, &call->operands[LOSS_GRAD]);

    void **buffers = job.launch.buffers;
    xg_status status = call->scratch(
        call, sizeof(uint64_t) + arguments.weights * xg_gpu_compute_width(loss), &buffers[TABLE]);
    loss->base.launch.buffers[TABLE] = buffers[TABLE];
    if (status == XG_OK && arguments.blocks > 1)
        status = call->scratch(call, 2 * sizeof(uint64_t) * arguments.blocks, &buffers[TALLIES]);
    job.groups = arguments.blocks;
    if (status == XG_OK)
        status = xg_gpu_run_kernel(&job, "labels", XG_UINT8, "tally_labels");
    job.groups = 1;
    return status == XG_OK && arguments.blocks > 1
               ? xg_gpu_run_kernel(&job, "labels", XG_UINT8, "combine_tallies")
               : status;
}

xg_status xg_gpu_launch_loss(xg_queue *queue, const xg_call *call, const xg_gpu_slice_op *op)
{
    /* Without x_grad, x takes its slot too, since that slot decides where the runs start. */
    const xg_gpu_slice_op forward = {op->name,
                                     .heavy = op->heavy,
                                     .inputs = op->inputs,
                                     .outputs = op->outputs,
                                     .operands = op->operands,
                                     .order = {X, X, LABELS, FORWARD_LOSS},
                                     .omits_outputs = true};
    xg_gpu_slice_job job;
    xg_gpu_begin_slices(&job, queue, call, call->op == XG_OP_CROSS_ENTROPY ? &forward : op);
    xg_gpu_slice_arguments *arguments = &job.arguments;
    arguments->function = kind_of_weights(call);
    arguments->index = call->flags & XG_LOSS_IGNORE ? call->ignore : -1;
    arguments->constants[0] = xg_gpu_compute_bits(call->smoothing, call->dtype);
    arguments->constants[1] = xg_gpu_compute_bits(1 - call->smoothing, call->dtype);
    arguments->constants[2] = xg_gpu_compute_bits(1 / (double)arguments->length, call->dtype);
    xg_status status = job.base.status == XG_OK ? read_labels(&job) : job.base.status;
    return status == XG_OK ? xg_gpu_run_reduction(&job, call, 2) : status;
}
