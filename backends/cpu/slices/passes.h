/* The order in which a call's tiles are run, and how the workers share them. */
#ifndef XG_CPU_SLICES_PASSES_H
#define XG_CPU_SLICES_PASSES_H

#include "backends/cpu/slices/tile_worker.h"

/* Plans and runs the passes of `work`. `last_reduce` is what the op's function of that name returned. Fails
 * if scratch memory runs out. */
xg_status xg_cpu_run_passes(const xg_cpu *cpu, slice_call *work, tile_pass last_reduce);

#endif
