/* The CPU backend's table of functions. Its memory is the host's, and a call has finished when it
 * returns. */
#include "backends/cpu/cpu.h"
#include "backends/cpu/float_mode.h"
#include "backends/cpu/isa.h"
#include "backends/cpu/masked/masked.h"
#include "backends/cpu/primitives/primitives.h"
#include "backends/cpu/scaling/scaling.h"
#include "backends/cpu/slices/slices.h"
#include "backends/cpu/strided/boxes.h"
#include "backends/cpu/threads/pool.h"
#include "include/internal/backends.h"
#include "include/internal/platform.h"

#include <inttypes.h>
#include <stdlib.h>

static xg_status map_in_boxes(const xg_cpu *cpu, const xg_call *call)
{
    return xg_cpu_run_elementwise(cpu, call, 3, xg_cpu_map);
}

/* These ops have a function each. Those of the slice engine are in kernels/ops/list.h. */
#define OPS(X)                                                                                             \
    X(XG_OP_COPY, XG_EVERY_DTYPE, xg_cpu_copy)                                                             \
    X(XG_OP_MAP, XG_EVERY_DTYPE, map_in_boxes)                                                             \
    X(XG_OP_REDUCE, XG_COMPUTE_DTYPES, xg_cpu_reduce)                                                      \
    X(XG_OP_SCAN, XG_COMPUTE_DTYPES, xg_cpu_scan)                                                          \
    X(XG_OP_GATHER, XG_EVERY_DTYPE, xg_cpu_gather)                                                         \
    X(XG_OP_SCATTER, XG_EVERY_DTYPE, xg_cpu_scatter)                                                       \
    X(XG_OP_MASKED_FILL, XG_EVERY_DTYPE, xg_cpu_masked_fill)                                               \
    X(XG_OP_MASKED_FILL_GRAD, XG_EVERY_DTYPE, xg_cpu_masked_fill_grad)                                     \
    X(XG_OP_MASKED_SELECT, XG_EVERY_DTYPE, xg_cpu_select_in_boxes)                                         \
    X(XG_OP_MASKED_SELECT_GRAD, XG_EVERY_DTYPE, xg_cpu_select_in_boxes)                                    \
    X(XG_OP_MASKED_SCATTER, XG_EVERY_DTYPE, xg_cpu_select_in_boxes)                                        \
    X(XG_OP_MASKED_SCATTER_GRAD, XG_EVERY_DTYPE, xg_cpu_select_in_boxes)                                   \
    X(XG_OP_TOTAL_NORM, XG_FLOAT_DTYPES, xg_cpu_total_norm)                                                \
    X(XG_OP_CLIP_BY_NORM, XG_FLOAT_DTYPES, xg_cpu_clip_by_norm)                                            \
    X(XG_OP_SCALE_ADD, XG_FLOAT_DTYPES, xg_cpu_scale_add)

/* The primitives have negative numbers. */
enum { LOWEST_OP = XG_OP_SCATTER };

static xg_status run_op(xg_queue *queue, const xg_call *call)
{
    static xg_cpu_op *const functions[] = {
#define XG_SLICE_OP(NUMBER, name, launcher) [XG_OP_##NUMBER - LOWEST_OP] = xg_cpu_##launcher,
#include "backends/cpu/kernels/ops/list.h"
#define X(op, dtypes, function) [(op)-LOWEST_OP] = (function),
        OPS(X)};
#undef X
    float_mode previous = enter_standard_mode();
    xg_status status = functions[call->op - LOWEST_OP](queue->state, call);
    restore_mode(previous);
    return status;
}

/* Every op reads each operand's own dtype, so these entries serve calls with float32 results too. */
static const xg_kernel_entry entries[] = {
#define XG_SLICE_OP(NUMBER, name, launcher) {XG_OP_##NUMBER, XG_FLOAT_DTYPES, run_op},
#include "backends/cpu/kernels/ops/list.h"
#define X(op, dtypes, function) {op, dtypes, run_op},
    OPS(X){0}};
#undef X

static xg_status describe_device(int index, xg_device_info *info, xg_error *error)
{
    if (index != 0)
        return xg_fail(error, XG_ERROR_UNAVAILABLE, "the cpu backend has only device 0");
    info->kind = XG_DEVICE_CPU;
    info->memory = xg_physical_memory();
    info->dtypes = XG_EVERY_DTYPE;
    info->addresses = true;
    xg_processor_name(info->name, sizeof info->name);
    xg_cpu_list_isas(info->driver, sizeof info->driver);
    return XG_OK;
}

/* Returns the size from which an operand counts as large: half the last-level cache, since such an output
 * would not survive beside its inputs. The upper bound is there because a very large cache is shared with
 * other cores, and often with other virtual machines. */
static int64_t large_operand_bytes(void)
{
    const int64_t lower = 4 << 20, upper = 16 << 20;
    int64_t cache = (int64_t)xg_cache_size();
    return cache ? max(lower, min(cache / 2, upper)) : upper;
}

static xg_status open_queue(xg_queue *queue, int index, const xg_context_options *options)
{
    (void)index;
    const xg_cpu_kernels *kernels;
    xg_status status = xg_cpu_choose_isa(options->cpu_isa, &kernels, queue->error);
    if (status != XG_OK)
        return status;
    xg_cpu *cpu = malloc(sizeof *cpu);
    if (!cpu)
        return xg_fail(queue->error, XG_ERROR_OUT_OF_MEMORY, "no host memory for a cpu queue");
    *cpu = (xg_cpu){.kernels = kernels,
                    .large_bytes = large_operand_bytes(),
                    .threads = options->threads,
                    .parallel_for = options->parallel_for ? options->parallel_for : xg_cpu_pool_run,
                    .parallel_for_user = options->parallel_for_user};
    queue->state = cpu;
    queue->variant = kernels->name;
    return XG_OK;
}

static void close_queue(xg_queue *queue)
{
    free(queue->state);
}

static xg_status wait_for_queue(xg_queue *queue)
{
    (void)queue;
    return XG_OK;
}

static xg_status allocate(xg_queue *queue, uint64_t size, void **data)
{
    *data = xg_aligned_allocate(size ? size : 1);
    if (!*data)
        return xg_fail(queue->error, XG_ERROR_OUT_OF_MEMORY, "no host memory for %" PRIu64 " bytes", size);
    return XG_OK;
}

static void release(xg_queue *queue, void *data)
{
    (void)queue;
    free(data);
}

static xg_status write_memory(xg_queue *queue, void *data, uint64_t offset, const void *host, uint64_t size)
{
    (void)queue;
    memcpy((char *)data + offset, host, size);
    return XG_OK;
}

static xg_status read_memory(xg_queue *queue, void *data, uint64_t offset, void *host, uint64_t size)
{
    (void)queue;
    memcpy(host, (const char *)data + offset, size);
    return XG_OK;
}

const xg_backend xg_cpu_backend = {.struct_size = sizeof(xg_backend),
                                   .version = XG_BACKEND_VERSION,
                                   .name = "cpu",
                                   .kernels = entries,
                                   .wide_kernels = entries,
                                   .describe_device = describe_device,
                                   .open = open_queue,
                                   .close = close_queue,
                                   .wait = wait_for_queue,
                                   .allocate = allocate,
                                   .release = release,
                                   .write = write_memory,
                                   .read = read_memory};
