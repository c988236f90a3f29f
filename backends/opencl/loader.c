#include "backends/opencl/loader.h"

#include "include/internal/platform.h"

xg_opencl_loader xg_opencl;

static const char *result_name(cl_int result)
{
#define NAME(code)                                                                                         \
    case code:                                                                                             \
        return #code
    switch (result) {
        NAME(CL_DEVICE_NOT_AVAILABLE);
        NAME(CL_COMPILER_NOT_AVAILABLE);
        NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
        NAME(CL_OUT_OF_RESOURCES);
        NAME(CL_OUT_OF_HOST_MEMORY);
        NAME(CL_BUILD_PROGRAM_FAILURE);
        NAME(CL_MAP_FAILURE);
        NAME(CL_MISALIGNED_SUB_BUFFER_OFFSET);
        NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        NAME(CL_INVALID_VALUE);
        NAME(CL_INVALID_DEVICE);
        NAME(CL_INVALID_CONTEXT);
        NAME(CL_INVALID_COMMAND_QUEUE);
        NAME(CL_INVALID_MEM_OBJECT);
        NAME(CL_INVALID_BUILD_OPTIONS);
        NAME(CL_INVALID_KERNEL_NAME);
        NAME(CL_INVALID_ARG_SIZE);
        NAME(CL_INVALID_WORK_GROUP_SIZE);
        NAME(CL_INVALID_EVENT);
        NAME(CL_INVALID_OPERATION);
        NAME(CL_INVALID_BUFFER_SIZE);
    default:
        return "an error";
    }
}

xg_status xg_opencl_check(xg_error *error, const char *function, cl_int result)
{
    if (result == CL_SUCCESS)
        return XG_OK;
    /* Drivers may put off an allocation until the buffer's first use, so any call can run out. */
    bool out_of_memory = result == CL_MEM_OBJECT_ALLOCATION_FAILURE || result == CL_OUT_OF_HOST_MEMORY;
    return xg_fail(error, out_of_memory ? XG_ERROR_OUT_OF_MEMORY : XG_ERROR_DEVICE,
                   "%s failed with %s (%d)", function, result_name(result), (int)result);
}

/* Fills xg_opencl from `library`. Returns the name of a function that it lacks, or NULL. */
static const char *find_functions(void *library)
{
    const char *missing = NULL;
#define FIND(function)                                                                                     \
    xg_opencl.function = (__typeof__(function) *)xg_library_require(library, #function, &missing);
    XG_OPENCL_FUNCTIONS(FIND)
    return missing;
}

xg_status xg_opencl_start(xg_error *error)
{
    /* Neither library is ever closed, because drivers start threads of their own. */
    static void *program, *loader;

    /* The OpenCL that the process already has comes first. It made the app's queues and buffers, and may be
     * a tool such as Oclgrind that stands in for the loader. */
    if (!program)
        program = xg_library_open(NULL);
    if (program && !find_functions(program))
        return XG_OK;

    if (!loader && !(loader = xg_library_open("libOpenCL.so.1")))
        return xg_fail(error, XG_ERROR_UNAVAILABLE,
                       "libOpenCL.so.1 cannot be loaded (%s); install an OpenCL loader and a driver (on "
                       "Debian, ocl-icd-libopencl1 and pocl-opencl-icd)",
                       xg_library_error());
    const char *missing = find_functions(loader);
    if (missing)
        return xg_fail(error, XG_ERROR_UNAVAILABLE,
                       "libOpenCL.so.1 lacks %s; install a loader for OpenCL 1.2 or later", missing);
    return XG_OK;
}
