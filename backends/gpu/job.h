/* A kernel launch in the making, and the entry points that make them. */
#ifndef XG_GPU_JOB_H
#define XG_GPU_JOB_H

#include "backends/gpu/gpu.h"

typedef struct xg_gpu_job {
    xg_queue *queue;
    const xg_gpu_queue *device;
    const xg_call *call;
    uint64_t groups;
    void *buffers[XG_GPU_BUFFERS]; /* the operands', then two for scratch memory */
    xg_gpu_arguments arguments;
} xg_gpu_job;

enum { XG_GPU_SCRATCH = XG_GPU_OPERANDS };

/* Starts a job on the call's nest, without operands. If the call works along some axes, each slice is a
 * row of the matrix, or a column where the innermost axis is not among them. Otherwise there is one row. */
void xg_gpu_begin(xg_gpu_job *job, xg_queue *queue, const xg_call *call);

/* Gives the kernel an operand, unless it is absent. A constant goes into the arguments. */
void xg_gpu_bind(xg_gpu_job *job, int slot, const xg_operand *operand);

/* The same, for an operand outside the nest: so many elements, strides[0] apart. */
void xg_gpu_bind_sequence(xg_gpu_job *job, int slot, const xg_operand *operand, int64_t length);

/* Binds the call's first operands, in order. */
void xg_gpu_bind_first(xg_gpu_job *job, int count);

/* Cuts the matrix into blocks of at most this size, one for each group. */
void xg_gpu_cut(xg_gpu_job *job, uint64_t block_rows, uint64_t block_columns);

xg_status xg_gpu_run(xg_gpu_job *job, const char *family, int variant, const char *kernel);

/* How many groups keep the device busy, with enough to spare that the last ones hardly matter. */
uint64_t xg_gpu_enough_groups(const xg_gpu_job *job);

/* The variant for kernels that only move elements of this width. */
int xg_gpu_variant_for(int width);

static inline bool xg_gpu_has_columns(const xg_gpu_job *job)
{
    return (job->arguments.flags & XG_GPU_COLUMNS) != 0;
}

static inline uint64_t xg_gpu_slices(const xg_gpu_job *job)
{
    return xg_gpu_has_columns(job) ? job->arguments.columns : job->arguments.rows;
}

static inline uint64_t xg_gpu_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t xg_gpu_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t xg_gpu_divide_up(uint64_t a, uint64_t b)
{
    return a / b + (a % b != 0);
}

/* The least s for which 2^s is at least n. */
static inline uint32_t xg_gpu_log2_up(uint64_t n)
{
    uint32_t shift = 0;
    while (UINT64_C(1) << shift < n)
        shift++;
    return shift;
}

/* elementwise.c */
xg_kernel xg_gpu_copy, xg_gpu_map, xg_gpu_gather, xg_gpu_scatter, xg_gpu_masked_fill;

/* masked_fill's x_grad alone. */
xg_status xg_gpu_clear_masked(xg_queue *queue, const xg_call *call);

/* sums.c */
xg_kernel xg_gpu_reduce, xg_gpu_masked_fill_grad;

/* selection.c */
xg_kernel xg_gpu_masked_select, xg_gpu_masked_select_grad;

/* slices.c */
xg_kernel xg_gpu_scan, xg_gpu_softmax, xg_gpu_softmax_grad, xg_gpu_logcumsumexp, xg_gpu_logcumsumexp_grad,
    xg_gpu_p_norm, xg_gpu_p_norm_grad;

#endif
