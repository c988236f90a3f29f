/* The app's OpenCL queues and buffers. docs/embedding.md has examples.
 *
 * No OpenCL header is needed: the structs below are what cl_command_queue, cl_context, cl_device_id and
 * cl_mem point to. Every context passed here must be on an opencl device.
 */
#ifndef CROSSGRAD_OPENCL_H
#define CROSSGRAD_OPENCL_H

#include <crossgrad/context.h>
#include <crossgrad/tensor.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are OpenCL's */
struct _cl_command_queue;
struct _cl_context;
struct _cl_device_id;
struct _cl_mem;
/* NOLINTEND(bugprone-reserved-identifier) */

/* Acts as xg_context_create, on the app's queue and so on its device and in its cl_context. The queue
 * must be in-order. It is retained while the context uses it. */
static inline xg_status xg_opencl_context_create(const xg_context_options *options,
                                                 struct _cl_command_queue *queue, xg_context **context)
{
    void *native_queue = queue;
    xg_context_options all;
    memset(&all, 0, sizeof all);
    if (options)
        all = *options;
    all.struct_size = sizeof all;
    all.native_queue = &native_queue;
    if (!all.device)
        all.device = "opencl";
    return xg_context_create(&all, context);
}

/* Moves to another in-order queue of the same cl_context and device, as xg_context_set_native_queue. */
static inline xg_status xg_opencl_set_queue(xg_context *context, struct _cl_command_queue *queue)
{
    return xg_context_set_native_queue(context, queue);
}

/* These give the queue in use, its cl_context, and its device. None is retained for the caller. */
static inline xg_status xg_opencl_get_queue(xg_context *context, struct _cl_command_queue **queue)
{
    void *handle = NULL;
    xg_status status = xg_context_native(context, XG_NATIVE_QUEUE, &handle);
    *queue = (struct _cl_command_queue *)handle;
    return status;
}

static inline xg_status xg_opencl_get_context(xg_context *context, struct _cl_context **native_context)
{
    void *handle = NULL;
    xg_status status = xg_context_native(context, XG_NATIVE_CONTEXT, &handle);
    *native_context = (struct _cl_context *)handle;
    return status;
}

static inline xg_status xg_opencl_get_device(xg_context *context, struct _cl_device_id **device)
{
    void *handle = NULL;
    xg_status status = xg_context_native(context, XG_NATIVE_DEVICE, &handle);
    *device = (struct _cl_device_id *)handle;
    return status;
}

/* Returns a row-major view from the start of the app's buffer; add to its offset and size to start
 * further in. Calls refuse a buffer of another cl_context. */
static inline xg_tensor xg_opencl_tensor(const xg_context *context, struct _cl_mem *buffer, xg_dtype dtype,
                                         int rank, const int64_t *shape)
{
    return xg_device_tensor(xg_context_device(context), buffer, dtype, rank, shape);
}

/* Returns the buffer behind a device tensor, whose first element is tensor->offset bytes into it. */
static inline struct _cl_mem *xg_opencl_buffer(const xg_tensor *tensor)
{
    return (struct _cl_mem *)tensor->data;
}

#endif
