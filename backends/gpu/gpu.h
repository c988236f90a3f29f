/* Where the kernels that CUDA and OpenCL share meet a driver. docs/gpu.md has the whole picture. */
#ifndef XG_GPU_H
#define XG_GPU_H

#include <crossgrad/backend.h>

#include "backends/gpu/arguments.h"

/* Every kernel takes this many buffers, and then one struct by value. */
enum { XG_GPU_BUFFERS = 6 };

/* The group size of the GPU launch shape, where the device allows it. On CUDA it is the only one. */
enum { XG_GPU_GROUP_SIZE = 256 };

/* A one-dimensional grid of groups, with no dynamic local memory. */
typedef struct xg_gpu_launch {
    const char *family; /* a key of gpu_families in meson.build; a string literal */
    int variant;        /* one of that family's variants, from 1 to XG_COMPLEX128 */
    const char *kernel; /* a string literal, unique among all families; the symbol is <kernel>_<variant> */
    uint32_t groups;    /* from 1 to 2^23 */
    void *buffers[XG_GPU_BUFFERS]; /* CUdeviceptr or cl_mem; any may be NULL, and two may be the same */
    const void *arguments;
    size_t arguments_size;
} xg_gpu_launch;

/* What a driver offers the launch logic. It is the first member of what xg_queue.state points to. */
typedef struct xg_gpu_queue {
    /* Threads in every group, a power of two that the kernels are compiled for: 1 in the CPU launch shape,
     * otherwise the largest up to XG_GPU_GROUP_SIZE that the device allows. */
    uint32_t group_size;
    uint32_t multiprocessors;
    uint32_t tile_bytes; /* the dialect's TILE_BYTES */

    /* Queues a kernel, building or loading it on first use, and never waits for the device. */
    xg_status (*launch)(xg_queue *queue, const xg_gpu_launch *launch);
} xg_gpu_queue;

/* For xg_backend.kernels. */
extern const xg_kernel_entry xg_gpu_kernels[];

#endif
