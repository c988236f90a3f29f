/* The list of built-in backends. One that was left out of the build keeps its name, so that asking for it
 * gives an explanation. */
#include "backends/builtin_config.h"
#include "include/internal/backends.h"

#if !XG_HAVE_CUDA
static xg_status explain_no_cuda(int index, xg_device_info *info, xg_error *error)
{
    (void)index, (void)info;
    return xg_fail(error, XG_ERROR_UNAVAILABLE,
                   "crossgrad was built without CUDA; put nvcc on PATH and rebuild with -Dcuda=enabled");
}

const xg_backend xg_cuda_backend = {
    .struct_size = sizeof(xg_backend), .name = "cuda", .describe_device = explain_no_cuda};
#endif

#if !XG_HAVE_OPENCL
static xg_status explain_no_opencl(int index, xg_device_info *info, xg_error *error)
{
    (void)index, (void)info;
    return xg_fail(error, XG_ERROR_UNAVAILABLE,
                   "crossgrad was built without OpenCL; install the OpenCL headers and rebuild with "
                   "-Dopencl=enabled");
}

const xg_backend xg_opencl_backend = {
    .struct_size = sizeof(xg_backend), .name = "opencl", .describe_device = explain_no_opencl};
#endif

/* The runtime takes the first entry as the host's backend, and `auto` prefers the others in this order. */
const xg_backend *const xg_builtin_backends[] = {&xg_cpu_backend, &xg_cuda_backend, &xg_opencl_backend,
                                                 NULL};
