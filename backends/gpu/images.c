#include "backends/gpu/images.h"

#include <stdlib.h>
#include <string.h>

typedef struct xg_gpu_cache_entry {
    struct xg_gpu_cache_entry *next;
    const char *name;
    void *handle;
} cache_entry;

const xg_gpu_image *xg_gpu_image_find(const xg_gpu_image *images, const char *family)
{
    while (strcmp(images->family, family) != 0)
        images++;
    return images;
}

xg_status xg_gpu_cache_slot(xg_gpu_cache *cache, const char *name, int variant, void ***slot,
                            xg_error *error)
{
    cache_entry **link = &cache->variants[variant];
    while (*link && strcmp((*link)->name, name) != 0)
        link = &(*link)->next;
    if (!*link) {
        *link = calloc(1, sizeof **link);
        if (!*link)
            return xg_gpu_no_host_memory(error);
        (*link)->name = name;
    }
    *slot = &(*link)->handle;
    return XG_OK;
}

void xg_gpu_cache_clear(xg_gpu_cache *cache, void (*release)(void *handle))
{
    for (int variant = 0; variant <= XG_COMPLEX128; variant++) {
        while (cache->variants[variant]) {
            cache_entry *entry = cache->variants[variant];
            cache->variants[variant] = entry->next;
            if (release && entry->handle)
                release(entry->handle);
            free(entry);
        }
    }
}

xg_gpu_symbol xg_gpu_symbol_of(const xg_gpu_launch *launch)
{
    xg_gpu_symbol symbol;
    (void)snprintf(symbol.text, sizeof symbol.text, "%s_%d", launch->kernel, launch->variant);
    return symbol;
}
