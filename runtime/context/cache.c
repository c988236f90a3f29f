#include "runtime/context/cache.h"

#include "runtime/context/context.h"
#include "runtime/core/error.h"

#include <inttypes.h>
#include <stdlib.h>

/* Each doubling of size has eight classes, so rounding up wastes at most an eighth. */
enum { CLASS_BITS = 3, MIN_BLOCK_SIZE = 256, ALIGNMENT = 256 };

/* Ever-changing sizes would leave a block in every class. So the cache is emptied before it grows, once
 * it holds this many bytes more than twice the peak use. */
static const uint64_t CACHE_ALLOWANCE = 256 << 20;

static int class_shift(uint64_t size)
{
    return 63 - __builtin_clzll(size) - CLASS_BITS;
}

/* Returns the class of the largest requests that a block of `size` bytes can serve. */
static size_t class_of(uint64_t size)
{
    int shift = class_shift(size);
    return ((size_t)shift << CLASS_BITS) + (size >> shift) - (1 << CLASS_BITS);
}

static uint64_t round_up(uint64_t size, uint64_t step)
{
    return (size + step - 1) / step * step;
}

static void push(xg_block **list, xg_block *block)
{
    block->next = *list;
    *list = block;
}

static xg_block *pop(xg_block **list)
{
    xg_block *block = *list;
    if (block)
        *list = block->next;
    return block;
}

static xg_status allocate(xg_context *context, uint64_t size, void **data)
{
    const xg_memory_stats *stats = &context->cache.stats;
    const xg_allocator *app = &context->options.allocator;
    uint64_t limit = context->options.memory_limit;
    if (limit && size > limit - stats->in_use - stats->cached)
        return xg_fail(xg_context_error(context), XG_ERROR_OUT_OF_MEMORY, "the limit is %" PRIu64 " bytes",
                       limit);
    if (!app->allocate)
        return context->backend->allocate(&context->queue, size, data);
    *data = app->allocate(app->user, size, ALIGNMENT, context->queue.native_queue);
    return *data
               ? XG_OK
               : xg_fail(xg_context_error(context), XG_ERROR_OUT_OF_MEMORY, "the app's allocator has none");
}

static void destroy(xg_context *context, xg_block *block)
{
    const xg_allocator *app = &context->options.allocator;
    if (block->pinned && context->backend->allocate_pinned)
        context->backend->release_pinned(&context->queue, block->data, block->pinned_handle);
    else if (block->pinned)
        free(block->data);
    else if (app->release)
        app->release(app->user, block->data, block->size, context->queue.native_queue);
    else
        context->backend->release(&context->queue, block->data);
    free(block);
}

static void destroy_lists(xg_context *context, xg_block **lists, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (xg_block *block; (block = pop(&lists[i]));)
            destroy(context, block);
}

void xg_cache_open(xg_cache *cache)
{
    cache->buckets = cache->first_buckets;
    cache->bucket_count = XG_FIRST_BUCKETS;
}

void xg_cache_close(xg_context *context)
{
    xg_cache *cache = &context->cache;
    destroy_lists(context, cache->free, XG_SIZE_CLASSES);
    destroy_lists(context, &cache->captured, 1);
    destroy_lists(context, cache->buckets, cache->bucket_count);
    if (cache->buckets != cache->first_buckets)
        free(cache->buckets);
}

xg_status xg_cache_trim(xg_context *context)
{
    xg_status status = xg_context_wait(context);
    if (status == XG_OK) {
        destroy_lists(context, context->cache.free, XG_SIZE_CLASSES);
        context->cache.stats.cached = 0;
    }
    return status;
}

bool xg_cache_can_trim(xg_context *context)
{
    return context->cache.stats.cached && !xg_context_capture_id(context);
}

static xg_status trim_if_possible(xg_context *context)
{
    return xg_cache_can_trim(context) ? xg_cache_trim(context) : XG_OK;
}

/* The second try asks for only the `needed` bytes, since the rounding to a class may be what doesn't
 * fit. */
static xg_status allocate_with_retry(xg_context *context, uint64_t needed, xg_block *block)
{
    const xg_memory_stats *stats = &context->cache.stats;
    xg_status status =
        stats->cached > 2 * stats->peak + CACHE_ALLOWANCE ? trim_if_possible(context) : XG_OK;
    if (status == XG_OK)
        status = allocate(context, block->size, &block->data);
    if (status != XG_ERROR_OUT_OF_MEMORY)
        return status;
    block->size = needed;
    status = trim_if_possible(context);
    if (status == XG_OK)
        status = allocate(context, block->size, &block->data);
    if (status == XG_ERROR_OUT_OF_MEMORY) {
        xg_error reason = *xg_context_error(context);
        xg_fail(xg_context_error(context), status,
                "%s is out of memory for %" PRIu64 " bytes, with %" PRIu64 " in use: %s",
                context->device->id, needed, stats->in_use, reason.message);
    }
    return status;
}

static xg_block *reuse_captured(xg_context *context, uint64_t size)
{
    uint64_t capture_id = xg_context_capture_id(context);
    for (xg_block **link = &context->cache.captured; capture_id && *link; link = &(*link)->next)
        if ((*link)->capture_id == capture_id && (*link)->size == size && !(*link)->pinned &&
            !(*link)->shared)
            return pop(link);
    return NULL;
}

xg_status xg_block_acquire(xg_context *context, uint64_t size, xg_block **block)
{
    xg_cache *cache = &context->cache;
    uint64_t needed = round_up(size, MIN_BLOCK_SIZE);
    size = round_up(needed, UINT64_C(1) << class_shift(needed));
    if (cache->captured && (*block = reuse_captured(context, size)))
        return XG_OK;
    xg_block *found = pop(&cache->free[class_of(size)]);
    if (found) {
        cache->stats.cached -= found->size;
    } else {
        if (!(found = malloc(sizeof *found)))
            return xg_no_host_memory(xg_context_error(context));
        *found = (xg_block){.size = size};
        xg_status status = allocate_with_retry(context, needed, found);
        if (status != XG_OK) {
            free(found);
            return status;
        }
        cache->stats.allocations++;
    }
    cache->stats.in_use += found->size;
    if (cache->stats.in_use > cache->stats.peak)
        cache->stats.peak = cache->stats.in_use;
    *block = found;
    return XG_OK;
}

xg_status xg_block_acquire_pinned(xg_context *context, uint64_t size, xg_block **block)
{
    xg_block *made = malloc(sizeof *made);
    if (!made)
        return xg_no_host_memory(xg_context_error(context));
    *made = (xg_block){.size = size, .pinned = true};
    xg_status status = XG_OK;
    if (context->backend->allocate_pinned)
        status =
            context->backend->allocate_pinned(&context->queue, size, &made->data, &made->pinned_handle);
    else if (!(made->data = xg_aligned_allocate(size)))
        status = xg_no_host_memory(xg_context_error(context));
    if (status == XG_OK)
        *block = made;
    else
        free(made);
    return status;
}

void xg_block_release(xg_context *context, xg_block *block)
{
    xg_cache *cache = &context->cache;
    bool is_reusable = !block->pinned && !block->shared;
    bool is_cached = is_reusable && context->options.cache >= 0;
    bool app_orders_reuse = is_reusable && !is_cached && context->options.allocator.release;
    if (!block->capture_id && !app_orders_reuse)
        block->capture_id = xg_context_capture_id(context);
    if (block->capture_id) {
        push(&cache->captured, block);
        return;
    }
    if (!block->pinned)
        cache->stats.in_use -= block->size;
    if (is_cached) {
        cache->stats.cached += block->size;
        push(&cache->free[class_of(block->size)], block);
        return;
    }
    if (!app_orders_reuse)
        xg_context_keep_failure(context, xg_context_wait(context));
    destroy(context, block);
}

static xg_block **bucket_of(const xg_cache *cache, const void *data)
{
    /* Multiplying by 2^64 over the golden ratio spreads aligned addresses over the high bits. */
    uint64_t hash = (uintptr_t)data * UINT64_C(0x9E3779B97F4A7C15);
    return &cache->buckets[(hash >> 32) % cache->bucket_count];
}

/* If there is no memory for more buckets, the table still works, with longer chains. */
static void add_buckets(xg_cache *cache)
{
    xg_block **old = cache->buckets, **grown = calloc(4 * cache->bucket_count, sizeof(xg_block *));
    if (!grown)
        return;
    size_t old_count = cache->bucket_count;
    cache->buckets = grown;
    cache->bucket_count *= 4;
    for (size_t i = 0; i < old_count; i++)
        for (xg_block *block; (block = pop(&old[i]));)
            push(bucket_of(cache, block->data), block);
    if (old != cache->first_buckets)
        free(old);
}

void xg_cache_track(xg_cache *cache, xg_block *block)
{
    if (++cache->tensor_count > cache->bucket_count)
        add_buckets(cache);
    push(bucket_of(cache, block->data), block);
}

xg_block *xg_cache_untrack(xg_cache *cache, const void *data)
{
    for (xg_block **link = bucket_of(cache, data); *link; link = &(*link)->next) {
        if ((*link)->data == data) {
            cache->tensor_count--;
            return pop(link);
        }
    }
    return NULL;
}
