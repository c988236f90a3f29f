#include "backends/gpu/images.h"

#include <stdlib.h>
#include <string.h>

typedef struct xg_gpu_cache_entry {
    struct xg_gpu_cache_entry *next;
    const char *name;
    xg_gpu_build build;
    void *handle;
} cache_entry;

const xg_gpu_image *xg_gpu_image_find(const xg_gpu_image *images, const char *family, xg_error *error)
{
    for (; images->family; images++)
        if (strcmp(images->family, family) == 0)
            return images;
    xg_fail(error, XG_ERROR_UNSUPPORTED, "this build has no family of GPU kernels named \"%s\"", family);
    return NULL;
}

static bool matches(const cache_entry *entry, const char *name, xg_gpu_build build)
{
    return entry->build.narrow_dtype == build.narrow_dtype && entry->build.layout == build.layout &&
           entry->build.group_size == build.group_size && entry->build.usual_size == build.usual_size &&
           strcmp(entry->name, name) == 0;
}

xg_status xg_gpu_cache_slot(xg_gpu_cache *cache, const char *name, xg_gpu_build build, void ***slot,
                            xg_error *error)
{
    cache_entry **link = &cache->variants[build.variant];
    while (*link && !matches(*link, name, build))
        link = &(*link)->next;
    if (!*link) {
        *link = calloc(1, sizeof **link);
        if (!*link)
            return xg_gpu_no_host_memory(error);
        (*link)->name = name;
        (*link)->build = build;
    }
    *slot = &(*link)->handle;
    return XG_OK;
}

void xg_gpu_cache_clear(xg_gpu_cache *cache, void (*release)(void *handle))
{
    for (int variant = 0; variant < XG_DTYPE_END; variant++) {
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
    (void)snprintf(symbol.text, sizeof symbol.text, "%s_%d_%d_%d", launch->kernel, launch->build.variant,
                   launch->build.narrow_dtype, launch->build.layout);
    return symbol;
}
