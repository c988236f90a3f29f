/* Loads NVIDIA's driver at run time, and turns its errors into messages. */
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

/* This is constant once xg_cuda_start has succeeded. */
extern xg_cuda_driver xg_cuda;

/* Loads and initialises the driver, or says what is wrong with it. Only one thread may call this at a
 * time. */
xg_status xg_cuda_start(xg_error *error);

/* Returns the status for the `result` of the driver's `function`. If it means that CUDA cannot be used on
 * this machine, the message gives a remedy. */
xg_status xg_cuda_check(xg_error *error, const char *function, CUresult result);

#define XG_CUDA(error, function, ...) xg_cuda_check(error, #function, xg_cuda.function(__VA_ARGS__))

/* Sets *context to that of `stream`. A green context's stream gives the CUcontext that stands for the green
 * one, if the driver can tell. */
xg_status xg_cuda_context_of(CUstream stream, CUcontext *context, xg_error *error);

/* A visit is the time between xg_cuda_enter and xg_cuda_leave. The caller makes driver calls only while
 * `status` is XG_OK, and stores their result there. */
typedef struct xg_cuda_visit {
    xg_status status;
    bool pushed;
    CUstreamCaptureMode mode;
} xg_cuda_visit;

/* Makes `context` current, and lifts the ban that a stream capture on any thread puts on calls such as
 * cuMemAlloc. That is safe because nothing that a graph refers to is freed before its queue closes. */
xg_cuda_visit xg_cuda_enter(CUcontext context, xg_error *error);

/* Puts the thread back as it was, whether or not entering worked, and returns the visit's status. */
xg_status xg_cuda_leave(xg_cuda_visit visit);

#endif
