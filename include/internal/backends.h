/* The backends that come with the library. Each defines its own table, and backends/builtin.c lists
 * them. */
#ifndef XG_INTERNAL_BACKENDS_H
#define XG_INTERNAL_BACKENDS_H

#include <crossgrad/backend.h>

extern const xg_backend xg_cpu_backend, xg_cuda_backend, xg_opencl_backend;

#endif
