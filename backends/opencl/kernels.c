/* Makes a queue's kernels, tests each before its first use, and launches them. */
#include "backends/gpu/job.h"
#include "backends/gpu/trial.h"
#include "backends/opencl/queue.h"
#include "include/internal/backends.h"

#include <stdlib.h>

/* A CPU that limits loops gets groups of up to this many threads, so that each has less to do. */
enum { LIMITED_CPU_THREADS = 64 };

typedef struct kernel {
    cl_kernel native;
    size_t max_threads;
    bool proven; /* whether it has given its known answer */
} kernel;

static void release_kernel(void *handle)
{
    kernel *released = handle;
    if (released->native)
        (void)xg_opencl.clReleaseKernel(released->native);
    free(released);
}

void xg_opencl_release_kernels(xg_queue *queue)
{
    xg_gpu_cache_clear(&xg_opencl_state(queue)->kernels, release_kernel);
}

static xg_status create_kernel(xg_queue *queue, const xg_gpu_launch *launch, void **created)
{
    cl_program program;
    xg_status status = xg_opencl_get_program(queue, launch->build, &program);
    if (status)
        return status;
    kernel *made = calloc(1, sizeof *made);
    if (!made)
        return xg_gpu_no_host_memory(queue->error);
    cl_int result;
    made->native = xg_opencl.clCreateKernel(program, xg_gpu_symbol_of(launch).text, &result);
    status = xg_opencl_check(queue->error, "clCreateKernel", result);
    if (!status)
        status = XG_OPENCL(queue->error, clGetKernelWorkGroupInfo, made->native, queue->native_device,
                           CL_KERNEL_WORK_GROUP_SIZE, sizeof made->max_threads, &made->max_threads, NULL);
    if (status)
        release_kernel(made);
    else
        *created = made;
    return status;
}

static xg_status get_kernel(xg_queue *queue, const xg_gpu_launch *launch, kernel **found)
{
    void **slot;
    xg_status status = xg_gpu_cache_slot(&xg_opencl_state(queue)->kernels, launch->kernel, launch->build,
                                         &slot, queue->error);
    if (!status && !*slot)
        status = create_kernel(queue, launch, slot);
    *found = status ? NULL : *slot;
    return status;
}

static xg_status gives_known_answer(xg_queue *queue, const xg_gpu_launch *launch, bool *finding)
{
    xg_opencl_side side;
    xg_opencl_set_group_size(xg_opencl_open_side(queue, &side), launch->build.usual_size);
    xg_status status = xg_gpu_try_kernel(&xg_opencl_backend, &side.queue, launch, finding);
    xg_opencl_close_side(&side);
    return status;
}

static xg_status blame_driver(const xg_queue *queue, const char *fault)
{
    const xg_opencl_device *device = xg_opencl_state(queue)->device;
    return xg_fail(queue->error, XG_ERROR_DEVICE,
                   "the OpenCL driver of %s, %s %s, %s; update the driver, or choose another device",
                   device->info.name, device->platform_name, device->info.driver, fault);
}

xg_status xg_opencl_find_max_threads(xg_queue *queue, const xg_gpu_launch *launch, uint32_t *threads)
{
    kernel *found;
    xg_status status = get_kernel(queue, launch, &found);
    if (status)
        return status;
    *threads = (uint32_t)xg_gpu_min(found->max_threads, XG_GPU_MAX_GROUP_SIZE);
    if (found->proven || *threads < launch->build.group_size || xg_opencl_state(queue)->is_side)
        return XG_OK;
    bool is_right;
    status = xg_opencl_test_once(queue, launch, gives_known_answer, &is_right);
    found->proven = !status && is_right;
    if (status || is_right)
        return status;
    char fault[160];
    (void)snprintf(fault, sizeof fault, "gives a wrong answer in a test of the kernel %s",
                   xg_gpu_symbol_of(launch).text);
    return blame_driver(queue, fault);
}

static xg_status limits_loops(xg_queue *queue, const xg_gpu_launch *launch, bool *finding)
{
    xg_opencl_side side;
    xg_status status =
        xg_gpu_try_long_loop(&xg_opencl_backend, xg_opencl_open_side(queue, &side), launch, finding);
    xg_opencl_close_side(&side);
    return status;
}

xg_status xg_opencl_test_driver(xg_queue *queue)
{
    xg_opencl_queue *state = xg_opencl_state(queue);
    xg_gpu_queue *gpu = &state->gpu;
    xg_gpu_launch launch = {
        {XG_GPU_PROBE_FAMILY, XG_INT32, .group_size = gpu->group_size, .usual_size = gpu->group_size},
        .kernel = "long_loop"};
    xg_status status = xg_opencl_test_once(queue, &launch, limits_loops, &gpu->limits_loops);
    if (!status && gpu->limits_loops) {
        if (state->device->max_threads < XG_GPU_LIMITED_THREADS)
            return blame_driver(queue,
                                "ends long loops early, and its groups are too small to do without them");
        if (gpu->group_size == 1)
            xg_opencl_set_group_size(queue,
                                     (uint32_t)xg_gpu_min(state->device->max_threads, LIMITED_CPU_THREADS));
    }
    launch.build.group_size = launch.build.usual_size = gpu->group_size;
    launch.kernel = "fill";
    if (!status)
        status = xg_gpu_fit_groups(queue, &launch);
    state->failed = status != XG_OK;
    return status;
}

xg_status xg_opencl_launch(xg_queue *queue, const xg_gpu_launch *launch)
{
    kernel *found;
    xg_status status = get_kernel(queue, launch, &found);
    if (status)
        return status;
    cl_kernel native = found->native;
    for (cl_uint i = 0; !status && i < XG_GPU_BUFFERS; i++)
        status = XG_OPENCL(queue->error, clSetKernelArg, native, i, sizeof(cl_mem), &launch->buffers[i]);
    if (!status)
        status = XG_OPENCL(queue->error, clSetKernelArg, native, XG_GPU_BUFFERS, launch->arguments_size,
                           launch->arguments);

    /* OpenCL refuses a size of 0. */
    size_t local_bytes = launch->local_bytes ? launch->local_bytes : XG_GPU_VEC_BYTES;
    if (!status)
        status = XG_OPENCL(queue->error, clSetKernelArg, native, XG_GPU_BUFFERS + 1, local_bytes, NULL);
    for (cl_uint i = 0; !status && launch->listed && i < XG_GPU_LISTED_BUFFERS; i++)
        status = XG_OPENCL(queue->error, clSetKernelArg, native, XG_GPU_BUFFERS + 2 + i, sizeof(cl_mem),
                           &launch->listed[i]);
    cl_event *event;
    if (!status)
        status = xg_opencl_track(queue, launch->kernel, &event);
    if (status)
        return status;
    size_t group_size = launch->build.group_size, items = group_size * launch->groups;
    return XG_OPENCL(queue->error, clEnqueueNDRangeKernel, queue->native_queue, native, 1, NULL, &items,
                     &group_size, 0, NULL, event);
}
