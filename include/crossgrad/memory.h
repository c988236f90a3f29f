/* Memory that a context owns, and copies.
 *
 * Each context keeps freed device memory in a cache and reuses it in queue order, so a call that has
 * run once asks the driver for nothing. Before it reports XG_ERROR_OUT_OF_MEMORY, it empties the cache
 * and tries once more.
 */
#ifndef CROSSGRAD_MEMORY_H
#define CROSSGRAD_MEMORY_H

#include <crossgrad/context.h>
#include <crossgrad/tensor.h>

/* Allocates a row-major tensor on the context's device, with unspecified contents. It lasts until it is
 * freed or the context is destroyed. On failure *tensor is zeroed. */
XG_API xg_status xg_tensor_alloc(xg_context *context, xg_dtype dtype, int rank, const int64_t *shape,
                                 xg_tensor *tensor);

/* Allocates such a tensor in host memory that the device can reach while the host runs on, for
 * xg_copy_async. It is outside the cache, the statistics and the limit, and freeing it waits for the
 * queue. */
XG_API xg_status xg_tensor_alloc_pinned(xg_context *context, xg_dtype dtype, int rank, const int64_t *shape,
                                        xg_tensor *tensor);

/* Frees the memory behind any view of one of this context's tensors, in queue order, and zeroes
 * *tensor. Order other contexts' work on it first, with an event. A zeroed tensor is ignored; memory
 * from elsewhere is left alone, with a message in xg_last_error(). */
XG_API void xg_tensor_free(xg_context *context, xg_tensor *tensor);

/* Acts as xg_tensor_free for memory that unknown queues may still be reading, as after an export through
 * DLPack. It waits for the context's queue, and then hands the memory back to the driver or the app's
 * allocator, so that the cache never reuses it. */
XG_API void xg_tensor_free_shared(xg_context *context, xg_tensor *tensor);

/* target = source, broadcast and converted. Within a dtype bits are moved. Floats round once, to
 * nearest even; float to integer truncates and saturates, with NaN giving 0; integers wrap; bool is
 * "not zero". Complex to any other kind is XG_ERROR_UNSUPPORTED. The rules in ops.h apply. */
XG_API xg_status xg_copy(xg_context *context, const xg_tensor *source, const xg_tensor *target);

/* Acts as xg_copy, but may return while the host operand is still in use: leave that alone until
 * xg_synchronize or a later event says the copy is done. A host operand must be row-major, and should be
 * pinned, or the driver may wait after all. */
XG_API xg_status xg_copy_async(xg_context *context, const xg_tensor *source, const xg_tensor *target);

/* Acts as xg_copy from one context to another, after the earlier work of both and before the later work
 * of both. Unless they share a native context it goes through host memory, and waits. */
XG_API xg_status xg_copy_between(xg_context *source_context, const xg_tensor *source,
                                 xg_context *target_context, const xg_tensor *target);

/* The sizes are bytes of device memory, rounded up to the cache's block sizes. */
typedef struct xg_memory_stats {
    size_t struct_size;   /* set by the caller to its sizeof(xg_memory_stats) */
    uint64_t in_use;      /* in tensors, and in scratch that captured graphs refer to */
    uint64_t cached;      /* free, but kept from the driver */
    uint64_t peak;        /* the most ever in use, a call's temporaries included */
    uint64_t allocations; /* how many blocks have come from the driver or the app's allocator */
} xg_memory_stats;

XG_API xg_status xg_memory_get_stats(xg_context *context, xg_memory_stats *stats);

/* Waits for the queue, and hands all cached memory back. */
XG_API xg_status xg_memory_trim(xg_context *context);

#endif
