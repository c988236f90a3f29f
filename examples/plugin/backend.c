/* The backend's table, which gives crossgrad one device with its queue, memory and kernels. This device
 * does all work at once, where a real one would queue it. */
#include "device.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define DEVICE_MEMORY (UINT64_C(4) << 30)

static xg_status describe_device(int index, xg_device_info *info, xg_error *error)
{
    if (index > 0)
        return xg_fail(error, XG_ERROR_UNAVAILABLE, "there is only one example device");
    info->kind = XG_DEVICE_ACCELERATOR;
    info->memory = DEVICE_MEMORY;
    info->dtypes = XG_EVERY_DTYPE;
    (void)snprintf(info->name, sizeof info->name, "Example accelerator");
    (void)snprintf(info->driver, sizeof info->driver, "example 1.0");
    return XG_OK;
}

/* A real backend would create a stream here, and keep it in queue->state. */
static xg_status open_queue(xg_queue *queue, int index, const xg_context_options *options)
{
    (void)queue, (void)index, (void)options;
    return XG_OK;
}

static void close_queue(xg_queue *queue)
{
    (void)queue;
}

static xg_status wait_for_queue(xg_queue *queue)
{
    (void)queue;
    return XG_OK;
}

static xg_status allocate(xg_queue *queue, uint64_t size, void **data)
{
    void *memory = size <= DEVICE_MEMORY ? malloc(size) : NULL;
    if (!memory)
        return xg_fail(queue->error, XG_ERROR_OUT_OF_MEMORY, "the device has no %" PRIu64 " bytes", size);
    *data = flip(memory); /* NOLINT(clang-analyzer-unix.Malloc): The handle owns the memory. */
    return XG_OK;
}

static void release(xg_queue *queue, void *data)
{
    (void)queue;
    free(flip(data));
}

static xg_status write_memory(xg_queue *queue, void *data, uint64_t offset, const void *host, uint64_t size)
{
    (void)queue;
    memcpy((char *)flip(data) + offset, host, size);
    return XG_OK;
}

static xg_status read_memory(xg_queue *queue, void *data, uint64_t offset, void *host, uint64_t size)
{
    (void)queue;
    memcpy(host, (char *)flip(data) + offset, size);
    return XG_OK;
}

/* The six primitives are required. Fused kernels, such as the last entry, are optional. */
static const xg_kernel_entry kernels[] = {
    {XG_OP_COPY, XG_EVERY_DTYPE, example_copy},
    {XG_OP_MAP, XG_EVERY_DTYPE, example_map},
    {XG_OP_REDUCE, XG_COMPUTE_DTYPES, example_reduce},
    {XG_OP_SCAN, XG_COMPUTE_DTYPES, example_scan},
    {XG_OP_GATHER, XG_EVERY_DTYPE, example_gather},
    {XG_OP_SCATTER, XG_EVERY_DTYPE, example_scatter},
    {XG_OP_SOFTMAX_GRAD, XG_DTYPE_BIT(XG_FLOAT32), example_softmax_grad},
    {0},
};

const xg_backend *xg_plugin_backend(void)
{
    static const xg_backend backend = {
        .struct_size = sizeof backend,
        .version = XG_BACKEND_VERSION,
        .name = "example",
        .kernels = kernels,
        .describe_device = describe_device,
        .open = open_queue,
        .close = close_queue,
        .wait = wait_for_queue,
        .allocate = allocate,
        .release = release,
        .write = write_memory,
        .read = read_memory,
    };
    return &backend;
}
