/* A queue of the OpenCL backend, and the parts that its files share. */
#ifndef XG_OPENCL_QUEUE_H
#define XG_OPENCL_QUEUE_H

#include "backends/gpu/images.h"
#include "backends/opencl/loader.h"

typedef struct xg_opencl_device {
    cl_platform_id platform;
    cl_device_id id;
    xg_device_info info;
    const char *defect; /* why the kernels can't run on it, or NULL */
    uint64_t max_buffer_bytes;
    uint32_t group_size, compute_units;
    uint32_t local_bytes; /* the maximum that a launch may ask for */
    bool has_fp64;
} xg_opencl_device;

/* The programs for one device in one cl_context, which all the queues there share. */
typedef struct xg_opencl_programs xg_opencl_programs;

/* A queue's own state. The native handles in xg_queue are a retained cl_command_queue, its cl_context, and
 * its cl_device_id, which may be a sub-device of `device`. */
typedef struct xg_opencl_queue {
    xg_gpu_queue gpu;
    const xg_opencl_device *device;
    xg_opencl_programs *programs;
    xg_gpu_cache kernels;       /* never shared, since setting a kernel's arguments is not thread-safe */
    cl_command_queue own_queue; /* NULL, or kept until closing so that the app can move back to it */
    bool failed;                /* a wait has failed, so the cl_context may be beyond use */
    char variant[32];
} xg_opencl_queue;

static inline xg_opencl_queue *xg_opencl_state(const xg_queue *queue)
{
    return queue->state;
}

/* These are in devices.c. A device must have been described before it is looked up by its `index`. */
xg_status xg_opencl_describe_device(int index, xg_device_info *info, xg_error *error);
const xg_opencl_device *xg_opencl_device_at(int index);

/* These are in programs.c. Retaining the programs of native_context builds one, to prove that the kernels
 * compile here. If native_context is NULL, it first becomes the device's own context. */
xg_status xg_opencl_retain_programs(xg_queue *queue);
void xg_opencl_release_programs(xg_queue *queue);
xg_status xg_opencl_launch(xg_queue *queue, const xg_gpu_launch *launch);

/* These entries of xg_backend are in events.c. */
xg_status xg_opencl_record_event(xg_queue *queue, void **event);
void xg_opencl_release_event(xg_queue *queue, void *event);
xg_status xg_opencl_poll_event(xg_queue *queue, void *event, bool wait, bool *reached);
xg_status xg_opencl_await_event(xg_queue *queue, void *event);
xg_status xg_opencl_time_events(xg_queue *queue, void *start, void *end, double *seconds);

#endif
