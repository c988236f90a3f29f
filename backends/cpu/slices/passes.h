/* The order in which a call's tiles meet their kernel, and how threads share them. */
#ifndef XG_CPU_SLICES_PASSES_H
#define XG_CPU_SLICES_PASSES_H

#include "backends/cpu/slices/tile_worker.h"

/* `last_summary` is the op's last pass before FINISH, or WHOLE if it needs none. */
xg_status xg_cpu_run_passes(const xg_cpu *cpu, slice_call *work, tile_pass last_reduce);

#endif
