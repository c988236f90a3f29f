/* The OpenCL backend: the life of a queue, and memory. */
#include "backends/opencl/queue.h"
#include "include/internal/backends.h"

#include <inttypes.h>
#include <stdlib.h>

/* Sets *context and *device to those of the app's queue `native`, or fails if crossgrad cannot use that
 * queue. */
static xg_status inspect_queue(cl_command_queue native, cl_context *context, cl_device_id *device,
                               xg_error *error)
{
    if (!native)
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "the cl_command_queue is NULL");
    cl_command_queue_properties properties = 0;
    xg_status status = XG_OPENCL_GET(error, clGetCommandQueueInfo, native, CL_QUEUE_PROPERTIES, properties);
    if (!status && (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE))
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT,
                       "the cl_command_queue is out-of-order; crossgrad needs an in-order one");
    if (!status)
        status = XG_OPENCL_GET(error, clGetCommandQueueInfo, native, CL_QUEUE_CONTEXT, *context);
    if (!status)
        status = XG_OPENCL_GET(error, clGetCommandQueueInfo, native, CL_QUEUE_DEVICE, *device);
    return status;
}

/* Adopts the context and device of the app's queue `native`, which must be on the chosen device or on a
 * sub-device of it. */
static xg_status locate_app_queue(xg_queue *queue, cl_command_queue native)
{
    cl_context context = NULL;
    cl_device_id device = NULL;
    xg_status status = inspect_queue(native, &context, &device, queue->error);
    queue->native_context = context;
    queue->native_device = device;
    while (!status && device && device != xg_opencl_state(queue)->device->id)
        status = XG_OPENCL_GET(queue->error, clGetDeviceInfo, device, CL_DEVICE_PARENT_DEVICE, device);
    if (!status && !device)
        return xg_fail(queue->error, XG_ERROR_UNAVAILABLE, "the cl_command_queue is another device's");
    return status;
}

static xg_status create_queue(const xg_queue *queue, cl_command_queue *native)
{
    cl_int result;
    *native = xg_opencl.clCreateCommandQueue(queue->native_context, queue->native_device,
                                             CL_QUEUE_PROFILING_ENABLE, &result);
    return xg_opencl_check(queue->error, "clCreateCommandQueue", result);
}

static xg_status start_queue(xg_queue *queue, void *const *app_queue)
{
    xg_opencl_queue *state = xg_opencl_state(queue);
    xg_status status = app_queue ? locate_app_queue(queue, *app_queue) : XG_OK;
    if (!status)
        status = xg_opencl_retain_programs(queue);
    if (!status)
        status = create_queue(queue, &state->side_queue);
    if (!status)
        status = xg_opencl_test_driver(queue);
    if (!status && !app_queue)
        status = create_queue(queue, &state->own_queue);
    cl_command_queue native = app_queue ? *app_queue : state->own_queue;
    if (!status)
        status = XG_OPENCL(queue->error, clRetainCommandQueue, native);
    queue->native_queue = status ? NULL : native;
    return status;
}

static void close_queue(xg_queue *queue)
{
    xg_opencl_queue *state = xg_opencl_state(queue);
    if (queue->native_queue)
        (void)xg_opencl.clReleaseCommandQueue(queue->native_queue);
    if (state->own_queue)
        (void)xg_opencl.clReleaseCommandQueue(state->own_queue);
    if (state->side_queue)
        (void)xg_opencl.clReleaseCommandQueue(state->side_queue);
    xg_opencl_release_commands(queue);
    xg_opencl_release_kernels(queue);
    xg_opencl_release_programs(queue);
    free(state);
    queue->state = NULL;
}

static xg_status open_queue(xg_queue *queue, int index, const xg_context_options *options)
{
    const xg_opencl_device *device = xg_opencl_device_at(index);
    if (device->defect)
        return xg_fail(queue->error, XG_ERROR_UNAVAILABLE,
                       "%s cannot be used: %s; update the driver, or choose another device",
                       device->info.name, device->defect);
    xg_opencl_queue *state = calloc(1, sizeof *state);
    if (!state)
        return xg_gpu_no_host_memory(queue->error);
    state->gpu = (xg_gpu_queue){.multiprocessors = device->compute_units,
                                .local_bytes = device->local_bytes,
                                .find_max_threads = xg_opencl_find_max_threads,
                                .launch = xg_opencl_launch};
    state->device = device;
    queue->state = state;
    /* A CPU runs a group's threads one after another, so it does best with groups of one. */
    xg_opencl_set_group_size(queue, device->info.kind == XG_DEVICE_CPU ? 1 : device->max_threads);
    queue->native_queue = queue->native_context = NULL;
    queue->native_device = device->id;

    xg_status status = start_queue(queue, options->native_queue);
    if (status) {
        close_queue(queue);
        return status;
    }
    (void)snprintf(state->variant, sizeof state->variant, "groups of %u%s", state->gpu.group_size,
                   state->gpu.limits_loops ? ", short loops" : "");
    queue->variant = state->variant;
    return XG_OK;
}

xg_queue *xg_opencl_open_side(const xg_queue *queue, xg_opencl_side *side)
{
    const xg_opencl_queue *state = xg_opencl_state(queue);
    side->state = (xg_opencl_queue){.gpu = state->gpu,
                                    .device = state->device,
                                    .programs = state->programs,
                                    .side_queue = state->side_queue,
                                    .is_side = true};
    side->queue = *queue;
    side->queue.state = &side->state;
    side->queue.native_queue = state->side_queue;
    return &side->queue;
}

void xg_opencl_close_side(xg_opencl_side *side)
{
    /* After a failure, transfers may still be using the caller's memory. */
    if (side->state.commands.count)
        (void)xg_opencl.clFinish(side->queue.native_queue);
    xg_opencl_release_commands(&side->queue);
    xg_opencl_release_kernels(&side->queue);
}

static xg_status switch_queue(xg_queue *queue, void *next)
{
    if (next == queue->native_queue)
        return XG_OK;
    cl_context context = NULL;
    cl_device_id device = NULL;
    xg_status status = inspect_queue(next, &context, &device, queue->error);
    if (status)
        return status;
    if (context != queue->native_context || device != queue->native_device)
        return xg_fail(
            queue->error, XG_ERROR_INVALID_ARGUMENT,
            "the cl_command_queue belongs to another cl_context or device; create a context for it");

    void *event;
    status = xg_opencl_record_event(queue, &event);
    if (status)
        return status;
    cl_event end = event;
    status = XG_OPENCL(queue->error, clEnqueueBarrierWithWaitList, next, 1, &end, NULL);
    xg_opencl_release_event(queue, event);
    if (!status)
        status = XG_OPENCL(queue->error, clRetainCommandQueue, next);
    if (!status) {
        (void)xg_opencl.clReleaseCommandQueue(queue->native_queue);
        queue->native_queue = next;
    }
    return status;
}

static xg_status create_buffer(xg_queue *queue, cl_mem_flags flags, uint64_t size, void **buffer)
{
    uint64_t max_bytes = xg_opencl_state(queue)->device->max_buffer_bytes;
    if (size > max_bytes)
        return xg_fail(queue->error, XG_ERROR_OUT_OF_MEMORY,
                       "a buffer of %" PRIu64 " bytes is more than the device's largest, %" PRIu64, size,
                       max_bytes);
    cl_int result;
    *buffer =
        xg_opencl.clCreateBuffer(queue->native_context, CL_MEM_READ_WRITE | flags, size, NULL, &result);
    xg_status status = xg_opencl_check(queue->error, "clCreateBuffer", result);
    return result == CL_OUT_OF_RESOURCES ? XG_ERROR_OUT_OF_MEMORY : status;
}

static void release(xg_queue *queue, void *data)
{
    (void)queue;
    (void)xg_opencl.clReleaseMemObject(data);
}

static xg_status write_memory(xg_queue *queue, void *data, uint64_t offset, const void *host, uint64_t size)
{
    cl_event *event;
    xg_status status = xg_opencl_track(queue, "write", &event);
    return status ? status
                  : XG_OPENCL(queue->error, clEnqueueWriteBuffer, queue->native_queue, data, CL_FALSE,
                              offset, size, host, 0, NULL, event);
}

static xg_status read_memory(xg_queue *queue, void *data, uint64_t offset, void *host, uint64_t size)
{
    cl_event *event;
    xg_status status = xg_opencl_track(queue, "read", &event);
    return status ? status
                  : XG_OPENCL(queue->error, clEnqueueReadBuffer, queue->native_queue, data, CL_FALSE,
                              offset, size, host, 0, NULL, event);
}

/* A driver may find a buffer's memory only at its first use. Writing a byte makes it do so now, while the
 * runtime can still empty its cache and try again. */
static xg_status allocate(xg_queue *queue, uint64_t size, void **data)
{
    static const char byte;
    xg_status status = create_buffer(queue, 0, size, data);
    if (status)
        return status;
    xg_opencl_side side;
    status = write_memory(xg_opencl_open_side(queue, &side), *data, size - 1, &byte, 1);
    if (!status)
        status = xg_opencl_wait(&side.queue);
    xg_opencl_close_side(&side);
    if (status)
        release(queue, *data);
    /* Drivers disagree on the code for this lack of memory. If the device is lost, the next wait says so.
     */
    return status ? XG_ERROR_OUT_OF_MEMORY : XG_OK;
}

/* OpenCL's pinned memory is a mapped buffer. The side queue maps it, so that this waits for no other
 * work. */
static xg_status allocate_pinned(xg_queue *queue, uint64_t size, void **host, void **handle)
{
    xg_status status = create_buffer(queue, CL_MEM_ALLOC_HOST_PTR, size, handle);
    if (status)
        return status;
    cl_int result;
    *host = xg_opencl.clEnqueueMapBuffer(xg_opencl_state(queue)->side_queue, *handle, CL_TRUE,
                                         CL_MAP_READ | CL_MAP_WRITE, 0, size, 0, NULL, NULL, &result);
    status = xg_opencl_check(queue->error, "clEnqueueMapBuffer", result);
    if (status)
        release(queue, *handle);
    return status;
}

static void release_pinned(xg_queue *queue, void *host, void *handle)
{
    if (xg_opencl.clEnqueueUnmapMemObject(queue->native_queue, handle, host, 0, NULL, NULL) == CL_SUCCESS)
        (void)xg_opencl.clFinish(queue->native_queue);
    release(queue, handle);
}

static bool accepts(xg_queue *queue, void *data)
{
    cl_context context = NULL;
    cl_int result = xg_opencl.clGetMemObjectInfo(data, CL_MEM_CONTEXT, sizeof(cl_context), &context, NULL);
    /* Any other failure is the device's, and the launch will say so. */
    return result == CL_SUCCESS ? context == queue->native_context : result != CL_INVALID_MEM_OBJECT;
}

const xg_backend xg_opencl_backend = {
    .struct_size = sizeof(xg_backend),
    .version = XG_BACKEND_VERSION,
    .name = "opencl",
    .kernels = xg_gpu_kernels,
    .wide_kernels = xg_gpu_kernels,
    .describe_device = xg_opencl_describe_device,
    .open = open_queue,
    .close = close_queue,
    .wait = xg_opencl_wait,
    .allocate = allocate,
    .release = release,
    .write = write_memory,
    .read = read_memory,
    .record_event = xg_opencl_record_event,
    .release_event = xg_opencl_release_event,
    .poll_event = xg_opencl_poll_event,
    .await_event = xg_opencl_await_event,
    .time_events = xg_opencl_time_events,
    .allocate_pinned = allocate_pinned,
    .release_pinned = release_pinned,
    .set_native_queue = switch_queue,
    .accepts = accepts,
};
