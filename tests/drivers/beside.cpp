/* This compiles only if the types that crossgrad/cuda.h and crossgrad/opencl.h spell out are the vendors'
 * own, even by the rules of C++. */
#include <crossgrad/cuda.h>
#include <crossgrad/opencl.h>

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <type_traits>

#define HAS_TYPE(function, ...)                                                                            \
    static_assert(std::is_same<decltype(function), __VA_ARGS__>::value, #function)

HAS_TYPE(xg_cuda_set_stream, xg_status(xg_context *, CUstream));
HAS_TYPE(xg_cuda_set_stream, xg_status(xg_context *, cudaStream_t));
HAS_TYPE(xg_cuda_get_context, xg_status(xg_context *, CUcontext *));
HAS_TYPE(xg_cuda_get_device, xg_status(xg_context *, CUdevice *));
HAS_TYPE(xg_cuda_address, CUdeviceptr(const xg_tensor *));
HAS_TYPE(xg_opencl_set_queue, xg_status(xg_context *, cl_command_queue));
HAS_TYPE(xg_opencl_get_context, xg_status(xg_context *, cl_context *));
HAS_TYPE(xg_opencl_get_device, xg_status(xg_context *, cl_device_id *));
HAS_TYPE(xg_opencl_buffer, cl_mem(const xg_tensor *));
