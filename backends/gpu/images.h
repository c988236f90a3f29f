/* The kernels that are embedded for a driver, and a cache for the handles that it makes from them. */
#ifndef XG_GPU_IMAGES_H
#define XG_GPU_IMAGES_H

#include "backends/gpu/gpu.h"

/* One family's fatbin or OpenCL source, as embed.py writes it. A list of images ends with a zeroed
 * entry. */
typedef struct xg_gpu_image {
    const char *family;
    uint32_t part_count; /* 1 for a fatbin */
    const char **parts;  /* each is aligned to 8 bytes and followed by a zero byte */
} xg_gpu_image;

/* A driver loads this family when it opens a queue, to learn whether the kernels run on the device. */
#define XG_GPU_PROBE_FAMILY "move"

/* Returns the image of `family`. If `images` has none, it returns NULL and describes the failure in
 * `error`, and the caller returns XG_ERROR_UNSUPPORTED. */
const xg_gpu_image *xg_gpu_image_find(const xg_gpu_image *images, const char *family, xg_error *error);

/* A driver's handles, keyed by a name and a build. A zeroed cache is empty. The caller does any locking. */
typedef struct xg_gpu_cache {
    struct xg_gpu_cache_entry *variants[XG_DTYPE_END];
} xg_gpu_cache;

/* Points *slot at the handle for `name` and `build`, which is NULL until the caller stores one. `name` must
 * outlive the cache. */
xg_status xg_gpu_cache_slot(xg_gpu_cache *cache, const char *name, xg_gpu_build build, void ***slot,
                            xg_error *error);

/* Empties the cache. Unless `release` is NULL, it is called with each stored handle. */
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
