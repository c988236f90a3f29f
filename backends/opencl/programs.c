/* Compiles the embedded sources, one build of a family at a time. */
#include "backends/opencl/queue.h"
#include "include/internal/platform.h"

#include <stdlib.h>

extern const xg_gpu_image xg_opencl_images[];

/* The programs of an app's cl_context are released with their last queue. Those of a device's own context
 * stay, since building them again is slow. If the device has failed they go too, because only a fresh
 * context can recover. */
struct xg_opencl_programs {
    xg_opencl_programs *next;
    cl_context context; /* retained */
    cl_device_id device;
    bool own_context, failed;
    int users;
    xg_lock lock; /* guards the caches; a build must not hold up other devices */
    xg_gpu_cache cache;
    xg_gpu_cache findings; /* for each kernel that has been tested, a pointer into `outcomes` */
};

static bool outcomes[] = {false, true};

/* list_lock guards the list, and each entry's `next`, `users` and `failed`. */
static xg_lock list_lock = XG_LOCK_INIT;
static xg_opencl_programs *list;

static xg_status report_build(const xg_queue *queue, cl_program program, const char *family, int variant)
{
    size_t length = 0;
    cl_int result = xg_opencl.clGetProgramBuildInfo(program, queue->native_device, CL_PROGRAM_BUILD_LOG, 0,
                                                    NULL, &length);
    char *log = result == CL_SUCCESS ? calloc(length + 1, 1) : NULL;
    if (log)
        result = xg_opencl.clGetProgramBuildInfo(program, queue->native_device, CL_PROGRAM_BUILD_LOG,
                                                 length, log, NULL);
    xg_fail(queue->error, XG_ERROR_DEVICE,
            "the OpenCL driver cannot build the kernels (%s, variant %d); update it, or choose another "
            "backend. Its log:\n%s",
            family, variant, log && result == CL_SUCCESS ? log : "(not available)");
    free(log);
    return XG_ERROR_DEVICE;
}

static xg_status compile(const xg_queue *queue, xg_gpu_build build, void **built)
{
    const xg_gpu_image *image = xg_gpu_image_find(xg_opencl_images, build.family, queue->error);
    if (!image)
        return XG_ERROR_UNSUPPORTED;
    cl_int result;
    cl_program program = xg_opencl.clCreateProgramWithSource(queue->native_context, image->part_count,
                                                             image->parts, NULL, &result);
    if (result != CL_SUCCESS)
        return xg_opencl_check(queue->error, "clCreateProgramWithSource", result);

    /* Without -w some compilers print their warnings on the app's stderr. */
    const xg_opencl_device *device = xg_opencl_state(queue)->device;
    const xg_dtype_traits *traits = &xg_dtypes[build.variant];
    char options[192];
    (void)snprintf(options, sizeof options,
                   "-cl-std=CL1.2 -w -DXG_VARIANT=%d -DXG_VARIANT_KIND=%d -DXG_VARIANT_WIDTH=%d "
                   "-DXG_NARROW_DTYPE=%d -DXG_LAYOUT=%d -DXG_GROUP_SIZE=%u -DXG_THREADS=%u -DXG_FP64=%d",
                   build.variant, (int)traits->kind, traits->width, build.narrow_dtype, build.layout,
                   build.usual_size, build.group_size, device->has_fp64);
    cl_device_id id = queue->native_device;
    result = xg_opencl.clBuildProgram(program, 1, &id, options, NULL, NULL);
    if (result == CL_SUCCESS) {
        *built = program;
        return XG_OK;
    }
    xg_status status = result == CL_BUILD_PROGRAM_FAILURE
                           ? report_build(queue, program, build.family, build.variant)
                           : xg_opencl_check(queue->error, "clBuildProgram", result);
    (void)xg_opencl.clReleaseProgram(program);
    return status;
}

xg_status xg_opencl_get_program(xg_queue *queue, xg_gpu_build build, cl_program *program)
{
    xg_opencl_programs *programs = xg_opencl_state(queue)->programs;
    void **slot;
    xg_lock_acquire(&programs->lock);
    xg_status status = xg_gpu_cache_slot(&programs->cache, build.family, build, &slot, queue->error);
    if (!status && !*slot)
        status = compile(queue, build, slot);
    *program = status ? NULL : *slot;
    xg_lock_release(&programs->lock);
    return status;
}

xg_status xg_opencl_test_once(xg_queue *queue, const xg_gpu_launch *launch, xg_opencl_test *test,
                              bool *finding)
{
    xg_opencl_programs *programs = xg_opencl_state(queue)->programs;
    void **slot;
    xg_lock_acquire(&programs->lock);
    xg_status status =
        xg_gpu_cache_slot(&programs->findings, launch->kernel, launch->build, &slot, queue->error);
    const bool *known = status ? NULL : *slot;
    xg_lock_release(&programs->lock);
    *finding = known && *known;
    if (status || known)
        return status;

    /* A test builds programs, so it runs without the lock, and two threads may both run it. */
    status = test(queue, launch, finding);
    if (!status) {
        xg_lock_acquire(&programs->lock);
        *slot = &outcomes[*finding];
        xg_lock_release(&programs->lock);
    }
    return status;
}

/* Sets *context to a new reference to the app's context, or creates a context if the queue has none. */
static xg_status retain_context(const xg_queue *queue, cl_context *context)
{
    *context = queue->native_context;
    if (*context)
        return XG_OPENCL(queue->error, clRetainContext, *context);

    const xg_opencl_device *device = xg_opencl_state(queue)->device;
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)device->platform, 0};
    cl_int result;
    *context = xg_opencl.clCreateContext(properties, 1, &device->id, NULL, NULL, &result);
    if (result == CL_DEVICE_NOT_AVAILABLE)
        return xg_fail(queue->error, XG_ERROR_UNAVAILABLE,
                       "the device is not available; check whether another process has it to itself");
    return xg_opencl_check(queue->error, "clCreateContext", result);
}

static bool serves(const xg_opencl_programs *programs, const xg_queue *queue)
{
    return programs->device == queue->native_device &&
           (queue->native_context ? programs->context == queue->native_context : programs->own_context);
}

/* Gives the queue a reference to the programs that serve it, which are added to the list if need be. The
 * caller holds list_lock. */
static xg_status find_or_add(xg_queue *queue)
{
    xg_opencl_programs *programs = list;
    while (programs && !serves(programs, queue))
        programs = programs->next;
    if (!programs) {
        programs = malloc(sizeof *programs);
        if (!programs)
            return xg_gpu_no_host_memory(queue->error);
        *programs = (xg_opencl_programs){.next = list,
                                         .device = queue->native_device,
                                         .own_context = !queue->native_context,
                                         .lock = XG_LOCK_INIT};
        xg_status status = retain_context(queue, &programs->context);
        if (status) {
            free(programs);
            return status;
        }
        list = programs;
    }
    programs->users++;
    xg_opencl_state(queue)->programs = programs;
    queue->native_context = programs->context;
    return XG_OK;
}

xg_status xg_opencl_retain_programs(xg_queue *queue)
{
    xg_lock_acquire(&list_lock);
    xg_status status = find_or_add(queue);
    xg_lock_release(&list_lock);
    if (status)
        return status;

    cl_program program;
    uint32_t threads = xg_opencl_state(queue)->gpu.group_size;
    xg_gpu_build probe = {XG_GPU_PROBE_FAMILY, XG_INT32, .group_size = threads, .usual_size = threads};
    status = xg_opencl_get_program(queue, probe, &program);
    xg_opencl_state(queue)->failed = status != XG_OK;
    return status == XG_ERROR_DEVICE ? XG_ERROR_UNAVAILABLE : status;
}

static void release_program(void *program)
{
    (void)xg_opencl.clReleaseProgram(program);
}

void xg_opencl_release_programs(xg_queue *queue)
{
    xg_opencl_queue *state = xg_opencl_state(queue);
    xg_opencl_programs *programs = state->programs;
    if (!programs)
        return;

    xg_lock_acquire(&list_lock);
    programs->failed |= state->failed;
    bool discard = --programs->users == 0 && (!programs->own_context || programs->failed);
    if (discard) {
        xg_opencl_programs **link = &list;
        while (*link != programs)
            link = &(*link)->next;
        *link = programs->next;
    }
    xg_lock_release(&list_lock);
    if (discard) {
        xg_gpu_cache_clear(&programs->cache, release_program);
        xg_gpu_cache_clear(&programs->findings, NULL);
        (void)xg_opencl.clReleaseContext(programs->context);
        free(programs);
    }
}
