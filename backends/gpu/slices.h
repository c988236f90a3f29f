/* The geometry of the ops that work along one axis: which threads hold which elements of a slice. */
#ifndef XG_GPU_SLICES_H
#define XG_GPU_SLICES_H

#include "backends/gpu/job.h"

/* What the geometry needs to know of a family. Its kernel has the family's name. */
typedef struct xg_gpu_slice_op {
    const char *name;
    int inputs,
        outputs;  /* with an element for each of a slice's; the kernel's first slots, in this order */
    int operands; /* in all; the rest have one element for each slice */
    int order[XG_GPU_OPERANDS]; /* which of the call's operands is in each slot */
    bool scans;
    int kept_inputs; /* how many of the inputs it reads in both of two passes */
} xg_gpu_slice_op;

typedef struct xg_gpu_slice_job {
    xg_gpu_job base;
    const xg_gpu_slice_op *op;
    xg_gpu_slice_arguments arguments;
} xg_gpu_slice_job;

/* Binds the operands and chooses the layout, the team and the group, from the shape and the device alone.
 * Each slice is one segment so far, and the job has no stage. */
void xg_gpu_begin_slices(xg_gpu_slice_job *job, xg_queue *queue, const xg_call *call,
                         const xg_gpu_slice_op *op);

/* Whether the slices are so few and so long that several groups should share each. */
bool xg_gpu_should_split(const xg_gpu_slice_job *job);

/* How many of the job's groups the device runs at once. */
uint64_t xg_gpu_resident_groups(const xg_gpu_slice_job *job);

/* Cuts each slice into at most so many segments of whole tiles. */
void xg_gpu_split(xg_gpu_slice_job *job, uint64_t segments);

/* Gives the job scratch memory from `owner`, with so many partials for each slice. */
xg_status xg_gpu_allocate_partials(xg_gpu_slice_job *job, const xg_call *owner, int slot, uint64_t count);

/* Launches the kernel for a set of stages: XG_GPU_REDUCE, XG_GPU_COMBINE and XG_GPU_APPLY. */
xg_status xg_gpu_run_stages(xg_gpu_slice_job *job, uint32_t stages);

/* Bytes in the type that the job computes in. */
static inline uint16_t xg_gpu_number_width(const xg_gpu_slice_job *job)
{
    return job->base.call->operands[0].width == 8 ? 8 : 4;
}

#endif
