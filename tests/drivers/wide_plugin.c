/* The CUDA backend again as "wide", over launch logic that is built to use 64-bit indices for every tensor.
 */
#include "backends/builtin.h"

const xg_backend *xg_plugin_backend(void)
{
    static xg_backend wide;
    if (!wide.name) {
        wide = xg_cuda_backend;
        wide.name = "wide";
    }
    return &wide;
}
