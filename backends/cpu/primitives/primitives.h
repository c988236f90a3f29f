/* The six primitives of crossgrad/backend.h, from which the composite rules build every op. */
#ifndef XG_CPU_PRIMITIVES_H
#define XG_CPU_PRIMITIVES_H

#include "backends/cpu/cpu.h"

xg_cpu_op xg_cpu_copy, xg_cpu_map, xg_cpu_reduce, xg_cpu_scan, xg_cpu_gather, xg_cpu_scatter;

#endif
