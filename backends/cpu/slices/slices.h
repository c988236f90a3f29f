/* The slice engine. */
#ifndef XG_CPU_SLICES_H
#define XG_CPU_SLICES_H

#include "backends/cpu/cpu.h"

xg_cpu_op xg_cpu_slices;

#endif
