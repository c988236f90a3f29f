/* The caching allocator, which takes its memory from the backend or from the app's allocator.
 *
 * A context has one queue, so a block that is freed can be handed out again at once: its next user comes
 * later in the queue than its last. Blocks are never split, because a handle may be opaque. */
#ifndef XG_RUNTIME_CACHE_H
#define XG_RUNTIME_CACHE_H

#include <crossgrad/memory.h>
#include <stdbool.h>

enum { XG_SIZE_CLASSES = 64 * 8, XG_FIRST_BUCKETS = 64 };

typedef struct xg_block xg_block;
struct xg_block {
    xg_block *next; /* Whoever owns the block may use this link. */
    void *data;
    uint64_t size;
    uint64_t capture_id; /* the capture whose graph refers to the block, or 0 */
    bool pinned;         /* It is page-locked host memory, which is never cached. */
    bool shared;         /* Other queues may be using it, so it is not cached either. */
    void *pinned_handle;
};

typedef struct xg_cache {
    xg_block *free[XG_SIZE_CLASSES];
    xg_block *captured;
    xg_memory_stats stats;

    /* This hash table finds the block behind an app's tensor by the tensor's data. */
    xg_block **buckets, *first_buckets[XG_FIRST_BUCKETS];
    size_t bucket_count, tensor_count;
} xg_cache;

void xg_cache_open(xg_cache *cache);

/* Releases every block that the app or the cache still has. The queue must be idle. */
void xg_cache_close(xg_context *context);

/* These give a block of at least `size` bytes, which must be from 1 to INT64_MAX. */
xg_status xg_block_acquire(xg_context *context, uint64_t size, xg_block **block);
xg_status xg_block_acquire_pinned(xg_context *context, uint64_t size, xg_block **block);

/* Returns a block to the cache, or to its source if it may not be cached. If a captured graph refers to it,
 * only that capture may reuse it. */
void xg_block_release(xg_context *context, xg_block *block);

/* Waits for the queue, and gives every free block back to its source. */
xg_status xg_cache_trim(xg_context *context);

/* Returns whether there are free blocks, and no capture in progress that the wait would break. */
bool xg_cache_can_trim(xg_context *context);

/* These enter a block in the table of the app's tensors, and take it out by its data. The second returns
 * NULL if the table has no such block. */
void xg_cache_track(xg_cache *cache, xg_block *block);
xg_block *xg_cache_untrack(xg_cache *cache, const void *data);

#endif
