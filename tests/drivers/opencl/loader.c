/* A libOpenCL.so.1 for tests, which forwards to the real loader and can misreport or fail on the way. These
 * environment variables steer it:
 *
 *   FAKE_OPENCL_GROUP_LIMIT    Every device appears as a GPU whose groups hold at most this many threads.
 *   FAKE_OPENCL_KERNEL         The start of the names of the kernels that the next two apply to. By default
 *                              they apply to all.
 *   FAKE_OPENCL_KERNEL_LIMIT   A kernel's groups hold at most this many threads.
 *   FAKE_OPENCL_IDLE           If it is 1, a kernel is queued but does nothing.
 *   FAKE_OPENCL_NO_FP64        If it is 1, devices lack doubles, and a program that names the type fails.
 *   FAKE_OPENCL_EMBEDDED       Devices have the embedded profile, and lack this: nothing, int64,
 * infinities, rounding, local_memory or parameters. FAKE_OPENCL_MEMORY         Devices have this many MiB,
 * which a buffer takes only at its first transfer. FAKE_OPENCL_FAULT          One of no_platform,
 * no_device, old_device, no_compiler, or these: build         No program compiles. lost          No work is
 * accepted or finishes. lost_writes   A batch's loads are lost, as in rusticl 25.0.7. short_loops   The
 * test of a long loop finds it ended early. late_memory   Only a command's event tells that its buffer
 * found no memory.
 */
#include "backends/opencl/loader.h"
#include "tests/drivers/controls.h"
#include "tests/drivers/opencl/notes.h"

#include <dlfcn.h>

driver_controls fake_controls;

static atomic_long memory_used;
static xg_opencl_loader real;
static __typeof__(clGetKernelInfo) *real_get_kernel_info;

__attribute__((constructor)) static void find_real_functions(void)
{
    void *library = dlopen(REAL_LOADER, RTLD_NOW | RTLD_LOCAL), *address;
    if (!library)
        abort();
#define FIND(function)                                                                                     \
    address = dlsym(library, #function);                                                                   \
    memcpy(&real.function, &address, sizeof address);
    XG_OPENCL_FUNCTIONS(FIND)
    address = dlsym(library, "clGetKernelInfo");
    memcpy(&real_get_kernel_info, &address, sizeof address);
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

static bool is_chosen(cl_kernel kernel)
{
    const char *start = getenv("FAKE_OPENCL_KERNEL");
    char name[128];
    if (real_get_kernel_info(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL) != CL_SUCCESS)
        abort();
    return !start || strncmp(name, start, strlen(start)) == 0;
}

static size_t kernel_limit(cl_kernel kernel)
{
    size_t limit = group_limit() ? group_limit() : SIZE_MAX;
    return is_chosen(kernel) ? (size_t)variable_number("FAKE_OPENCL_KERNEL_LIMIT", (long)limit) : limit;
}

static bool lacks(const char *feature)
{
    return variable_is("FAKE_OPENCL_EMBEDDED", feature);
}

/* Returns the text that a device of the embedded profile has for `property`, or NULL if it has the real
 * one. */
static const char *embedded_text(cl_device_info property)
{
    if (!getenv("FAKE_OPENCL_EMBEDDED"))
        return NULL;
    if (property == CL_DEVICE_EXTENSIONS)
        return lacks("int64") ? "cl_khr_icd" : "cl_khr_icd cles_khr_int64";
    return property == CL_DEVICE_PROFILE ? "EMBEDDED_PROFILE" : NULL;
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

static bool is_watched(cl_command_queue queue)
{
    return !fake_controls.watched_queue || fake_controls.watched_queue == queue;
}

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
    const char *text = embedded_text(property);
    if (!result && text) {
        size_t needed = (size_t)snprintf(value, size, "%s", text) + 1;
        if (length)
            *length = needed;
        return CL_SUCCESS;
    }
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
    else if (property == CL_DEVICE_SINGLE_FP_CONFIG && (lacks("infinities") || lacks("rounding")))
        *(cl_device_fp_config *)value =
            lacks("rounding") ? CL_FP_INF_NAN | CL_FP_ROUND_TO_ZERO : CL_FP_ROUND_TO_NEAREST;
    else if (property == CL_DEVICE_LOCAL_MEM_SIZE && lacks("local_memory"))
        *(cl_ulong *)value = 1024;
    else if (property == CL_DEVICE_MAX_PARAMETER_SIZE && lacks("parameters"))
        *(size_t *)value = 256;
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

cl_int clReleaseMemObject(cl_mem buffer)
{
    memory_used -= note_of(buffer);
    set_note(buffer, 0);
    return count(-1, real.clReleaseMemObject(buffer));
}

/* Puts a copy of the part that has `right` in its place, with `wrong` over those words, and returns the
 * copy for the caller to free. */
static char *miscompile(const char **parts, cl_uint part_count, const char *right, const char *wrong)
{
    for (cl_uint i = 0; i < part_count; i++) {
        const char *found = strstr(parts[i], right);
        if (found) {
            char *copy = strdup(parts[i]);
            for (size_t j = 0; right[j]; j++)
                copy[found - parts[i] + j] = wrong[j];
            parts[i] = copy;
            return copy;
        }
    }
    return NULL;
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
    char *changed = fault_is("lost_writes")
                        ? miscompile(all + 1, string_count, "b.of[k] = load_bytes", "b.of[0] = load_bytes")
                    : fault_is("short_loops")
                        ? miscompile(all + 1, string_count, "left > 0; left--)\n        value",
                                     "left > 9; left--)\n        value")
                        : NULL;
    *result = injected();
    cl_program program =
        *result ? NULL
                : count_new(real.clCreateProgramWithSource(context, string_count + 1, all, NULL, result));
    free(changed);
    return program;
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
    fake_controls.kernels++;
    CREATE(clCreateKernel(program, name, result));
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info property,
                                size_t size, void *value, size_t *length)
{
    cl_int result = injected();
    if (!result)
        result = real.clGetKernelWorkGroupInfo(kernel, device, property, size, value, length);
    if (!result && property == CL_KERNEL_WORK_GROUP_SIZE && *(size_t *)value > kernel_limit(kernel))
        *(size_t *)value = kernel_limit(kernel);
    return result;
}

/* Finds the memory for `buffer` at its first use, and notes its size. */
static cl_int use_buffer(cl_mem buffer)
{
    long capacity = variable_number("FAKE_OPENCL_MEMORY", 0) << 20;
    size_t size;
    if (!capacity || !buffer || note_of(buffer) ||
        real.clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL))
        return CL_SUCCESS;
    if (memory_used + (long)size > capacity)
        return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    memory_used += (long)size;
    set_note(buffer, (long)size);
    return CL_SUCCESS;
}

/* Queues a marker in place of a command that does nothing. Its event has the status `failure`, unless that
 * is CL_SUCCESS. */
static cl_int queue_nothing(cl_command_queue queue, cl_int failure, cl_event *event)
{
    if (!event)
        return CL_SUCCESS;
    cl_int result = count(1, real.clEnqueueMarkerWithWaitList(queue, 0, NULL, event));
    if (!result && failure)
        set_note(*event, failure);
    return result;
}

/* ENQUEUE is the body of a function that queues the real `call`, which uses `buffer` unless that is NULL.
 */
#define ENQUEUE(buffer, call)                                                                              \
    cl_int refusal = injected_in_queue(), failure = refusal ? CL_SUCCESS : use_buffer(buffer);             \
    if (refusal || (failure && !fault_is("late_memory")))                                                  \
        return refusal ? refusal : failure;                                                                \
    if (fake_controls.late_countdown > 0 && --fake_controls.late_countdown == 0)                           \
        failure = CL_OUT_OF_RESOURCES;                                                                     \
    return failure ? queue_nothing(queue, failure, event) : count(event != NULL, real.call)

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    FORWARD(injected(), clSetKernelArg(kernel, index, size, value));
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset,
                              const size_t *items, const size_t *group, cl_uint wait_count,
                              const cl_event *waits, cl_event *event)
{
    if (group[0] > kernel_limit(kernel))
        return CL_INVALID_WORK_GROUP_SIZE;
    if ((long)group[0] > fake_controls.largest_group)
        fake_controls.largest_group = (long)group[0];
    if (variable_is("FAKE_OPENCL_IDLE", "1") && is_chosen(kernel))
        return queue_nothing(queue, CL_SUCCESS, event);
    ENQUEUE(NULL,
            clEnqueueNDRangeKernel(queue, kernel, rank, offset, items, group, wait_count, waits, event));
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                           size_t size, void *host, cl_uint wait_count, const cl_event *waits,
                           cl_event *event)
{
    fake_controls.waits += blocking && is_watched(queue);
    ENQUEUE(buffer,
            clEnqueueReadBuffer(queue, buffer, blocking, offset, size, host, wait_count, waits, event));
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                            size_t size, const void *host, cl_uint wait_count, const cl_event *waits,
                            cl_event *event)
{
    fake_controls.waits += blocking && is_watched(queue);
    ENQUEUE(buffer,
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
    fake_controls.waits += is_watched(queue);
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
GET_INFO(clGetEventProfilingInfo, cl_event)
GET_INFO(clGetMemObjectInfo, cl_mem)
GET_INFO(clGetPlatformInfo, cl_platform_id)

cl_int clGetEventInfo(cl_event event, cl_event_info property, size_t size, void *value, size_t *length)
{
    cl_int result = injected();
    if (!result)
        result = real.clGetEventInfo(event, property, size, value, length);
    if (!result && property == CL_EVENT_COMMAND_EXECUTION_STATUS && *(cl_int *)value == CL_COMPLETE)
        *(cl_int *)value = (cl_int)note_of(event);
    return result;
}

cl_int clReleaseEvent(cl_event event)
{
    set_note(event, 0);
    return count(-1, real.clReleaseEvent(event));
}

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
RELEASE(clReleaseKernel, cl_kernel)
RELEASE(clReleaseProgram, cl_program)

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
