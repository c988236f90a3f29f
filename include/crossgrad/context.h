/* A context is a device, an in-order queue on it, and an allocator.
 *
 * Calls on a context take effect in order, and may return before the device has finished. Threads may
 * share a context: each call holds its lock. A callback may use other contexts, but not the one that
 * invoked it. */
#ifndef CROSSGRAD_CONTEXT_H
#define CROSSGRAD_CONTEXT_H

#include <crossgrad/device.h>
#include <stddef.h>

typedef struct xg_context xg_context;

/* Which implementation of an op runs. */
typedef int32_t xg_kernel_choice;
enum {
    XG_KERNELS_AUTO = 1, /* the backend's fused kernel, else the composite rule */
    XG_KERNELS_FUSED,    /* the fused kernel, else XG_ERROR_UNSUPPORTED */
    XG_KERNELS_COMPOSITE
};

/* The app's source of device memory, under the context's cache. Both functions run on the calling
 * thread, and get the context's CUstream or cl_command_queue (NULL on the cpu). */
typedef struct xg_allocator {
    /* Returns what xg_tensor.data holds on this device, or NULL when out of memory. */
    void *(*allocate)(void *user, uint64_t size, uint64_t alignment, void *native_queue);
    /* Frees the memory. The context's work on it has finished by then, unless options.cache is off. */
    void (*release)(void *user, void *data, uint64_t size, void *native_queue);
    void *user;
} xg_allocator;

/* The app's thread pool: calls task(job, i) once for each i below count, on any threads and in any
 * order, and returns when all have returned. Tasks never wait for one another. */
typedef void xg_parallel_for(void *user, size_t count, void (*task)(void *job, size_t index), void *job);

typedef int32_t xg_log_level;
enum { XG_LOG_ERROR = 1, XG_LOG_TRACE };

/* Gets the message of each failed call on the context and, while tracing, the lines that would go to
 * stderr. Runs on the calling thread; the text lasts until it returns. */
typedef void xg_log_callback(void *user, xg_log_level level, const char *message);

/* Zero is the default in every field; a field that is set overrides its variable. The struct and its
 * strings are needed only during xg_context_create, callbacks' user data until the context is gone. */
typedef struct xg_context_options {
    size_t struct_size;       /* sizeof(xg_context_options) as the caller was compiled */
    const char *device;       /* CROSSGRAD_BACKEND */
    const char *cpu_isa;      /* CROSSGRAD_CPU_ISA */
    int32_t threads;          /* CROSSGRAD_THREADS */
    xg_kernel_choice kernels; /* CROSSGRAD_KERNELS */
    int64_t trace;            /* CROSSGRAD_TRACE: positive for on, negative for off */
    uint64_t memory_limit;    /* most bytes of device memory to hold, in use and cached together */

    /* The address of the app's CUstream or cl_command_queue, to work on in place of a queue of the
     * context's own. It is borrowed and never destroyed. device must name its backend. */
    void *const *native_queue;

    xg_allocator allocator;
    xg_parallel_for *parallel_for;
    void *parallel_for_user;
    xg_log_callback *log;
    void *log_user;

    /* Negative turns the cache of freed memory off. The app's allocator then gets each block back as soon
     * as the work on it is queued, in a capture too, and must reuse it in queue order as cuMemAllocAsync
     * does. Without such an allocator, freeing waits for the queue. */
    int64_t cache;
} xg_context_options;

/* Opens the device that the options (which may be NULL) or the environment choose. A device that was
 * named and can't start is an error, never a reason to use another. On failure *context is NULL. */
XG_API xg_status xg_context_create(const xg_context_options *options, xg_context **context);

/* Waits for the queue, then frees the context with its tensors and events. No other thread may be
 * using it. NULL is ignored. */
XG_API void xg_context_destroy(xg_context *context);

/* Waits for the queue, and reports the first error that the device found since the last report. */
XG_API xg_status xg_synchronize(xg_context *context);

XG_API const xg_device *xg_context_device(const xg_context *context);

/* Returns the most host threads that a call will use. */
XG_API int xg_context_threads(const xg_context *context);

/* Names the build of the backend's kernels that runs, such as "avx2", for people; "" if there is only
 * one. The text lasts as long as the context. */
XG_API const char *xg_context_variant(const xg_context *context);

/* The driver's objects behind a context; cuda.h and opencl.h give them their types. */
typedef int32_t xg_native_kind;
enum { XG_NATIVE_QUEUE = 1, XG_NATIVE_CONTEXT, XG_NATIVE_DEVICE };

/* Gives a handle that is borrowed from the context, or XG_ERROR_UNSUPPORTED if the backend has no
 * driver. */
XG_API xg_status xg_context_native(xg_context *context, xg_native_kind kind, void **handle);

/* Moves to another of the app's queues in the same native context. Later calls still take effect
 * after earlier ones, and the host does not wait. */
XG_API xg_status xg_context_set_native_queue(xg_context *context, void *native_queue);

#endif
