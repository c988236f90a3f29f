/* A context's fields, and the functions with which every public call on a context begins and ends. */
#ifndef XG_RUNTIME_CONTEXT_H
#define XG_RUNTIME_CONTEXT_H

#include "runtime/context/cache.h"
#include "runtime/context/deferred.h"
#include "runtime/device/registry.h"

#include <crossgrad/event.h>

struct xg_context {
    /* These never change after creation. */
    const xg_device *device;
    const xg_backend *backend;
    xg_context_options options; /* without its strings and native_queue */
    xg_context *host; /* the cpu context that packs and converts host operands; on the cpu, this one */

    /* The lock guards these. */
    xg_lock lock;
    int *_Atomic holder; /* the locking thread's count of locks held, which also identifies it */
    int nested_calls;    /* how often the holder has taken it again, as a gradient callback does */
    xg_queue queue;
    xg_cache cache;
    xg_deferred deferred;
    xg_event *events;
    xg_error error; /* Reach it through xg_context_error. */
    xg_status kept_status;
    xg_error kept_error;

    xg_context *next, **link; /* fork.c's list of cpu contexts */
};

/* Opens a context on one device, with options that came from xg_read_settings. */
xg_status xg_context_open(const xg_device *device, const xg_context_options *options, xg_context **context,
                          xg_error *error);

/* Every use of a context's lock goes through these, so that a fork can find it idle. The thread that holds
 * the lock may take it again. */
void xg_context_lock(xg_context *context);
void xg_context_unlock(xg_context *context);

/* Begins the public call `function`, and locks the context. If this fails, the error is already
 * published, and xg_context_leave must not follow. */
xg_status xg_context_enter(xg_context *context, const char *function);

/* Ends a public call: publishes and logs a failure, unlocks the context, and returns `status`. */
xg_status xg_context_leave(xg_context *context, const char *function, xg_status status);

/* Returns where a failure is described. An accelerator's context shares the place with its `host`
 * context. */
static inline xg_error *xg_context_error(const xg_context *context)
{
    return context->queue.error;
}

/* Refuses a step that makes the host wait, if that would break a capture in progress. */
xg_status xg_check_may_wait(xg_context *context);

/* Makes the host wait until the queue is idle. */
xg_status xg_context_wait(xg_context *context);

/* Keeps the failure of a wait that has no caller to report to, so that the next wait returns it. A driver
 * may tell of failed work only once. */
void xg_context_keep_failure(xg_context *context, xg_status status);

/* Does the work of xg_tensor_alloc, or of xg_tensor_alloc_pinned, for a caller that holds the lock. */
xg_status xg_allocate_tensor(xg_context *context, bool pinned, xg_dtype dtype, int rank,
                             const int64_t *shape, xg_tensor *tensor);

/* Checks that the context can reach the memory of a valid view, which `name` stands for in the message. */
xg_status xg_check_place(xg_context *context, const xg_tensor *view, const char *name);

/* Returns the number of the capture in progress on the queue, or 0 if there is none. */
static inline uint64_t xg_context_capture_id(xg_context *context)
{
    return context->backend->capture_id ? context->backend->capture_id(&context->queue) : 0;
}

/* A watched cpu context is idle whenever the process forks, so that it is whole in the child.
 * xg_fork_watch returns false if it is out of memory. */
bool xg_fork_watch(xg_context *context);
void xg_fork_unwatch(xg_context *context);

/* Frees the events that the app has not destroyed. */
void xg_release_events(xg_context *context);

#endif
