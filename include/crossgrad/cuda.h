/* The app's CUDA streams and memory. docs/embedding.md has examples, graphs included.
 *
 * No CUDA header is needed: CUstream and cudaStream_t are both struct CUstream_st *. Every context
 * passed here must be on a cuda device. No call changes the thread's current CUDA context.
 */
#ifndef CROSSGRAD_CUDA_H
#define CROSSGRAD_CUDA_H

#include <crossgrad/context.h>
#include <crossgrad/tensor.h>
#include <string.h>

struct CUstream_st;
struct CUctx_st;

/* Acts as xg_context_create, on a stream that the app keeps alive for as long as the context uses it.
 * The device is the stream's. NULL is the default stream of the device that options->device names, or of
 * the first. With the per-thread stream, keep the context to one thread. */
static inline xg_status xg_cuda_context_create(const xg_context_options *options,
                                               struct CUstream_st *stream, xg_context **context)
{
    void *native_queue = stream;
    xg_context_options all;
    memset(&all, 0, sizeof all);
    if (options)
        all = *options;
    all.struct_size = sizeof all;
    all.native_queue = &native_queue;
    if (!all.device)
        all.device = "cuda";
    return xg_context_create(&all, context);
}

/* Moves to another stream of the same CUcontext, as xg_context_set_native_queue. The old stream may be
 * destroyed afterwards. */
static inline xg_status xg_cuda_set_stream(xg_context *context, struct CUstream_st *stream)
{
    return xg_context_set_native_queue(context, stream);
}

/* These give the stream in use, its CUcontext, and its CUdevice. All are borrowed from the context. */
static inline xg_status xg_cuda_get_stream(xg_context *context, struct CUstream_st **stream)
{
    void *handle = NULL;
    xg_status status = xg_context_native(context, XG_NATIVE_QUEUE, &handle);
    *stream = (struct CUstream_st *)handle;
    return status;
}

static inline xg_status xg_cuda_get_context(xg_context *context, struct CUctx_st **native_context)
{
    void *handle = NULL;
    xg_status status = xg_context_native(context, XG_NATIVE_CONTEXT, &handle);
    *native_context = (struct CUctx_st *)handle;
    return status;
}

static inline xg_status xg_cuda_get_device(xg_context *context, int *device)
{
    void *handle = NULL;
    xg_status status = xg_context_native(context, XG_NATIVE_DEVICE, &handle);
    *device = (int)(intptr_t)handle;
    return status;
}

/* Returns a row-major view of the app's CUdeviceptr. For a pointer from cudaMalloc, use
 * xg_device_tensor. */
static inline xg_tensor xg_cuda_tensor(const xg_context *context, unsigned long long address,
                                       xg_dtype dtype, int rank, const int64_t *shape)
{
    return xg_device_tensor(xg_context_device(context), (void *)(uintptr_t)address, dtype, rank, shape);
}

/* Returns the CUdeviceptr of a device tensor's first element. */
static inline unsigned long long xg_cuda_address(const xg_tensor *tensor)
{
    return (uintptr_t)tensor->data + tensor->offset;
}

#endif
