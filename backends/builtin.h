/* The backends that come with the library. */
#ifndef XG_BACKENDS_BUILTIN_H
#define XG_BACKENDS_BUILTIN_H

#include <crossgrad/backend.h>

extern const xg_backend xg_cpu_backend, xg_cuda_backend, xg_opencl_backend;

#endif
