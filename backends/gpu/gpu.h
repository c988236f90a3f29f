/* Where the kernels that CUDA and OpenCL share meet a driver. docs/gpu.md has the whole picture. */
#ifndef XG_GPU_H
#define XG_GPU_H

#include <crossgrad/backend.h>

#include "backends/gpu/arguments.h"

/* Every kernel takes so many buffers, and then its family's arguments by value. OpenCL promises room for
 * 1024 bytes of parameters, of which one more pointer goes to local memory. */
enum { XG_GPU_BUFFERS = 6, XG_GPU_ARGUMENT_BYTES = 1024 - 8 * (XG_GPU_BUFFERS + 1) };

/* A launch that asks for more than MODEST_LOCAL_BYTES of local memory has a kernel that declares at most
 * STATIC_LOCAL_BYTES of its own. Any other needs at most 32 KiB in all, which every device has. */
enum { XG_GPU_MODEST_LOCAL_BYTES = 16384, XG_GPU_STATIC_LOCAL_BYTES = 5120 };

/* Which build of a family's source a kernel comes from. */
typedef struct xg_gpu_build {
    const char *family;  /* a key of gpu_families in meson.build; a string literal */
    int variant;         /* one of that family's variants, from 1 to XG_COMPLEX128 */
    int layout;          /* one of XG_GPU_ROWS and its like in a slice family, and otherwise 0 */
    uint32_t group_size; /* a power of two, which a driver may compile in */
} xg_gpu_build;

/* A one-dimensional grid of groups. */
typedef struct xg_gpu_launch {
    xg_gpu_build build;
    const char *kernel;            /* a string literal, unique among all families */
    uint32_t groups;               /* from 1 to 2^22 */
    uint32_t local_bytes;          /* for the dialect's dynamic_local */
    void *buffers[XG_GPU_BUFFERS]; /* CUdeviceptr or cl_mem; any may be NULL, and two may be the same */
    const void *arguments;
    size_t arguments_size;
} xg_gpu_launch;

/* What a driver offers the launch logic. It is the first member of what xg_queue.state points to. */
typedef struct xg_gpu_queue {
    /* The dialect's GROUP_SIZE: 1 on a CPU, and otherwise the largest power of two up to XG_GPU_GROUP_SIZE
     * that the device allows. */
    uint32_t group_size;

    /* The range of sizes for groups of rows and columns. It holds group_size, and nothing else if the
     * driver has to build a kernel for each size. */
    uint32_t smallest_group, largest_group;

    uint32_t multiprocessors;
    uint32_t local_bytes; /* the most that a launch may ask for */

    /* Queues a kernel, building or loading it on first use, and never waits for the device. */
    xg_status (*launch)(xg_queue *queue, const xg_gpu_launch *launch);
} xg_gpu_queue;

/* For xg_backend.kernels. */
extern const xg_kernel_entry xg_gpu_kernels[];

#endif
