/* Tests a kernel on a device, for a driver that compiles the kernels where they run. Both functions wait
 * for `queue`, so it must be one that has no other work. `driver` supplies its memory and transfers. */
#ifndef XG_GPU_TRIAL_H
#define XG_GPU_TRIAL_H

#include "backends/gpu/gpu.h"

/* Makes a small call that reaches the launch's kernel in its build, and compares the results with the known
 * answer. A kernel that has none counts as right. */
xg_status xg_gpu_try_kernel(const xg_backend *driver, xg_queue *queue, const xg_gpu_launch *launch,
                            bool *is_right);

/* Runs the launch's kernel, which must be long_loop, and finds out whether the driver ends its loop early.
 */
xg_status xg_gpu_try_long_loop(const xg_backend *driver, xg_queue *queue, const xg_gpu_launch *launch,
                               bool *ends_early);

#endif
