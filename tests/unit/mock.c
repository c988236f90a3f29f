#include "tests/unit/mock.h"

#include "include/internal/backends.h"

#include <stdlib.h>
#include <string.h>

/* A block's size is kept ahead of it. */
enum { HEADER = 64, MAX_ENTRIES = 32 };

struct mock mock = {.fused_to_accept = -1};

static xg_status count_call(xg_queue *queue)
{
    return ++mock.calls == mock.fail_at
               ? xg_fail(queue->error, XG_ERROR_DEVICE, "the mock was told to fail")
               : XG_OK;
}

static xg_status describe_device(int index, xg_device_info *info, xg_error *error)
{
    if (index >= MOCK_DEVICES)
        return XG_ERROR_UNAVAILABLE;
    xg_status status = xg_cpu_backend.describe_device(0, info, error);
    info->kind = XG_DEVICE_ACCELERATOR;
    info->addresses = false;
    if (index == 1)
        info->dtypes &= ~(XG_DTYPE_BIT(XG_FLOAT64) | XG_DTYPE_BIT(XG_COMPLEX128));
    return status;
}

static xg_status open_queue(xg_queue *queue, int index, const xg_context_options *options)
{
    (void)index;
    xg_status status = count_call(queue);
    return status != XG_OK ? status : xg_cpu_backend.open(queue, 0, options);
}

static xg_status wait_for_queue(xg_queue *queue)
{
    mock.waits++;
    return count_call(queue);
}

static xg_status allocate(xg_queue *queue, uint64_t size, void **data)
{
    xg_status status = count_call(queue);
    if (status != XG_OK)
        return status;
    char *block = mock.capacity && mock.used + size > mock.capacity ? NULL : malloc(HEADER + size);
    if (!block)
        return xg_fail(queue->error, XG_ERROR_OUT_OF_MEMORY, "the mock is full");
    memcpy(block, &size, sizeof size);
    mock.allocations++;
    mock.blocks++;
    mock.used += size;
    *data = block + HEADER;
    return XG_OK;
}

static void release(xg_queue *queue, void *data)
{
    (void)queue;
    char *block = (char *)data - HEADER;
    uint64_t size;
    memcpy(&size, block, sizeof size);
    mock.blocks--;
    mock.used -= size;
    free(block);
}

static xg_status write_memory(xg_queue *queue, void *data, uint64_t offset, const void *host, uint64_t size)
{
    memcpy((char *)data + offset, host, size);
    return count_call(queue);
}

static xg_status read_memory(xg_queue *queue, void *data, uint64_t offset, void *host, uint64_t size)
{
    memcpy(host, (char *)data + offset, size);
    return count_call(queue);
}

static uint64_t capture_id(xg_queue *queue)
{
    (void)queue;
    return mock.capture_id;
}

static xg_status run_kernel(xg_queue *queue, const xg_call *call)
{
    if (call->op > XG_OP_COPY && mock.fused_to_accept == 0)
        return XG_DECLINED;
    mock.fused_to_accept -= call->op > XG_OP_COPY;
    mock.kernels++;
    mock.last_call = *call;
    memcpy(mock.last_operands, call->operands, sizeof mock.last_operands);
    const xg_kernel_entry *entry = xg_cpu_backend.kernels;
    while (entry->op != call->op)
        entry++;
    xg_status status = count_call(queue);
    return status != XG_OK ? status : entry->kernel(queue, call);
}

xg_backend *mock_backend(void)
{
    static xg_kernel_entry entries[MAX_ENTRIES];
    static xg_backend table;
    if (table.name)
        return &table;
    for (int i = 0; xg_cpu_backend.kernels[i].op; i++)
        entries[i] =
            (xg_kernel_entry){xg_cpu_backend.kernels[i].op, xg_cpu_backend.kernels[i].dtypes, run_kernel};
    table = (xg_backend){
        .struct_size = sizeof table,
        .version = XG_BACKEND_VERSION,
        .name = "mock",
        .kernels = entries,
        .describe_device = describe_device,
        .open = open_queue,
        .close = xg_cpu_backend.close,
        .wait = wait_for_queue,
        .allocate = allocate,
        .release = release,
        .write = write_memory,
        .read = read_memory,
        .capture_id = capture_id,
    };
    return &table;
}
