/* NVIDIA's driver, loaded at run time, and its errors in words. */
#ifndef XG_CUDA_DRIVER_H
#define XG_CUDA_DRIVER_H

#include <crossgrad/backend.h>
#include <cuda.h>

/* cuda.h turns each name into the versioned symbol that matches its prototype. */
#define XG_CUDA_FUNCTIONS(X)                                                                               \
    X(cuCtxGetCurrent)                                                                                     \
    X(cuCtxGetDevice)                                                                                      \
    X(cuCtxPopCurrent)                                                                                     \
    X(cuCtxPushCurrent)                                                                                    \
    X(cuDeviceGet)                                                                                         \
    X(cuDeviceGetAttribute)                                                                                \
    X(cuDeviceGetCount)                                                                                    \
    X(cuDeviceGetName)                                                                                     \
    X(cuDevicePrimaryCtxRelease)                                                                           \
    X(cuDevicePrimaryCtxRetain)                                                                            \
    X(cuDeviceTotalMem)                                                                                    \
    X(cuDriverGetVersion)                                                                                  \
    X(cuEventCreate)                                                                                       \
    X(cuEventDestroy)                                                                                      \
    X(cuEventElapsedTime)                                                                                  \
    X(cuEventQuery)                                                                                        \
    X(cuEventRecord)                                                                                       \
    X(cuEventSynchronize)                                                                                  \
    X(cuFuncSetAttribute)                                                                                  \
    X(cuGetErrorName)                                                                                      \
    X(cuInit)                                                                                              \
    X(cuLaunchKernel)                                                                                      \
    X(cuMemAlloc)                                                                                          \
    X(cuMemFree)                                                                                           \
    X(cuMemFreeHost)                                                                                       \
    X(cuMemHostAlloc)                                                                                      \
    X(cuMemcpyDtoHAsync)                                                                                   \
    X(cuMemcpyHtoDAsync)                                                                                   \
    X(cuModuleGetFunction)                                                                                 \
    X(cuModuleLoadData)                                                                                    \
    X(cuModuleUnload)                                                                                      \
    X(cuPointerGetAttributes)                                                                              \
    X(cuStreamCreate)                                                                                      \
    X(cuStreamDestroy)                                                                                     \
    X(cuStreamGetCaptureInfo)                                                                              \
    X(cuStreamGetCtx)                                                                                      \
    X(cuStreamSynchronize)                                                                                 \
    X(cuStreamWaitEvent)                                                                                   \
    X(cuThreadExchangeStreamCaptureMode)

typedef struct xg_cuda_driver {
#define XG_CUDA_POINTER(function) __typeof__(function) *(function);
    XG_CUDA_FUNCTIONS(XG_CUDA_POINTER)
#undef XG_CUDA_POINTER
    int version; /* 1000 * major + 10 * minor; 0 until the driver has started */
} xg_cuda_driver;

/* Constant once xg_cuda_start has succeeded. */
extern xg_cuda_driver xg_cuda;

/* Loads and initialises the driver, or says what is wrong with it. One thread at a time. */
xg_status xg_cuda_start(xg_error *error);

/* A driver function's result as a status. One that means "not on this machine" gets its remedy. */
xg_status xg_cuda_check(xg_error *error, const char *function, CUresult result);

#define XG_CUDA(error, function, ...) xg_cuda_check(error, #function, xg_cuda.function(__VA_ARGS__))

/* Makes a context current, and lifts the ban that a stream capture, on any thread, puts on calls such as
 * cuMemAlloc. It is safe to lift: nothing that a graph refers to is freed before its queue closes. */
typedef struct xg_cuda_visit {
    xg_status status;
    bool pushed;
    CUstreamCaptureMode mode;
} xg_cuda_visit;

xg_cuda_visit xg_cuda_enter(CUcontext context, xg_error *error);

/* Puts the thread back as it was, whether or not entering worked, and returns the visit's status. */
xg_status xg_cuda_leave(xg_cuda_visit visit);

#endif
