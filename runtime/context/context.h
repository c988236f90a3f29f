/* The inside of a context, and the way in and out that every public call on one takes. */
#ifndef XG_RUNTIME_CONTEXT_H
#define XG_RUNTIME_CONTEXT_H

#include "runtime/context/cache.h"
#include "runtime/context/deferred.h"
#include "runtime/device/registry.h"

#include <crossgrad/event.h>

struct xg_context {
    /* Fixed at creation. */
    const xg_device *device;
    const xg_backend *backend;
    xg_context_options options; /* without its strings and native_queue */
    xg_context *host;           /* packs and converts host operands; on the cpu, the context itself */

    /* Guarded by the lock. */
    xg_lock lock;
    xg_queue queue;
    xg_cache cache;
    xg_deferred deferred;
    xg_event *events;
    xg_error error; /* reach it through xg_context_error */

    xg_context *next, **link; /* in the list that fork.c keeps */
};

/* Opens one device, with options from xg_read_settings. */
xg_status xg_context_open(const xg_device *device, const xg_context_options *options, xg_context **context,
                          xg_error *error);

/* Takes the context's turn. A failure is already published, and needs no xg_context_leave. */
xg_status xg_context_enter(xg_context *context, const char *function);

/* Publishes and logs a failure, gives up the turn, and returns the status. */
xg_status xg_context_leave(xg_context *context, const char *function, xg_status status);

/* An accelerator's inner host context shares this with it. */
static inline xg_error *xg_context_error(const xg_context *context)
{
    return context->queue.error;
}

/* Refuses a step that makes the host wait, if that would break a capture in progress. */
xg_status xg_check_may_wait(xg_context *context);

xg_status xg_context_wait(xg_context *context);

/* Checks that the context can reach the memory of a valid view, which `name` stands for in the message. */
xg_status xg_check_place(xg_context *context, const xg_tensor *view, const char *name);

static inline uint64_t xg_context_capture_id(xg_context *context)
{
    return context->backend->capture_id ? context->backend->capture_id(&context->queue) : 0;
}

/* A watched cpu context is idle whenever the process forks, so that it is whole in the child. */
bool xg_fork_watch(xg_context *context);
void xg_fork_unwatch(xg_context *context);

void xg_release_events(xg_context *context);

#endif
