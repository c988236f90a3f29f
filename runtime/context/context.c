#include "runtime/context/context.h"

#include "runtime/core/error.h"
#include "runtime/core/shape.h"

#include <stdlib.h>

xg_status xg_check_may_wait(xg_context *context)
{
    if (!xg_context_capture_id(context))
        return XG_OK;
    return xg_fail(
        xg_context_error(context), XG_ERROR_INVALID_ARGUMENT,
        "this would wait for the device, whose queue is being captured; keep operands on the device, "
        "and wait once the capture has ended");
}

xg_status xg_context_wait(xg_context *context)
{
    xg_status status = xg_check_may_wait(context);
    if (status != XG_OK)
        return status;
    status = context->backend->wait(&context->queue);
    /* A driver may fail with transfers still in flight, whose host memory the caller is about to reuse.
     * So it gets a second chance to finish them. */
    if (status != XG_OK) {
        xg_error first = *xg_context_error(context);
        context->backend->wait(&context->queue);
        *xg_context_error(context) = first;
    }
    if (context->kept_status != XG_OK) {
        status = context->kept_status;
        *xg_context_error(context) = context->kept_error;
        context->kept_status = XG_OK;
    }
    return status;
}

void xg_context_keep_failure(xg_context *context, xg_status status)
{
    context->kept_status = status;
    if (status != XG_OK)
        context->kept_error = *xg_context_error(context);
}

xg_status xg_check_place(xg_context *context, const xg_tensor *view, const char *name)
{
    if (xg_is_host(view->device))
        return XG_OK;
    if (view->device != context->device)
        return xg_fail(xg_context_error(context), XG_ERROR_INVALID_ARGUMENT,
                       "%s is on %s, but the context is on %s", name, view->device->id,
                       context->device->id);
    if (context->backend->accepts && xg_count(view) &&
        !context->backend->accepts(&context->queue, view->data))
        return xg_fail(xg_context_error(context), XG_ERROR_INVALID_ARGUMENT,
                       "%s is not memory of this context's native context on %s", name,
                       context->device->id);
    return XG_OK;
}

static void close_context(xg_context *context)
{
    /* On a lost device the wait fails, and the resources must still be released. */
    xg_context_wait(context);
    xg_release_events(context);
    xg_deferred_close(context);
    xg_cache_close(context);
    context->backend->close(&context->queue);
    free(context);
}

static xg_status open_queue(const xg_device *device, const xg_context_options *options, xg_context **opened,
                            xg_error *error)
{
    xg_context *context = malloc(sizeof *context);
    if (!context) {
        xg_no_host_memory(error);
        return XG_ERROR_OUT_OF_MEMORY;
    }
    *context = (xg_context){
        .device = device,
        .backend = &device->owner->backend,
        .options = *options,
        .host = context,
        .lock = XG_LOCK_INIT,
        .queue = {.struct_size = sizeof(xg_queue), .error = &context->error},
    };
    context->options.device = context->options.cpu_isa = NULL;
    context->options.native_queue = NULL;
    xg_cache_open(&context->cache);
    xg_status status = context->backend->open(&context->queue, device->index, options);
    if (status == XG_OK) {
        *opened = context;
    } else {
        *error = context->error;
        free(context);
    }
    return status;
}

static xg_status open_inner_host(xg_context *context, const xg_context_options *options)
{
    xg_context_options host_options = *options;
    host_options.native_queue = NULL;
    host_options.memory_limit = 0;
    host_options.allocator = (xg_allocator){0};
    xg_status status = open_queue(xg_host_device(), &host_options, &context->host, &context->error);
    if (status == XG_OK)
        context->host->queue.error = &context->error;
    return status;
}

static void close_with_inner_host(xg_context *context)
{
    if (context->host != context)
        close_context(context->host);
    close_context(context);
}

xg_status xg_context_open(const xg_device *device, const xg_context_options *options, xg_context **context,
                          xg_error *error)
{
    xg_context *opened = NULL;
    xg_status status = open_queue(device, options, &opened, error);
    if (status != XG_OK)
        return status;
    if (!device->host)
        status = open_inner_host(opened, options);
    if (status == XG_OK)
        status = xg_deferred_open(opened);
    if (status == XG_OK && device->host && !xg_fork_watch(opened))
        status = xg_no_host_memory(&opened->error);
    if (status == XG_OK) {
        *context = opened;
    } else {
        *error = opened->error;
        close_with_inner_host(opened);
    }
    return status;
}

void xg_context_destroy(xg_context *context)
{
    /* What a child inherited is the parent's to release: the driver may hang if it is called here. */
    if (!context || context->device->owner->inherited)
        return;
    if (context->device->host)
        xg_fork_unwatch(context);
    close_with_inner_host(context);
}

xg_status xg_context_enter(xg_context *context, const char *function)
{
    if (!context) {
        xg_refuse(function, "context is NULL");
        return XG_ERROR_INVALID_ARGUMENT;
    }
    if (context->device->owner->inherited) {
        xg_error error;
        xg_fail(&error, XG_OK, "this %s context was made before a fork, and can't be used in the child",
                context->device->id);
        return xg_publish(function, XG_ERROR_UNAVAILABLE, &error);
    }
    xg_context_lock(context);
    return XG_OK;
}

xg_status xg_context_leave(xg_context *context, const char *function, xg_status status)
{
    if (status != XG_OK) {
        xg_publish(function, status, &context->error);
        if (context->options.log)
            context->options.log(context->options.log_user, XG_LOG_ERROR, xg_last_error());
    }
    /* A driver may find the memory for the app's own buffers only as a call uses them. With the cache
     * empty, the call can succeed if it is made again. */
    if (status == XG_ERROR_OUT_OF_MEMORY && !context->nested_calls && xg_cache_can_trim(context))
        xg_context_keep_failure(context, xg_cache_trim(context));
    xg_context_unlock(context);
    return status;
}

xg_status xg_synchronize(xg_context *context)
{
    xg_status status = xg_context_enter(context, __func__);
    if (status != XG_OK)
        return status;
    status = context->deferred.armed ? xg_deferred_collect(context) : xg_context_wait(context);
    return xg_context_leave(context, __func__, status);
}

const xg_device *xg_context_device(const xg_context *context)
{
    return context ? context->device : NULL;
}

int xg_context_threads(const xg_context *context)
{
    return context ? context->options.threads : 0;
}

const char *xg_context_variant(const xg_context *context)
{
    return context && context->queue.variant ? context->queue.variant : "";
}

static xg_status lacks_native_queue(xg_context *context)
{
    return xg_fail(&context->error, XG_ERROR_UNSUPPORTED, "%s has no native queue", context->device->id);
}

static xg_status find_native(xg_context *context, xg_native_kind kind, void **handle)
{
    if (!handle)
        return xg_fail(&context->error, XG_ERROR_INVALID_ARGUMENT, "handle is NULL");
    if (kind < XG_NATIVE_QUEUE || kind > XG_NATIVE_DEVICE)
        return xg_fail(&context->error, XG_ERROR_INVALID_ARGUMENT, "kind %d is no XG_NATIVE_ constant",
                       kind);
    const xg_queue *queue = &context->queue;
    if (!queue->native_queue && !queue->native_context)
        return lacks_native_queue(context);
    void *const handles[] = {queue->native_queue, queue->native_context, queue->native_device};
    *handle = handles[kind - XG_NATIVE_QUEUE];
    return XG_OK;
}

xg_status xg_context_native(xg_context *context, xg_native_kind kind, void **handle)
{
    xg_status status = xg_context_enter(context, __func__);
    return status != XG_OK ? status
                           : xg_context_leave(context, __func__, find_native(context, kind, handle));
}

xg_status xg_context_set_native_queue(xg_context *context, void *native_queue)
{
    xg_status status = xg_context_enter(context, __func__);
    if (status != XG_OK)
        return status;
    status = context->backend->set_native_queue
                 ? context->backend->set_native_queue(&context->queue, native_queue)
                 : lacks_native_queue(context);
    return xg_context_leave(context, __func__, status);
}
