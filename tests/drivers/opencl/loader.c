/* A libOpenCL.so.1 for tests, which forwards to the real loader and can misreport or fail on the way. Three
 * environment variables steer it:
 *
 *   FAKE_OPENCL_GROUP_LIMIT   Every device appears as a GPU whose groups hold at most this many threads.
 *   FAKE_OPENCL_NO_FP64       If it is 1, devices lack doubles, and a program that names the type fails.
 *   FAKE_OPENCL_FAULT         One of no_platform, no_device, old_device, no_compiler, build and lost. With
 *                             build, no program compiles. With lost, no work is accepted or finishes.
 */
#include "backends/opencl/loader.h"
#include "tests/drivers/controls.h"

#include <dlfcn.h>

driver_controls fake_controls;

static xg_opencl_loader real;

__attribute__((constructor)) static void find_real_functions(void)
{
    void *library = dlopen(REAL_LOADER, RTLD_NOW | RTLD_LOCAL), *address;
    if (!library)
        abort();
#define FIND(function)                                                                                     \
    address = dlsym(library, #function);                                                                   \
    memcpy(&real.function, &address, sizeof address);
    XG_OPENCL_FUNCTIONS(FIND)
}

static bool fault_is(const char *name)
{
    return variable_is("FAKE_OPENCL_FAULT", name);
}

static size_t group_limit(void)
{
    return (size_t)variable_number("FAKE_OPENCL_GROUP_LIMIT", 0);
}

static bool lacks_fp64(void)
{
    return variable_is("FAKE_OPENCL_NO_FP64", "1");
}

static cl_int injected(void)
{
    if (!countdown_ends(&fake_controls))
        return CL_SUCCESS;
    return fake_controls.out_of_memory ? CL_OUT_OF_HOST_MEMORY : CL_OUT_OF_RESOURCES;
}

static cl_int injected_in_queue(void)
{
    return fault_is("lost") ? CL_OUT_OF_RESOURCES : injected();
}

/* FORWARD and CREATE are each the body of a function, which returns the injected failure or else makes the
 * real `call`. */
#define FORWARD(injection, call)                                                                           \
    cl_int failure = (injection);                                                                          \
    return failure ? failure : real.call
#define CREATE(call)                                                                                       \
    *result = injected();                                                                                  \
    return *result ? NULL : count_new(real.call)

static void *count_new(void *object)
{
    fake_controls.objects += object != NULL;
    return object;
}

static cl_int count(int change, cl_int result)
{
    fake_controls.objects += result == CL_SUCCESS ? change : 0;
    return result;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the declarations are Khronos's */

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *found)
{
    FORWARD(fault_is("no_platform") ? -1001 : injected(), clGetPlatformIDs(room, platforms, found));
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *devices,
                      cl_uint *found)
{
    FORWARD(fault_is("no_device") ? CL_DEVICE_NOT_FOUND : injected(),
            clGetDeviceIDs(platform, type, room, devices, found));
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info property, size_t size, void *value,
                       size_t *length)
{
    cl_int result = injected();
    if (!result)
        result = real.clGetDeviceInfo(device, property, size, value, length);
    if (result || !value)
        return result;
    if (property == CL_DEVICE_TYPE && group_limit())
        *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
    else if (property == CL_DEVICE_MAX_WORK_GROUP_SIZE && group_limit())
        *(size_t *)value = group_limit();
    else if (property == CL_DEVICE_DOUBLE_FP_CONFIG && lacks_fp64())
        *(cl_device_fp_config *)value = 0;
    else if (property == CL_DEVICE_COMPILER_AVAILABLE && fault_is("no_compiler"))
        *(cl_bool *)value = CL_FALSE;
    else if (property == CL_DEVICE_VERSION && fault_is("old_device"))
        (void)snprintf(value, size, "OpenCL 1.1 ");
    return CL_SUCCESS;
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint device_count,
                           const cl_device_id *devices,
                           void (*notify)(const char *, const void *, size_t, void *), void *user,
                           cl_int *result)
{
    CREATE(clCreateContext(properties, device_count, devices, notify, user, result));
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int *result)
{
    CREATE(clCreateCommandQueue(context, device, properties, result));
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *result)
{
    fake_controls.allocations++;
    CREATE(clCreateBuffer(context, flags, size, host, result));
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint string_count, const char **strings,
                                     const size_t *lengths, cl_int *result)
{
    const char *all[256];
    if (string_count >= sizeof all / sizeof *all || lengths)
        abort();
    all[0] = fault_is("build") ? "#error words from the compiler\n"
             : lacks_fp64()    ? "#undef cl_khr_fp64\n#pragma GCC poison double double2 double4\n"
                               : "\n";
    memcpy(all + 1, strings, string_count * sizeof *strings);
    CREATE(clCreateProgramWithSource(context, string_count + 1, all, NULL, result));
}

cl_int clBuildProgram(cl_program program, cl_uint device_count, const cl_device_id *devices,
                      const char *options, void (*notify)(cl_program, void *), void *user)
{
    FORWARD(injected(), clBuildProgram(program, device_count, devices, options, notify, user));
}

cl_int clGetProgramBuildInfo(cl_program program, cl_device_id device, cl_program_build_info property,
                             size_t size, void *value, size_t *length)
{
    FORWARD(injected(), clGetProgramBuildInfo(program, device, property, size, value, length));
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *result)
{
    CREATE(clCreateKernel(program, name, result));
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    FORWARD(injected(), clSetKernelArg(kernel, index, size, value));
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset,
                              const size_t *items, const size_t *group, cl_uint wait_count,
                              const cl_event *waits, cl_event *event)
{
    FORWARD(group_limit() && group[0] > group_limit() ? CL_INVALID_WORK_GROUP_SIZE : injected_in_queue(),
            clEnqueueNDRangeKernel(queue, kernel, rank, offset, items, group, wait_count, waits, event));
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                           size_t size, void *host, cl_uint wait_count, const cl_event *waits,
                           cl_event *event)
{
    fake_controls.waits += blocking;
    FORWARD(injected_in_queue(),
            clEnqueueReadBuffer(queue, buffer, blocking, offset, size, host, wait_count, waits, event));
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                            size_t size, const void *host, cl_uint wait_count, const cl_event *waits,
                            cl_event *event)
{
    fake_controls.waits += blocking;
    FORWARD(injected_in_queue(),
            clEnqueueWriteBuffer(queue, buffer, blocking, offset, size, host, wait_count, waits, event));
}

void *clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_map_flags flags,
                         size_t offset, size_t size, cl_uint wait_count, const cl_event *waits,
                         cl_event *event, cl_int *result)
{
    CREATE(
        clEnqueueMapBuffer(queue, buffer, blocking, flags, offset, size, wait_count, waits, event, result));
}

cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem buffer, void *host, cl_uint wait_count,
                               const cl_event *waits, cl_event *event)
{
    return count(-1, real.clEnqueueUnmapMemObject(queue, buffer, host, wait_count, waits, event));
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint wait_count, const cl_event *waits,
                                   cl_event *event)
{
    cl_int failure = injected_in_queue();
    return failure ? failure : count(1, real.clEnqueueMarkerWithWaitList(queue, wait_count, waits, event));
}

cl_int clEnqueueBarrierWithWaitList(cl_command_queue queue, cl_uint wait_count, const cl_event *waits,
                                    cl_event *event)
{
    FORWARD(injected_in_queue(), clEnqueueBarrierWithWaitList(queue, wait_count, waits, event));
}

cl_int clFlush(cl_command_queue queue)
{
    FORWARD(injected_in_queue(), clFlush(queue));
}

cl_int clFinish(cl_command_queue queue)
{
    fake_controls.waits++;
    FORWARD(injected_in_queue(), clFinish(queue));
}

cl_int clWaitForEvents(cl_uint event_count, const cl_event *events)
{
    fake_controls.waits++;
    FORWARD(injected_in_queue(), clWaitForEvents(event_count, events));
}

#define GET_INFO(function, type)                                                                           \
    cl_int function(type object, cl_uint property, size_t size, void *value, size_t *length)               \
    {                                                                                                      \
        FORWARD(injected(), function(object, property, size, value, length));                              \
    }
GET_INFO(clGetCommandQueueInfo, cl_command_queue)
GET_INFO(clGetEventInfo, cl_event)
GET_INFO(clGetEventProfilingInfo, cl_event)
GET_INFO(clGetMemObjectInfo, cl_mem)

#define RETAIN(function, type)                                                                             \
    cl_int function(type object)                                                                           \
    {                                                                                                      \
        cl_int failure = injected();                                                                       \
        return failure ? failure : count(1, real.function(object));                                        \
    }
RETAIN(clRetainCommandQueue, cl_command_queue)
RETAIN(clRetainContext, cl_context)

#define RELEASE(function, type)                                                                            \
    cl_int function(type object)                                                                           \
    {                                                                                                      \
        return count(-1, real.function(object));                                                           \
    }
RELEASE(clReleaseCommandQueue, cl_command_queue)
RELEASE(clReleaseContext, cl_context)
RELEASE(clReleaseEvent, cl_event)
RELEASE(clReleaseKernel, cl_kernel)
RELEASE(clReleaseMemObject, cl_mem)
RELEASE(clReleaseProgram, cl_program)

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
