/* Opens the OpenCL loader at run time, and turns its errors into messages. */
#ifndef XG_OPENCL_LOADER_H
#define XG_OPENCL_LOADER_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <crossgrad/backend.h>

#define XG_OPENCL_FUNCTIONS(X)                                                                             \
    X(clBuildProgram)                                                                                      \
    X(clCreateBuffer)                                                                                      \
    X(clCreateCommandQueue)                                                                                \
    X(clCreateContext)                                                                                     \
    X(clCreateKernel)                                                                                      \
    X(clCreateProgramWithSource)                                                                           \
    X(clEnqueueBarrierWithWaitList)                                                                        \
    X(clEnqueueMapBuffer)                                                                                  \
    X(clEnqueueMarkerWithWaitList)                                                                         \
    X(clEnqueueNDRangeKernel)                                                                              \
    X(clEnqueueReadBuffer)                                                                                 \
    X(clEnqueueUnmapMemObject)                                                                             \
    X(clEnqueueWriteBuffer)                                                                                \
    X(clFinish)                                                                                            \
    X(clFlush)                                                                                             \
    X(clGetCommandQueueInfo)                                                                               \
    X(clGetDeviceIDs)                                                                                      \
    X(clGetDeviceInfo)                                                                                     \
    X(clGetEventInfo)                                                                                      \
    X(clGetEventProfilingInfo)                                                                             \
    X(clGetKernelWorkGroupInfo)                                                                            \
    X(clGetMemObjectInfo)                                                                                  \
    X(clGetPlatformIDs)                                                                                    \
    X(clGetPlatformInfo)                                                                                   \
    X(clGetProgramBuildInfo)                                                                               \
    X(clReleaseCommandQueue)                                                                               \
    X(clReleaseContext)                                                                                    \
    X(clReleaseEvent)                                                                                      \
    X(clReleaseKernel)                                                                                     \
    X(clReleaseMemObject)                                                                                  \
    X(clReleaseProgram)                                                                                    \
    X(clRetainCommandQueue)                                                                                \
    X(clRetainContext)                                                                                     \
    X(clSetKernelArg)                                                                                      \
    X(clWaitForEvents)

typedef struct xg_opencl_loader {
#define XG_OPENCL_POINTER(function) __typeof__(function) *(function);
    XG_OPENCL_FUNCTIONS(XG_OPENCL_POINTER)
#undef XG_OPENCL_POINTER
} xg_opencl_loader;

/* This is constant once xg_opencl_start has succeeded. */
extern xg_opencl_loader xg_opencl;

/* Finds the loader, or says what is wrong with it. Only one thread may call this at a time. */
xg_status xg_opencl_start(xg_error *error);

/* Returns the status for the `result` of OpenCL's `function`, and describes any failure in `error`. */
xg_status xg_opencl_check(xg_error *error, const char *function, cl_int result);

#define XG_OPENCL(error, function, ...) xg_opencl_check(error, #function, xg_opencl.function(__VA_ARGS__))

/* Asks a clGet...Info `function` for a `property` of fixed size. `variable` must have the property's
 * type. */
#define XG_OPENCL_GET(error, function, object, property, variable)                                         \
    XG_OPENCL(error, function, object, property, sizeof(__typeof__(variable)), &(variable), NULL)

#endif
