/* The CUDA backend: devices, the life of a queue, and memory. */
#include "backends/cuda/queue.h"
#include "include/internal/backends.h"

#include <stdlib.h>

static xg_status describe_device(int index, xg_device_info *info, xg_error *error)
{
    int count = 0;
    xg_status status = xg_cuda_start(error);
    if (!status)
        status = XG_CUDA(error, cuDeviceGetCount, &count);
    if (!status && index >= count)
        return xg_cuda_check(error, "cuDeviceGetCount", CUDA_ERROR_NO_DEVICE);

    CUdevice device = 0;
    size_t memory = 0;
    if (!status)
        status = XG_CUDA(error, cuDeviceGet, &device, index);
    if (!status)
        status = XG_CUDA(error, cuDeviceGetName, info->name, sizeof info->name, device);
    if (!status)
        status = XG_CUDA(error, cuDeviceTotalMem, &memory, device);
    info->kind = XG_DEVICE_GPU;
    info->addresses = true;
    info->memory = memory;
    info->dtypes = XG_EVERY_DTYPE;
    (void)snprintf(info->driver, sizeof info->driver, "CUDA %d.%d", xg_cuda.version / 1000,
                   xg_cuda.version % 1000 / 10);
    return status;
}

/* Checks that the kernels can run on the device, and fills in state->gpu. This comes before any context is
 * made, since a context takes time and much of the GPU's memory. */
static xg_status inspect_device(xg_cuda_queue *state, xg_error *error)
{
    int major = 0, minor = 0, multiprocessors = 0, local_bytes = 0;
    xg_status status = XG_CUDA(error, cuDeviceGet, &state->device, state->index);
    if (!status)
        status = XG_CUDA(error, cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                         state->device);
    if (!status)
        status = XG_CUDA(error, cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                         state->device);
    if (!status)
        status = XG_CUDA(error, cuDeviceGetAttribute, &multiprocessors,
                         CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, state->device);
    if (!status)
        status = XG_CUDA(error, cuDeviceGetAttribute, &local_bytes,
                         CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, state->device);
    if (!status && 10 * major + minor < XG_CUDA_OLDEST_GPU)
        return xg_fail(error, XG_ERROR_UNAVAILABLE,
                       "the GPU is too old: its compute capability is %d.%d and the kernels need %d.%d; "
                       "choose the opencl backend for it",
                       major, minor, XG_CUDA_OLDEST_GPU / 10, XG_CUDA_OLDEST_GPU % 10);
    state->gpu = (xg_gpu_queue){.group_size = XG_GPU_GROUP_SIZE,
                                .min_group_size = XG_GPU_MIN_GROUP_SIZE,
                                .max_group_size = XG_GPU_MAX_GROUP_SIZE,
                                .multiprocessors = (uint32_t)multiprocessors,
                                .local_bytes = (uint32_t)local_bytes - XG_GPU_STATIC_LOCAL_BYTES,
                                .has_addresses = true,
                                .launch = xg_cuda_launch};
    return status;
}

static xg_status is_on_device(CUcontext context, CUdevice device, bool *answer, xg_error *error)
{
    CUdevice found = 0;
    xg_cuda_visit visit = xg_cuda_enter(context, error);
    if (!visit.status)
        visit.status = XG_CUDA(error, cuCtxGetDevice, &found);
    *answer = found == device;
    return xg_cuda_leave(visit);
}

/* Sets *context to the context of the app's `stream`. A default stream belongs to the caller's current
 * context if that is on this device. Otherwise it belongs to the primary context, and *context is NULL. */
static xg_status find_context(xg_queue *queue, CUstream stream, CUcontext *context)
{
    bool is_default = !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
    bool on_device = false;
    xg_status status = is_default ? XG_CUDA(queue->error, cuCtxGetCurrent, context)
                                  : xg_cuda_context_of(stream, context, queue->error);
    if (!status && *context)
        status = is_on_device(*context, xg_cuda_state(queue)->device, &on_device, queue->error);
    if (status || on_device)
        return status;
    *context = NULL;
    return is_default ? XG_OK
                      : xg_fail(queue->error, XG_ERROR_UNAVAILABLE, "the stream is another device's");
}

/* Finds the context and the stream, which is *app_stream unless `app_stream` is NULL. After a failure,
 * close_queue releases whatever was made. */
static xg_status start_queue(xg_queue *queue, void *const *app_stream)
{
    xg_cuda_queue *state = xg_cuda_state(queue);
    CUcontext context = NULL;
    xg_status status = inspect_device(state, queue->error);
    if (!status && app_stream)
        status = find_context(queue, *app_stream, &context);
    if (!status && !context) {
        status = XG_CUDA(queue->error, cuDevicePrimaryCtxRetain, &context, state->device);
        state->retains_primary = !status;
    }
    if (status)
        return status;
    queue->native_context = context;
    queue->native_device = (void *)(intptr_t)state->device;

    xg_cuda_visit visit = xg_cuda_enter(context, queue->error);
    if (!visit.status)
        visit.status = xg_cuda_retain_modules(queue);
    CUstream stream = app_stream ? *app_stream : NULL;
    if (!visit.status && !app_stream) {
        visit.status = XG_CUDA(queue->error, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
        state->own_stream = visit.status ? NULL : stream;
    }
    queue->native_queue = stream;
    return xg_cuda_leave(visit);
}

static void close_queue(xg_queue *queue)
{
    xg_cuda_queue *state = xg_cuda_state(queue);
    if (state->modules) {
        xg_cuda_visit visit = xg_cuda_enter_quietly(queue);
        if (state->handover)
            (void)xg_cuda.cuEventDestroy(state->handover);
        if (state->own_stream)
            (void)xg_cuda.cuStreamDestroy(state->own_stream);
        xg_cuda_release_modules(queue);
        xg_cuda_leave(visit);
    }
    if (state->retains_primary)
        (void)xg_cuda.cuDevicePrimaryCtxRelease(state->device);
    free(state);
    queue->state = NULL;
}

static xg_status open_queue(xg_queue *queue, int index, const xg_context_options *options)
{
    xg_cuda_queue *state = calloc(1, sizeof *state);
    if (!state)
        return xg_gpu_no_host_memory(queue->error);
    state->index = index;
    queue->state = state;
    xg_status status = start_queue(queue, options->native_queue);
    if (status)
        close_queue(queue);
    return status;
}

static CUdeviceptr address_of(const void *data)
{
    return (CUdeviceptr)(uintptr_t)data;
}

static xg_status allocate(xg_queue *queue, uint64_t size, void **data)
{
    CUdeviceptr address = 0;
    xg_cuda_visit visit = xg_cuda_enter(queue->native_context, queue->error);
    if (!visit.status)
        visit.status = XG_CUDA(queue->error, cuMemAlloc, &address, size);
    *data = (void *)(uintptr_t)address;
    return xg_cuda_leave(visit);
}

static void release(xg_queue *queue, void *data)
{
    xg_cuda_visit visit = xg_cuda_enter_quietly(queue);
    (void)xg_cuda.cuMemFree(address_of(data));
    xg_cuda_leave(visit);
}

static xg_status write_memory(xg_queue *queue, void *data, uint64_t offset, const void *host, uint64_t size)
{
    xg_cuda_visit visit = xg_cuda_enter_stream(queue);
    if (!visit.status)
        visit.status = XG_CUDA(queue->error, cuMemcpyHtoDAsync, address_of(data) + offset, host, size,
                               queue->native_queue);
    return xg_cuda_leave(visit);
}

static xg_status read_memory(xg_queue *queue, void *data, uint64_t offset, void *host, uint64_t size)
{
    xg_cuda_visit visit = xg_cuda_enter_stream(queue);
    if (!visit.status)
        visit.status = XG_CUDA(queue->error, cuMemcpyDtoHAsync, host, address_of(data) + offset, size,
                               queue->native_queue);
    return xg_cuda_leave(visit);
}

static xg_status allocate_pinned(xg_queue *queue, uint64_t size, void **host, void **handle)
{
    *handle = NULL;
    xg_cuda_visit visit = xg_cuda_enter(queue->native_context, queue->error);
    if (!visit.status)
        visit.status = XG_CUDA(queue->error, cuMemHostAlloc, host, size, CU_MEMHOSTALLOC_PORTABLE);
    return xg_cuda_leave(visit);
}

static void release_pinned(xg_queue *queue, void *host, void *handle)
{
    (void)handle;
    xg_cuda_visit visit = xg_cuda_enter_quietly(queue);
    (void)xg_cuda.cuMemFreeHost(host);
    xg_cuda_leave(visit);
}

/* Returns whether the device can reach `data`. A kernel that touched a plain host pointer would take the
 * whole CUcontext down, with the app's work in it. */
static bool accepts(xg_queue *queue, void *data)
{
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    unsigned type = 0, managed = 0;
    int ordinal = 0;
    void *values[] = {&type, &managed, &ordinal};
    xg_cuda_visit visit = xg_cuda_enter_quietly(queue);
    bool answered = !visit.status &&
                    xg_cuda.cuPointerGetAttributes(3, attributes, values, address_of(data)) == CUDA_SUCCESS;
    xg_cuda_leave(visit);
    if (!answered)
        return true; /* The device is at fault, and the launch will say so. */
    if (!type)
        return xg_cuda_capture_id(queue) != 0; /* A graph's allocations have no memory until it runs. */
    return managed || type == CU_MEMORYTYPE_HOST || ordinal == xg_cuda_state(queue)->index;
}

const xg_backend xg_cuda_backend = {
    .struct_size = sizeof(xg_backend),
    .version = XG_BACKEND_VERSION,
    .name = "cuda",
    .kernels = xg_gpu_kernels,
    .wide_kernels = xg_gpu_kernels,
    .describe_device = describe_device,
    .open = open_queue,
    .close = close_queue,
    .wait = xg_cuda_wait,
    .allocate = allocate,
    .release = release,
    .write = write_memory,
    .read = read_memory,
    .record_event = xg_cuda_record_event,
    .release_event = xg_cuda_release_event,
    .poll_event = xg_cuda_poll_event,
    .await_event = xg_cuda_await_event,
    .time_events = xg_cuda_time_events,
    .allocate_pinned = allocate_pinned,
    .release_pinned = release_pinned,
    .set_native_queue = xg_cuda_switch_stream,
    .accepts = accepts,
    .capture_id = xg_cuda_capture_id,
};
