/* The interface between the launch logic, which CUDA and OpenCL share, and a driver. docs/gpu.md has the
 * whole picture. */
#ifndef XG_GPU_H
#define XG_GPU_H

#include "include/internal/dtypes.h"

/* arguments.h includes nothing, so it must follow a header that defines the integer types. */
#include "backends/gpu/arguments.h"

/* Every kernel takes XG_GPU_BUFFERS buffers, and then its family's arguments by value. OpenCL promises room
 * for 1024 bytes of parameters, and spends one more pointer of those on local memory. */
enum { XG_GPU_BUFFERS = 6, XG_GPU_ARGUMENT_BYTES = 1024 - 8 * (XG_GPU_BUFFERS + 1) };

/* The size of xg_gpu_list_arguments with room for `count` entries. */
#define XG_GPU_LIST_BYTES(count)                                                                           \
    (offsetof(xg_gpu_list_arguments, entries) + (count) * sizeof(xg_gpu_list_entry))

/* If a launch asks for more than XG_GPU_MODEST_LOCAL_BYTES of local memory, its kernel declares at most
 * XG_GPU_STATIC_LOCAL_BYTES of its own. Any other launch needs at most 32 KiB in all, which every device
 * has. */
enum { XG_GPU_MODEST_LOCAL_BYTES = 16384, XG_GPU_STATIC_LOCAL_BYTES = 5120 };

/* Some drivers silently end a thread's loops once they have turned 65,535 times in all. There a group has
 * at least XG_GPU_LIMITED_THREADS threads, and a thread takes at most XG_GPU_LIMITED_SHARE elements in a
 * launch. That leaves 127 turns for each element, and finding one in every operand of the highest rank
 * takes 65. */
enum {
    XG_GPU_LIMITED_THREADS = 16,
    XG_GPU_LIMITED_SHARE = 512,
    XG_GPU_LIMITED_BLOCK = XG_GPU_LIMITED_THREADS * XG_GPU_LIMITED_SHARE
};

/* Identifies one compilation of a family's source. */
typedef struct xg_gpu_build {
    const char *family;  /* a key of gpu_families in meson.build; a string literal */
    int variant;         /* the dtype of one of that family's variants */
    int narrow_dtype;    /* in a wide variant, the 16-bit float beside its float32, and otherwise 0 */
    int layout;          /* XG_GPU_ROWS or another layout in a slice family, and otherwise 0 */
    uint32_t group_size; /* a power of two, which a driver may compile in */
    uint32_t usual_size; /* the dialect's GROUP_SIZE */
} xg_gpu_build;

/* One launch of a kernel, over a one-dimensional grid of groups. */
typedef struct xg_gpu_launch {
    xg_gpu_build build;
    const char *kernel;            /* a string literal, unique among all families */
    uint32_t groups;               /* from 1 to 2^22 */
    uint32_t local_bytes;          /* the size of the dialect's dynamic_local */
    void *buffers[XG_GPU_BUFFERS]; /* CUdeviceptr or cl_mem; any may be NULL, and two may be the same */
    void *const *listed;           /* NULL, or XG_GPU_LISTED_BUFFERS more, for a list without addresses */
    const void *arguments;
    size_t arguments_size;
} xg_gpu_launch;

/* What a driver offers the launch logic. It is the first member of what xg_queue.state points to. */
typedef struct xg_gpu_queue {
    /* This is a build's usual_size, unless its kernel needs less. It is 1 on a CPU, and otherwise the
     * largest power of two up to XG_GPU_GROUP_SIZE that the device allows. */
    uint32_t group_size;

    /* Groups of rows and columns may have any power of two of threads in this range. Both bounds equal
     * group_size if the driver would have to build a kernel for each size. */
    uint32_t min_group_size, max_group_size;

    uint32_t multiprocessors;
    uint32_t local_bytes; /* the maximum that a launch may ask for */
    bool has_addresses;   /* whether a buffer is an address, which a kernel may get as a number */
    bool limits_loops;    /* whether the XG_GPU_LIMITED_ bounds apply */

    /* Builds the launch's kernel, and sets *threads to the most that a group of it may have. This is NULL
     * if every kernel can have the group that it was built for. */
    xg_status (*find_max_threads)(xg_queue *queue, const xg_gpu_launch *launch, uint32_t *threads);

    /* Queues a kernel, which it builds or loads on first use. It never waits for the device. */
    xg_status (*launch)(xg_queue *queue, const xg_gpu_launch *launch);
} xg_gpu_queue;

/* Both drivers use this table as their xg_backend.kernels, and as their wide_kernels. */
extern const xg_kernel_entry xg_gpu_kernels[];

#endif
