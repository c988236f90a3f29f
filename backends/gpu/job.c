#include "backends/gpu/job.h"

#include <string.h>

/* MAX_GROUPS bounds one launch. NARROW_LIMIT bounds the indices and offsets that a kernel handles in 32
 * bits. */
enum { MAX_GROUPS = XG_GPU_FORCE_WIDE ? 3 : 1 << 22, NARROW_LIMIT = XG_GPU_FORCE_WIDE ? 0 : INT32_MAX };

#define SAME(ours, theirs) _Static_assert((int)(ours) == (int)(theirs), #ours " differs from " #theirs)
SAME(XG_GPU_KIND_BOOL, XG_KIND_BOOL);
SAME(XG_GPU_KIND_SIGNED, XG_KIND_SIGNED);
SAME(XG_GPU_KIND_UNSIGNED, XG_KIND_UNSIGNED);
SAME(XG_GPU_KIND_FLOAT, XG_KIND_FLOAT);
SAME(XG_GPU_KIND_COMPLEX, XG_KIND_COMPLEX);
SAME(XG_GPU_ADD, XG_FUNCTION_ADD);
SAME(XG_GPU_MINIMUM, XG_FUNCTION_MINIMUM);
SAME(XG_GPU_MAX_RANK, XG_MAX_RANK);

#define FITS(type) _Static_assert(sizeof(type) <= XG_GPU_ARGUMENT_BYTES, #type " is too large")
FITS(xg_gpu_elementwise_arguments);
FITS(xg_gpu_sum_arguments);
FITS(xg_gpu_select_arguments);
FITS(xg_gpu_slice_arguments);
FITS(xg_gpu_label_arguments);
_Static_assert(XG_GPU_LIST_BYTES(XG_GPU_LISTED_BUFFERS) + sizeof(uint64_t) * XG_GPU_LISTED_BUFFERS <=
                   XG_GPU_ARGUMENT_BYTES,
               "a list and its buffers are too large");
_Static_assert(sizeof(xg_gpu_list_arguments) + sizeof(uint64_t) * XG_GPU_BUFFERS <= 4096,
               "a list is too large for CUDA");

/* Returns the divisor `value` for words of `bits` bits. By Granlund and Montgomery's theorem, the
 * multiplier 2^(bits - 1 + shift) / value, rounded up, is exact for every dividend below 2^(bits - 1). */
static xg_gpu_divisor divisor_of(uint64_t value, int bits)
{
    __extension__ typedef unsigned __int128 uint128;
    uint32_t shift = xg_gpu_log2_up(value);
    uint128 power = (uint128)1 << (bits - 1 + shift);
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no extent of a nest is 0 */
    return (xg_gpu_divisor){(uint64_t)((power + value - 1) / value), shift};
}

xg_gpu_divisor xg_gpu_divisor_of(uint64_t value)
{
    return divisor_of(value, 64);
}

void xg_gpu_begin(xg_gpu_job *job, xg_queue *queue, const xg_call *call, void *arguments, size_t size)
{
    const xg_gpu_queue *device = queue->state;
    *job = (xg_gpu_job){
        .queue = queue,
        .device = *device,
        .call = call,
        .nest = memset(arguments, 0, size),
        .count = 1,
        .launch = {.build = {.group_size = device->group_size, .usual_size = device->group_size},
                   .arguments = arguments,
                   .arguments_size = size},
    };
}

uint64_t xg_gpu_add_axes(xg_gpu_job *job, uint32_t axes)
{
    uint64_t product = 1;
    for (int axis = job->call->rank - 1; axis >= 0; axis--) {
        if (axes >> axis & 1) {
            job->nest->periods[job->nest->rank] = xg_gpu_divisor_of(job->count * product);
            job->axes[job->nest->rank++] = axis;
            product *= (uint64_t)job->call->extents[axis];
        }
    }
    job->count *= product;
    return product;
}

/* Sets the jumps, terms, grain and traits of `layout`. `axes` lists `rank` indices into `extents` and
 * `strides`, innermost first. The arithmetic is unsigned because jumps may wrap, as they do in the
 * kernels. */
static void describe_layout(xg_gpu_operand *layout, uint64_t rank, const int *axes, const int64_t *extents,
                            const int64_t *strides)
{
    int terms = 0;
    uint64_t period = 1, merged_stride = 0, max_offset = 0, step = rank ? (uint64_t)strides[axes[0]] : 0;
    uint64_t multiples = step <= 1 ? XG_GPU_VEC_BYTES : 1;
    for (uint64_t i = 0; i < rank; i++) {
        uint64_t extent = (uint64_t)extents[axes[i]], stride = (uint64_t)strides[axes[i]];
        uint64_t jump = stride - merged_stride;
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
        max_offset += (extent - 1) * xg_gpu_min(stride, 0 - stride);
        merged_stride = extent * stride;
        period *= extent;
    }
    layout->grain = (uint32_t)(multiples & (0 - multiples));
    if (step == 1 && terms == 0)
        layout->traits |= XG_GPU_DENSE;
    if (terms <= XG_GPU_TERMS && xg_gpu_max(period, max_offset) <= NARROW_LIMIT)
        layout->traits |= XG_GPU_NARROW;
}

static xg_gpu_operand *bind_buffer(xg_gpu_job *job, int slot, const xg_operand *operand)
{
    job->launch.buffers[slot] = operand->data;
    job->nest->operands[slot] = (xg_gpu_operand){
        .offset = operand->offset,
        .traits = operand->flags & XG_OPERAND_ACCUMULATE ? XG_GPU_ACCUMULATE : 0,
        .dtype = (uint16_t)operand->dtype,
    };
    return &job->nest->operands[slot];
}

void xg_gpu_bind(xg_gpu_job *job, int slot, const xg_operand *operand)
{
    if (operand->dtype)
        describe_layout(bind_buffer(job, slot, operand), job->nest->rank, job->axes, job->call->extents,
                        operand->strides);
}

void xg_gpu_bind_sequence(xg_gpu_job *job, int slot, const xg_operand *operand, int64_t length)
{
    if (operand->data)
        describe_layout(bind_buffer(job, slot, operand), 1, &(int){0}, &length, operand->strides);
}

void xg_gpu_bind_first(xg_gpu_job *job, int count)
{
    for (int slot = 0; slot < count; slot++)
        xg_gpu_bind(job, slot, &job->call->operands[slot]);
}

xg_status xg_gpu_fit_groups(xg_queue *queue, xg_gpu_launch *launch)
{
    const xg_gpu_queue *device = queue->state;
    xg_gpu_build *build = &launch->build;
    while (device->find_max_threads) {
        uint32_t threads;
        xg_status status = device->find_max_threads(queue, launch, &threads);
        if (status != XG_OK || threads >= build->group_size)
            return status;
        if (threads < (device->limits_loops ? XG_GPU_LIMITED_THREADS : 1))
            return xg_fail(queue->error, XG_ERROR_DEVICE,
                           "the driver allows the kernel %s only groups of %u, which is too few",
                           launch->kernel, threads);
        while (build->group_size > threads)
            build->group_size /= 2;
        build->usual_size = build->group_size;
    }
    return XG_OK;
}

bool xg_gpu_choose_kernel(xg_gpu_job *job, const char *family, int variant, const char *kernel)
{
    xg_gpu_queue *device = &job->device;
    xg_gpu_build *build = &job->launch.build;
    build->family = family;
    build->variant = variant;
    job->launch.kernel = kernel;
    if (job->status == XG_OK)
        job->status = xg_gpu_fit_groups(job->queue, &job->launch);
    if (build->usual_size == device->group_size)
        return true;
    device->group_size = device->min_group_size = device->max_group_size = build->usual_size;
    return false;
}

xg_status xg_gpu_run(xg_gpu_job *job)
{
    xg_status status = job->status;
    for (uint64_t first = 0; first < job->groups && status == XG_OK; first += MAX_GROUPS) {
        job->nest->first_group = first;
        job->launch.groups = (uint32_t)xg_gpu_min(job->groups - first, MAX_GROUPS);
        status = job->device.launch(job->queue, &job->launch);
    }
    return status;
}

xg_status xg_gpu_run_kernel(xg_gpu_job *job, const char *family, int variant, const char *kernel)
{
    xg_gpu_choose_kernel(job, family, variant, kernel);
    return xg_gpu_run(job);
}

int xg_gpu_variant_for(int width)
{
    return width == 1   ? XG_UINT8
           : width == 2 ? XG_INT16
           : width == 4 ? XG_INT32
           : width == 8 ? XG_INT64
                        : XG_COMPLEX128;
}

int xg_gpu_choose_variant(xg_gpu_job *job, xg_dtype a, xg_dtype b)
{
    xg_gpu_build *build = &job->launch.build;
    build->variant = a == b ? a : XG_FLOAT32;
    build->narrow_dtype = a == b ? 0 : a == XG_FLOAT32 ? b : a;
    return build->variant;
}

uint64_t xg_gpu_compute_bits(double value, xg_dtype dtype)
{
    uint64_t double_bits;
    uint32_t single_bits;
    memcpy(&double_bits, &value, sizeof double_bits);
    memcpy(&single_bits, &(float){(float)value}, sizeof single_bits);
    return dtype == XG_FLOAT64 ? double_bits : single_bits;
}
