/* The kernels that a driver carries, and what it has made of them so far. */
#ifndef XG_GPU_IMAGES_H
#define XG_GPU_IMAGES_H

#include "backends/gpu/gpu.h"

/* One family, as embed.py writes it: a fatbin or OpenCL source. A list ends with a zeroed entry. */
typedef struct xg_gpu_image {
    const char *family;
    int first_variant;
    uint32_t part_count; /* 1 for a fatbin */
    const char **parts;  /* each aligned to 8, and followed by a zero */
} xg_gpu_image;

/* The family must be in the list. */
const xg_gpu_image *xg_gpu_image_find(const xg_gpu_image *images, const char *family);

/* A driver's handles, by name and build. Zeroed, it is empty. It has no lock of its own. */
typedef struct xg_gpu_cache {
    struct xg_gpu_cache_entry *variants[XG_COMPLEX128 + 1];
} xg_gpu_cache;

/* Where the handle is kept; it holds NULL until the caller stores one. The name must outlive the cache. */
xg_status xg_gpu_cache_slot(xg_gpu_cache *cache, const char *name, xg_gpu_build build, void ***slot,
                            xg_error *error);

/* Empties the cache, and hands each stored handle to release, which may be NULL. */
void xg_gpu_cache_clear(xg_gpu_cache *cache, void (*release)(void *handle));

/* The name under which a launch's kernel is found in its module or program. */
typedef struct xg_gpu_symbol {
    char text[96];
} xg_gpu_symbol;

xg_gpu_symbol xg_gpu_symbol_of(const xg_gpu_launch *launch);

static inline xg_status xg_gpu_no_host_memory(xg_error *error)
{
    xg_fail(error, XG_ERROR_OUT_OF_MEMORY, "the host is out of memory");
    return XG_ERROR_OUT_OF_MEMORY;
}

#endif
