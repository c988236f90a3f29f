/* The public functions that allocate and free tensors, and that report on and trim the cache. */
#include "runtime/context/context.h"
#include "runtime/tensor/view.h"

#include <string.h>

xg_status xg_allocate_tensor(xg_context *context, bool pinned, xg_dtype dtype, int rank,
                             const int64_t *shape, xg_tensor *tensor)
{
    xg_error *error = xg_context_error(context);
    if (!tensor)
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "tensor is NULL");
    xg_tensor made;
    xg_status status = xg_row_major(dtype, rank, shape, &made, error);
    made.device = pinned ? NULL : context->device;
    if (status == XG_OK && made.size) {
        xg_block *block;
        status = (pinned ? xg_block_acquire_pinned : xg_block_acquire)(context, made.size, &block);
        if (status == XG_OK) {
            xg_cache_track(&context->cache, block);
            made.data = block->data;
        }
    }
    if (status == XG_OK)
        *tensor = made;
    return status;
}

static xg_status lock_and_allocate(xg_context *context, const char *function, bool pinned, xg_dtype dtype,
                                   int rank, const int64_t *shape, xg_tensor *tensor)
{
    xg_status status = xg_context_enter(context, function);
    if (status == XG_OK)
        status = xg_context_leave(context, function,
                                  xg_allocate_tensor(context, pinned, dtype, rank, shape, tensor));
    /* The tensor is cleared last, since `shape` may point into it. */
    if (status != XG_OK && tensor)
        *tensor = (xg_tensor){0};
    return status;
}

xg_status xg_tensor_alloc(xg_context *context, xg_dtype dtype, int rank, const int64_t *shape,
                          xg_tensor *tensor)
{
    return lock_and_allocate(context, __func__, false, dtype, rank, shape, tensor);
}

xg_status xg_tensor_alloc_pinned(xg_context *context, xg_dtype dtype, int rank, const int64_t *shape,
                                 xg_tensor *tensor)
{
    return lock_and_allocate(context, __func__, true, dtype, rank, shape, tensor);
}

static xg_status free_tensor(xg_context *context, const xg_tensor *tensor, bool shared)
{
    bool here = tensor->device == context->device || xg_is_host(tensor->device);
    xg_block *block = here ? xg_cache_untrack(&context->cache, tensor->data) : NULL;
    if (!block)
        return xg_fail(xg_context_error(context), XG_ERROR_INVALID_ARGUMENT,
                       "the tensor was not allocated by this context, or is already freed");
    block->shared = shared;
    xg_block_release(context, block);
    return XG_OK;
}

static void lock_and_free(xg_context *context, const char *function, xg_tensor *tensor, bool shared)
{
    if (!tensor)
        return;
    if (tensor->data && xg_context_enter(context, function) == XG_OK)
        xg_context_leave(context, function, free_tensor(context, tensor, shared));
    memset(tensor, 0, sizeof *tensor);
}

void xg_tensor_free(xg_context *context, xg_tensor *tensor)
{
    lock_and_free(context, __func__, tensor, false);
}

void xg_tensor_free_shared(xg_context *context, xg_tensor *tensor)
{
    lock_and_free(context, __func__, tensor, true);
}

static xg_status copy_stats(xg_context *context, xg_memory_stats *stats)
{
    if (!stats || stats->struct_size < sizeof stats->struct_size)
        return xg_fail(xg_context_error(context), XG_ERROR_INVALID_ARGUMENT,
                       "stats must have its struct_size set to sizeof(xg_memory_stats)");
    xg_memory_stats current = context->cache.stats;
    current.struct_size = stats->struct_size;
    memcpy(stats, &current, current.struct_size < sizeof current ? current.struct_size : sizeof current);
    return XG_OK;
}

xg_status xg_memory_get_stats(xg_context *context, xg_memory_stats *stats)
{
    xg_status status = xg_context_enter(context, __func__);
    return status != XG_OK ? status : xg_context_leave(context, __func__, copy_stats(context, stats));
}

xg_status xg_memory_trim(xg_context *context)
{
    xg_status status = xg_context_enter(context, __func__);
    return status != XG_OK ? status : xg_context_leave(context, __func__, xg_cache_trim(context));
}
