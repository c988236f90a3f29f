/* The caching allocator, over a backend's memory or the app's.
 *
 * A context has one queue, so a block that is freed can be handed out again at once: its next user
 * comes later in the queue than its last. Blocks are never split, because a handle may be opaque.
 */
#ifndef XG_RUNTIME_CACHE_H
#define XG_RUNTIME_CACHE_H

#include <crossgrad/memory.h>
#include <stdbool.h>

enum { XG_SIZE_CLASSES = 64 * 8, XG_FIRST_BUCKETS = 64 };

typedef struct xg_block xg_block;
struct xg_block {
    xg_block *next; /* for whoever has the block */
    void *data;
    uint64_t size;
    uint64_t capture_id; /* of the graph that refers to it, or 0 */
    bool pinned;         /* host memory, which bypasses the cache */
    void *pinned_handle;
};

typedef struct xg_cache {
    xg_block *free[XG_SIZE_CLASSES];
    xg_block *captured;
    xg_memory_stats stats;

    /* The blocks behind the app's tensors, hashed by their data. */
    xg_block **buckets, *first_buckets[XG_FIRST_BUCKETS];
    size_t bucket_count, tensor_count;
} xg_cache;

void xg_cache_open(xg_cache *cache);

/* Releases every block that the app or the cache still has. The queue must be idle. */
void xg_cache_close(xg_context *context);

/* size is at least 1 and below 2^63. */
xg_status xg_block_acquire(xg_context *context, uint64_t size, xg_block **block);
xg_status xg_block_acquire_pinned(xg_context *context, uint64_t size, xg_block **block);
void xg_block_release(xg_context *context, xg_block *block);

xg_status xg_cache_trim(xg_context *context);

/* Hands a block to the app, and takes it back by its data; NULL if the app has no such block. */
void xg_cache_lend(xg_cache *cache, xg_block *block);
xg_block *xg_cache_reclaim(xg_cache *cache, const void *data);

#endif
