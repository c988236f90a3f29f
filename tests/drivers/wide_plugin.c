/* A plugin that offers the CUDA backend under the name "wide". Its launch logic is built with
 * XG_GPU_FORCE_WIDE, so small tensors take the paths of huge ones. */
#include "include/internal/backends.h"

const xg_backend *xg_plugin_backend(void)
{
    static xg_backend wide;
    if (!wide.name) {
        wide = xg_cuda_backend;
        wide.name = "wide";
    }
    return &wide;
}
