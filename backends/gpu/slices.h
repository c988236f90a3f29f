/* The host's half of the ops that work along one axis, which decides which threads hold which elements of a
 * slice. kernels/slices/tile.h is the device's half, and draws a tile. */
#ifndef XG_GPU_SLICES_H
#define XG_GPU_SLICES_H

#include "backends/gpu/job.h"

/* A family that works along one axis. slice_op_list.h explains the fields. */
typedef struct xg_gpu_slice_op {
    const char *name;
    bool heavy, scans;
    int inputs, outputs, kept_inputs;
    int operands;               /* slots in use */
    int order[XG_GPU_OPERANDS]; /* the index of the call's operand in each slot */
    bool omits_outputs; /* whether the call has no tiled outputs, and other operands fill their slots */
} xg_gpu_slice_op;

#define XG_GPU_SLICE_OP(NUMBER, name, ...) extern const xg_gpu_slice_op xg_gpu_##name##_op;
#include "backends/gpu/slice_op_list.h"

/* A launcher queues all the launches of one call. reductions.c, losses.c and scans.c define these. */
typedef xg_status xg_gpu_slice_launcher(xg_queue *queue, const xg_call *call, const xg_gpu_slice_op *op);
xg_gpu_slice_launcher xg_gpu_launch_reduction, xg_gpu_launch_masked, xg_gpu_launch_norm,
    xg_gpu_launch_norm_grad;
xg_gpu_slice_launcher xg_gpu_launch_loss, xg_gpu_launch_scan, xg_gpu_launch_scan_grad;

typedef struct xg_gpu_slice_job {
    xg_gpu_job base;
    const xg_gpu_slice_op *op;
    xg_gpu_slice_arguments arguments;
} xg_gpu_slice_job;

/* Binds the operands and chooses the layout, the team and the group, from the shape and the device alone.
 * Each slice is one segment so far, and the job has no stage. */
void xg_gpu_begin_slices(xg_gpu_slice_job *job, xg_queue *queue, const xg_call *call,
                         const xg_gpu_slice_op *op);

/* Returns whether the slices are few and long, so that several groups should share each. */
bool xg_gpu_should_split(const xg_gpu_slice_job *job);

/* Returns how many of the job's groups the device runs at once. */
uint64_t xg_gpu_resident_groups(const xg_gpu_slice_job *job);

/* Cuts each slice into segments of whole tiles. There are at most `segments` of them, unless one would then
 * reach XG_GPU_MAX_SEGMENT elements, or be more than the device lets a group loop over. */
void xg_gpu_split(xg_gpu_slice_job *job, uint64_t segments);

/* Sets the job's buffer `slot` to scratch memory from `owner`, with room for `count` partials for each
 * slice. */
xg_status xg_gpu_allocate_partials(xg_gpu_slice_job *job, const xg_call *owner, int slot, uint64_t count);

/* Launches the kernel. `stages` is any union of XG_GPU_REDUCE, XG_GPU_COMBINE and XG_GPU_APPLY. */
xg_status xg_gpu_run_stages(xg_gpu_slice_job *job, uint32_t stages);

/* Queues the launches of a reduction, whose kernel writes `partials` partials for each segment of a slice.
 * `owner` is the runtime's call, which supplies the scratch memory. It returns XG_DECLINED if the device
 * would not let a group loop over a slice's partials. */
xg_status xg_gpu_run_reduction(xg_gpu_slice_job *job, const xg_call *owner, int partials);

/* Returns the dtype of the kernel's compute_t, which is also that of its partials. */
static inline xg_dtype xg_gpu_compute_dtype(const xg_gpu_slice_job *job)
{
    return xg_dtypes[job->base.call->operands[0].dtype].compute;
}

static inline uint16_t xg_gpu_compute_width(const xg_gpu_slice_job *job)
{
    return (uint16_t)xg_dtypes[xg_gpu_compute_dtype(job)].width;
}

#endif
