/* Lists the devices of all platforms together: GPUs, then accelerators, then CPUs. */
#include "backends/opencl/queue.h"

#include <stdlib.h>
#include <string.h>

/* The loader returns this when no driver is installed. */
enum { PLATFORM_NOT_FOUND = -1001 };

enum { MAX_PLATFORMS = 32, MAX_DEVICES = 64, MAX_DIMENSIONS = 16 };

/* The first call of xg_opencl_describe_device that finds a device makes this list, which is constant from
 * then on. */
static xg_opencl_device *devices;
static int device_count;

/* Asks for a `property` of the device, or for the name of its platform. */
static xg_status query(const xg_opencl_device *device, cl_uint property, size_t size, char *text,
                       size_t *length, xg_error *error)
{
    return property == CL_PLATFORM_NAME
               ? XG_OPENCL(error, clGetPlatformInfo, device->platform, property, size, text, length)
               : XG_OPENCL(error, clGetDeviceInfo, device->id, property, size, text, length);
}

/* Sets *whole to the text of a `property`. The caller frees it, even after a failure. */
static xg_status get_whole_text(const xg_opencl_device *device, cl_uint property, char **whole,
                                xg_error *error)
{
    size_t length = 0;
    *whole = NULL;
    xg_status status = query(device, property, 0, NULL, &length, error);
    if (status)
        return status;
    *whole = calloc(length + 1, 1);
    return *whole ? query(device, property, length, *whole, NULL, error) : xg_gpu_no_host_memory(error);
}

/* Copies a `property` into `text`, cut to `size` bytes. OpenCL refuses a buffer that is too short, so the
 * whole text is read first. */
static xg_status get_text(const xg_opencl_device *device, cl_uint property, char *text, size_t size,
                          xg_error *error)
{
    char *whole;
    xg_status status = get_whole_text(device, property, &whole, error);
    if (!status)
        (void)snprintf(text, size, "%s", whole);
    free(whole);
    return status;
}

/* The full profile promises all that the kernels need, and the embedded one need not have any of this. */
static xg_status find_embedded_defect(xg_opencl_device *device, xg_error *error)
{
    cl_device_id id = device->id;
    cl_device_fp_config floats = 0;
    cl_ulong local_bytes = 0;
    size_t parameter_bytes = 0;
    char *extensions;
    xg_status status = get_whole_text(device, CL_DEVICE_EXTENSIONS, &extensions, error);
    bool has_int64 = !status && strstr(extensions, "cles_khr_int64");
    free(extensions);
    if (!status)
        status = XG_OPENCL_GET(error, clGetDeviceInfo, id, CL_DEVICE_SINGLE_FP_CONFIG, floats);
    if (!status)
        status = XG_OPENCL_GET(error, clGetDeviceInfo, id, CL_DEVICE_LOCAL_MEM_SIZE, local_bytes);
    if (!status)
        status = XG_OPENCL_GET(error, clGetDeviceInfo, id, CL_DEVICE_MAX_PARAMETER_SIZE, parameter_bytes);
    if (status)
        return status;

    if (!has_int64)
        device->defect = "its embedded profile has no 64-bit integers";
    else if (!(floats & CL_FP_INF_NAN))
        device->defect = "its embedded profile has no infinities or NaN";
    else if (!(floats & CL_FP_ROUND_TO_NEAREST))
        device->defect = "its embedded profile does not round to nearest";
    else if (local_bytes < 32768)
        device->defect = "its embedded profile has less than 32 KiB of local memory";
    else if (parameter_bytes < 1024)
        device->defect = "its embedded profile has less than 1024 bytes for a kernel's parameters";
    return XG_OK;
}

static xg_status find_defect(xg_opencl_device *device, xg_error *error)
{
    char version[16], profile[32];
    cl_bool available = 0, compiles = 0, little_endian = 0;
    xg_status status = get_text(device, CL_DEVICE_VERSION, version, sizeof version, error);
    if (!status)
        status = get_text(device, CL_DEVICE_PROFILE, profile, sizeof profile, error);
    if (!status)
        status = XG_OPENCL_GET(error, clGetDeviceInfo, device->id, CL_DEVICE_AVAILABLE, available);
    if (!status)
        status = XG_OPENCL_GET(error, clGetDeviceInfo, device->id, CL_DEVICE_COMPILER_AVAILABLE, compiles);
    if (!status)
        status = XG_OPENCL_GET(error, clGetDeviceInfo, device->id, CL_DEVICE_ENDIAN_LITTLE, little_endian);
    if (status)
        return status;

    if (strcmp(version, "OpenCL 1.2") < 0)
        device->defect = "its driver is older than OpenCL 1.2";
    else if (!available)
        device->defect = "its driver reports it as unavailable";
    else if (!compiles)
        device->defect = "its driver has no compiler";
    else if (!little_endian)
        device->defect = "it is big-endian";
    else if (strcmp(profile, "FULL_PROFILE") != 0)
        return find_embedded_defect(device, error);
    return XG_OK;
}

static xg_status find_limits(xg_opencl_device *device, xg_error *error)
{
    cl_device_id id = device->id;
    size_t group_limit = 0, item_limits[MAX_DIMENSIONS] = {0};
    cl_device_fp_config fp64 = 0;
    cl_ulong local_bytes = 0;
    xg_status status =
        XG_OPENCL_GET(error, clGetDeviceInfo, id, CL_DEVICE_MAX_WORK_GROUP_SIZE, group_limit);
    if (!status)
        status = XG_OPENCL_GET(error, clGetDeviceInfo, id, CL_DEVICE_MAX_WORK_ITEM_SIZES, item_limits);
    if (!status)
        status =
            XG_OPENCL_GET(error, clGetDeviceInfo, id, CL_DEVICE_MAX_COMPUTE_UNITS, device->compute_units);
    if (!status)
        status = XG_OPENCL_GET(error, clGetDeviceInfo, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE,
                               device->max_buffer_bytes);
    if (!status)
        status = XG_OPENCL_GET(error, clGetDeviceInfo, id, CL_DEVICE_DOUBLE_FP_CONFIG, fp64);
    if (!status)
        status = XG_OPENCL_GET(error, clGetDeviceInfo, id, CL_DEVICE_LOCAL_MEM_SIZE, local_bytes);
    if (local_bytes > XG_GPU_STATIC_LOCAL_BYTES)
        device->local_bytes = (uint32_t)(local_bytes - XG_GPU_STATIC_LOCAL_BYTES);

    device->max_threads = XG_GPU_GROUP_SIZE;
    while (device->max_threads > 1 &&
           (device->max_threads > group_limit || device->max_threads > item_limits[0]))
        device->max_threads /= 2;
    device->has_fp64 = fp64 != 0;
    for (xg_dtype dtype = 1; dtype < XG_DTYPE_END; dtype++)
        if (!device->has_fp64 && xg_dtypes[dtype].compute == XG_FLOAT64)
            device->info.dtypes &= ~XG_DTYPE_BIT(dtype);
    return status;
}

static xg_status inspect(xg_opencl_device *device, xg_error *error)
{
    xg_device_info *info = &device->info;
    cl_device_type type = 0;
    xg_status status = XG_OPENCL_GET(error, clGetDeviceInfo, device->id, CL_DEVICE_TYPE, type);
    info->struct_size = sizeof *info;
    info->dtypes = XG_EVERY_DTYPE;
    info->kind = type & CL_DEVICE_TYPE_GPU   ? XG_DEVICE_GPU
                 : type & CL_DEVICE_TYPE_CPU ? XG_DEVICE_CPU
                                             : XG_DEVICE_ACCELERATOR;
    if (!status)
        status = XG_OPENCL_GET(error, clGetDeviceInfo, device->id, CL_DEVICE_GLOBAL_MEM_SIZE, info->memory);
    if (!status)
        status = get_text(device, CL_DEVICE_NAME, info->name, sizeof info->name, error);
    if (!status)
        status = get_text(device, CL_DRIVER_VERSION, info->driver, sizeof info->driver, error);
    if (!status)
        status =
            get_text(device, CL_PLATFORM_NAME, device->platform_name, sizeof device->platform_name, error);
    if (!status)
        status = find_defect(device, error);
    if (!status && !device->defect)
        status = find_limits(device, error);
    return status;
}

static int sort_key_of(xg_device_type kind)
{
    return kind == XG_DEVICE_GPU ? 0 : kind == XG_DEVICE_ACCELERATOR ? 1 : 2;
}

static xg_status add_device(cl_platform_id platform, cl_device_id id, xg_error *error)
{
    xg_opencl_device device = {.platform = platform, .id = id};
    xg_status status = inspect(&device, error);
    if (status)
        return status;
    xg_opencl_device *longer = realloc(devices, (device_count + 1) * sizeof *devices);
    if (!longer)
        return xg_gpu_no_host_memory(error);
    devices = longer;

    int index = device_count++;
    for (; index > 0 && sort_key_of(devices[index - 1].info.kind) > sort_key_of(device.info.kind); index--)
        devices[index] = devices[index - 1];
    devices[index] = device;
    return XG_OK;
}

static xg_status add_platform(cl_platform_id platform, xg_error *error)
{
    cl_device_id ids[MAX_DEVICES];
    cl_uint count = 0;
    cl_int result = xg_opencl.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, ids, &count);
    if (result == CL_DEVICE_NOT_FOUND)
        return XG_OK;
    xg_status status = xg_opencl_check(error, "clGetDeviceIDs", result);
    for (cl_uint i = 0; !status && i < count && i < MAX_DEVICES; i++)
        status = add_device(platform, ids[i], error);
    return status;
}

static xg_status list_devices(xg_error *error)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    cl_int result = xg_opencl.clGetPlatformIDs(MAX_PLATFORMS, platforms, &count);
    if (result == PLATFORM_NOT_FOUND || (result == CL_SUCCESS && count == 0))
        return xg_fail(error, XG_ERROR_UNAVAILABLE,
                       "the OpenCL loader finds no platform; install your device's OpenCL driver, or PoCL "
                       "for the CPU (on Debian, pocl-opencl-icd)");
    if (result != CL_SUCCESS)
        return xg_opencl_check(error, "clGetPlatformIDs", result);

    /* A broken driver, often left behind by hardware that is gone, must not hide the others. */
    xg_status failure = XG_OK;
    for (cl_uint i = 0; failure != XG_ERROR_OUT_OF_MEMORY && i < count && i < MAX_PLATFORMS; i++) {
        xg_status status = add_platform(platforms[i], error);
        failure = status ? status : failure;
    }
    if (failure == XG_ERROR_OUT_OF_MEMORY)
        device_count = 0; /* An incomplete list would number the devices wrongly. */
    if (device_count)
        return XG_OK;
    if (failure)
        return failure;
    return xg_fail(
        error, XG_ERROR_UNAVAILABLE,
        "OpenCL has a platform but no device; check that you may use the GPU (the render and video "
        "groups, a container's devices), or install PoCL for the CPU");
}

xg_status xg_opencl_describe_device(int index, xg_device_info *info, xg_error *error)
{
    if (!device_count) {
        xg_status status = xg_opencl_start(error);
        if (!status)
            status = list_devices(error);
        if (status)
            return status;
    }
    if (index >= device_count)
        return xg_fail(error, XG_ERROR_UNAVAILABLE, "OpenCL has no device %d", index);
    *info = devices[index].info;
    return XG_OK;
}

const xg_opencl_device *xg_opencl_device_at(int index)
{
    return &devices[index];
}
