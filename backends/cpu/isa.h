/* The instruction sets that the kernels are built for, and which of them this processor runs. */
#ifndef XG_CPU_ISA_H
#define XG_CPU_ISA_H

#include "backends/cpu/kernels/kernels.h"

/* Sets `*kernels` to those of the set called `name`, or of the best set if `name` is NULL. Fails if the
 * name is unknown, or if the processor lacks that set. */
xg_status xg_cpu_choose_isa(const char *name, const xg_cpu_kernels **kernels, xg_error *error);

/* Writes to `text` the names of the sets that can run here, best first. */
void xg_cpu_list_isas(char *text, size_t size);

#endif
