/* A job is a kernel launch that is being prepared. This file also declares the kernels of table.c that
 * prepare them. */
#ifndef XG_GPU_JOB_H
#define XG_GPU_JOB_H

#include "backends/gpu/gpu.h"

/* A test build sets this to 1, so that small tensors take the paths of huge ones: 64-bit division, grids of
 * several launches, slices too long for one group, and masks of many chunks. */
#ifndef XG_GPU_FORCE_WIDE
#define XG_GPU_FORCE_WIDE 0
#endif

typedef struct xg_gpu_job {
    xg_queue *queue;
    xg_gpu_queue device; /* the queue's, with smaller groups if the kernel needs them */
    xg_status status;    /* the first failure to build the kernel, which xg_gpu_run returns */
    const xg_call *call;
    xg_gpu_nest *nest;
    int axes[XG_MAX_RANK]; /* the call's axis for each axis of the nest */
    uint64_t count;        /* elements in the nest */
    uint64_t groups;
    xg_gpu_launch launch; /* its buffers are the operands, and then two of scratch memory */
} xg_gpu_job;

/* The index of the first scratch buffer of a launch. */
enum { XG_GPU_SCRATCH = XG_GPU_OPERANDS };

#define XG_GPU_EVERY_AXIS UINT32_MAX

/* Starts a job with no axes, no operands and groups of the usual size. `arguments` is a family's struct, of
 * `size` bytes, which is cleared here and must last as long as the job. */
void xg_gpu_begin(xg_gpu_job *job, xg_queue *queue, const xg_call *call, void *arguments, size_t size);

/* Adds to the nest each of the call's axes whose bit is set in `axes`, outside the axes that it already
 * has. Returns the product of their extents. */
uint64_t xg_gpu_add_axes(xg_gpu_job *job, uint32_t axes);

/* Puts `operand` in the kernel's `slot`, unless it is absent. One with a dtype but no data gives the kernel
 * only offsets. The nest must have all its axes by now. */
void xg_gpu_bind(xg_gpu_job *job, int slot, const xg_operand *operand);

/* Binds an operand that is outside the nest, and has `length` elements that are strides[0] apart. */
void xg_gpu_bind_sequence(xg_gpu_job *job, int slot, const xg_operand *operand, int64_t length);

/* Binds the call's first `count` operands to the slots with the same numbers. */
void xg_gpu_bind_first(xg_gpu_job *job, int count);

/* Makes the groups of the launch's build smaller until the device can run its kernel. The size depends on
 * that kernel alone, so no result depends on which others have run. */
xg_status xg_gpu_fit_groups(xg_queue *queue, xg_gpu_launch *launch);

/* Chooses the job's kernel, and returns whether it can have the groups that the job has planned. If not,
 * they are made smaller, in job->device too. A plan that depends on their size must come after this. */
bool xg_gpu_choose_kernel(xg_gpu_job *job, const char *family, int variant, const char *kernel);

/* Queues the chosen kernel over job->groups groups, in several launches if one cannot hold them all. */
xg_status xg_gpu_run(xg_gpu_job *job);

/* Chooses a kernel and queues it, for a job whose plan suits groups of any size. */
xg_status xg_gpu_run_kernel(xg_gpu_job *job, const char *family, int variant, const char *kernel);

/* Returns a divisor for dividends below 2^63. `value` must not be 0. */
xg_gpu_divisor xg_gpu_divisor_of(uint64_t value);

/* Returns the variant of a family that only moves elements of `width` bytes, whatever their dtype. */
int xg_gpu_variant_for(int width);

/* Chooses the job's variant for operands of the dtypes `a` and `b`, and returns its dtype. If they differ,
 * one is float32 and the other a 16-bit float, and the variant is a wide one. */
int xg_gpu_choose_variant(xg_gpu_job *job, xg_dtype a, xg_dtype b);

/* Returns the bits of `value` in the compute dtype of the float `dtype`. */
uint64_t xg_gpu_compute_bits(double value, xg_dtype dtype);

static inline uint64_t xg_gpu_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t xg_gpu_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* Returns `block`, a group's elements, or fewer if the device limits loops. */
static inline uint64_t xg_gpu_limit_block(const xg_gpu_job *job, uint64_t block)
{
    return job->device.limits_loops ? xg_gpu_min(block, XG_GPU_LIMITED_BLOCK) : block;
}

static inline uint64_t xg_gpu_divide_up(uint64_t a, uint64_t b)
{
    return a / b + (a % b != 0);
}

/* Returns the smallest s for which 2^s is at least `n`. */
static inline uint32_t xg_gpu_log2_up(uint64_t n)
{
    uint32_t shift = 0;
    while (UINT64_C(1) << shift < n)
        shift++;
    return shift;
}

static inline uint64_t xg_gpu_power_of_two_up(uint64_t n)
{
    return UINT64_C(1) << xg_gpu_log2_up(n);
}

/* elementwise.c */
xg_kernel xg_gpu_copy, xg_gpu_map, xg_gpu_gather, xg_gpu_scatter, xg_gpu_masked_fill, xg_gpu_scale_add;

/* Runs a call of masked_fill_grad that has no value_grad. */
xg_status xg_gpu_clear_masked(xg_queue *queue, const xg_call *call);

/* sums.c */
xg_kernel xg_gpu_reduce, xg_gpu_masked_fill_grad;

/* selection.c */
xg_kernel xg_gpu_masked_select, xg_gpu_masked_select_grad, xg_gpu_masked_scatter;

/* lists.c */
xg_kernel xg_gpu_total_norm, xg_gpu_clip_by_norm;

/* reductions.c */

/* Returns the kind of norm for `p`, and sets the constants that a kernel for `dtype` needs with it. */
uint32_t xg_gpu_describe_norm(double p, xg_dtype dtype, uint64_t constants[2]);

/* Sets `out` to the p-norm of the `length` values of its dtype at `elements`. `owner` supplies the scratch
 * memory. */
xg_status xg_gpu_norm_of_array(xg_queue *queue, const xg_call *owner, void *elements, uint64_t length,
                               double p, const xg_operand *out);

/* scans.c */
xg_kernel xg_gpu_scan;

/* Replaces the `length` int64 values at `elements` by their inclusive prefix sums. `call` supplies the
 * scratch memory. */
xg_status xg_gpu_accumulate(xg_queue *queue, const xg_call *call, void *elements, uint64_t length);

#endif
