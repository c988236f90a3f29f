/* A queue of the OpenCL backend, and the parts that its files share. */
#ifndef XG_OPENCL_QUEUE_H
#define XG_OPENCL_QUEUE_H

#include "backends/gpu/images.h"
#include "backends/opencl/loader.h"

typedef struct xg_opencl_device {
    cl_platform_id platform;
    cl_device_id id;
    xg_device_info info;
    char platform_name[64];
    const char *defect; /* why the kernels can't run on it, or NULL */
    uint64_t max_buffer_bytes;
    uint32_t max_threads; /* in a group: a power of two, up to XG_GPU_GROUP_SIZE */
    uint32_t compute_units;
    uint32_t local_bytes; /* the maximum that a launch may ask for */
    bool has_fp64;
} xg_opencl_device;

/* The programs for one device in one cl_context, which all the queues there share. */
typedef struct xg_opencl_programs xg_opencl_programs;

/* A command that was queued, and whose outcome is not yet known. */
typedef struct xg_opencl_command {
    cl_event event;   /* NULL if the driver refused the command */
    const char *name; /* a string literal */
} xg_opencl_command;

typedef struct xg_opencl_commands {
    xg_opencl_command *pending; /* oldest first */
    size_t count, capacity;
    const char *failed; /* the name of the first that failed since the last wait, or NULL */
    cl_int failure;
} xg_opencl_commands;

/* A queue's own state. The native handles in xg_queue are a retained cl_command_queue, its cl_context, and
 * its cl_device_id, which may be a sub-device of `device`. */
typedef struct xg_opencl_queue {
    xg_gpu_queue gpu;
    const xg_opencl_device *device;
    xg_opencl_programs *programs;
    xg_gpu_cache kernels;        /* never shared, since setting a kernel's arguments is not thread-safe */
    cl_command_queue own_queue;  /* NULL, or kept until closing so that the app can move back to it */
    cl_command_queue side_queue; /* for the work of an xg_opencl_side */
    xg_opencl_commands commands;
    bool is_side;
    bool failed; /* a wait has failed, so the cl_context may be beyond use */
    char variant[32];
} xg_opencl_queue;

static inline xg_opencl_queue *xg_opencl_state(const xg_queue *queue)
{
    return queue->state;
}

/* A queue beside another, in the same cl_context. The host can wait for it without waiting for the other's
 * work, which the app may be holding back. */
typedef struct xg_opencl_side {
    xg_queue queue;
    xg_opencl_queue state;
} xg_opencl_side;

/* These are in backend.c. The first returns &side->queue, and the second must follow it. */
xg_queue *xg_opencl_open_side(const xg_queue *queue, xg_opencl_side *side);
void xg_opencl_close_side(xg_opencl_side *side);

/* These are in commands.c. The first gives the place for the event of a command that is about to be queued.
 * The second fails if a command has failed since the last wait, and the third also waits. */
xg_status xg_opencl_track(xg_queue *queue, const char *name, cl_event **event);
xg_status xg_opencl_check_commands(xg_queue *queue);
xg_status xg_opencl_wait(xg_queue *queue);
void xg_opencl_release_commands(xg_queue *queue);

/* These are in devices.c. A device must have been described before it is looked up by its `index`. */
xg_status xg_opencl_describe_device(int index, xg_device_info *info, xg_error *error);
const xg_opencl_device *xg_opencl_device_at(int index);

/* These are in programs.c. Retaining the programs of native_context builds one, to prove that the kernels
 * compile here. If native_context is NULL, it first becomes the device's own context. */
xg_status xg_opencl_retain_programs(xg_queue *queue);
void xg_opencl_release_programs(xg_queue *queue);
xg_status xg_opencl_get_program(xg_queue *queue, xg_gpu_build build, cl_program *program);

/* Sets *finding to what `test` finds out about a launch's kernel. The programs remember it, so the test
 * runs only until it has succeeded once. */
typedef xg_status xg_opencl_test(xg_queue *queue, const xg_gpu_launch *launch, bool *finding);
xg_status xg_opencl_test_once(xg_queue *queue, const xg_gpu_launch *launch, xg_opencl_test *test,
                              bool *finding);

/* These are in kernels.c. The first learns whether the driver limits loops, and has a kernel give a known
 * answer. The next two are the functions of xg_gpu_queue. */
xg_status xg_opencl_test_driver(xg_queue *queue);
xg_status xg_opencl_find_max_threads(xg_queue *queue, const xg_gpu_launch *launch, uint32_t *threads);
xg_status xg_opencl_launch(xg_queue *queue, const xg_gpu_launch *launch);
void xg_opencl_release_kernels(xg_queue *queue);

/* Makes the queue's kernels be built for groups of `threads`, as far as each allows. */
static inline void xg_opencl_set_group_size(xg_queue *queue, uint32_t threads)
{
    xg_gpu_queue *gpu = &xg_opencl_state(queue)->gpu;
    gpu->group_size = gpu->min_group_size = gpu->max_group_size = threads;
}

/* These entries of xg_backend are in events.c. */
xg_status xg_opencl_record_event(xg_queue *queue, void **event);
void xg_opencl_release_event(xg_queue *queue, void *event);
xg_status xg_opencl_poll_event(xg_queue *queue, void *event, bool wait, bool *reached);
xg_status xg_opencl_await_event(xg_queue *queue, void *event);
xg_status xg_opencl_time_events(xg_queue *queue, void *start, void *end, double *seconds);

#endif
