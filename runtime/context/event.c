#include "runtime/context/context.h"
#include "runtime/core/error.h"

#include <stdlib.h>

/* The lock of an event's context guards the event. */
struct xg_event {
    xg_context *context;
    xg_event *next, **link;
    bool recorded;
    void *native;     /* the backend's event, if the backend has events */
    double host_time; /* otherwise, the time at which the queue was seen to be idle */
};

static xg_status enter(xg_event *event, const char *function)
{
    if (event)
        return xg_context_enter(event->context, function);
    xg_refuse(function, "event is NULL");
    return XG_ERROR_INVALID_ARGUMENT;
}

static xg_status create(xg_context *context, xg_event **created)
{
    if (!created)
        return xg_fail(xg_context_error(context), XG_ERROR_INVALID_ARGUMENT, "event is NULL");
    xg_event *event = malloc(sizeof *event);
    if (!event)
        return xg_no_host_memory(xg_context_error(context));
    *event = (xg_event){.context = context, .next = context->events, .link = &context->events};
    if (event->next)
        event->next->link = &event->next;
    *created = context->events = event;
    return XG_OK;
}

xg_status xg_event_create(xg_context *context, xg_event **event)
{
    if (event)
        *event = NULL;
    xg_status status = xg_context_enter(context, __func__);
    return status != XG_OK ? status : xg_context_leave(context, __func__, create(context, event));
}

static void release_native(xg_event *event)
{
    if (event->native)
        event->context->backend->release_event(&event->context->queue, event->native);
}

void xg_release_events(xg_context *context)
{
    for (xg_event *event; (event = context->events); free(event)) {
        context->events = event->next;
        release_native(event);
    }
}

void xg_event_destroy(xg_event *event)
{
    if (!event || enter(event, __func__) != XG_OK)
        return;
    *event->link = event->next;
    if (event->next)
        event->next->link = event->link;
    release_native(event);
    xg_context_leave(event->context, __func__, XG_OK);
    free(event);
}

xg_status xg_event_record(xg_event *event)
{
    xg_status status = enter(event, __func__);
    if (status != XG_OK)
        return status;
    xg_context *context = event->context;
    void *native = NULL;
    status = context->backend->record_event ? context->backend->record_event(&context->queue, &native)
                                            : xg_context_wait(context);
    if (status == XG_OK) {
        release_native(event);
        event->recorded = true;
        event->native = native;
        event->host_time = xg_clock();
    }
    return xg_context_leave(context, __func__, status);
}

static xg_status poll_locked(xg_event *event, bool wait, bool *reached)
{
    xg_context *context = event->context;
    *reached = true;
    if (!event->native)
        return XG_OK;
    xg_status status = xg_check_may_wait(context);
    return status != XG_OK ? status
                           : context->backend->poll_event(&context->queue, event->native, wait, reached);
}

static xg_status poll_event(xg_event *event, const char *function, bool wait, bool *reached)
{
    xg_status status = enter(event, function);
    return status != XG_OK ? status
                           : xg_context_leave(event->context, function, poll_locked(event, wait, reached));
}

xg_status xg_event_query(xg_event *event, bool *reached)
{
    return reached ? poll_event(event, __func__, false, reached) : xg_refuse(__func__, "reached is NULL");
}

xg_status xg_event_synchronize(xg_event *event)
{
    bool reached;
    return poll_event(event, __func__, true, &reached);
}

/* Has the driver order two queues of one backend, or returns XG_DECLINED. */
static xg_status await_on_device(xg_context *context, xg_event *event, const char *function)
{
    /* Both contexts must be locked. Locking them in the order of their addresses rules out a deadlock. */
    bool waiter_first = (uintptr_t)context < (uintptr_t)event->context;
    xg_status status = xg_context_enter(waiter_first ? context : event->context, function);
    if (status != XG_OK)
        return status;
    xg_context_lock(waiter_first ? event->context : context);
    status = event->native ? context->backend->await_event(&context->queue, event->native) : XG_OK;
    xg_context_unlock(event->context);
    xg_context_leave(context, function, status == XG_DECLINED ? XG_OK : status);
    return status;
}

xg_status xg_context_wait_event(xg_context *context, xg_event *event)
{
    if (!context || !event)
        return xg_refuse(__func__, "%s is NULL", context ? "event" : "context");
    if (context == event->context)
        return XG_OK;
    bool same_driver = context->backend == event->context->backend && context->backend->record_event;
    xg_status status = same_driver ? await_on_device(context, event, __func__) : XG_DECLINED;
    bool reached;
    return status == XG_DECLINED ? poll_event(event, __func__, true, &reached) : status;
}

static xg_status time_between(xg_event *start, xg_event *end, double *seconds)
{
    xg_context *context = start->context;
    xg_error *error = xg_context_error(context);
    if (!end || !seconds)
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "%s is NULL", end ? "seconds" : "end");
    if (end->context != context)
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "start and end belong to different contexts");
    if (!start->recorded || !end->recorded)
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "%s was never recorded",
                       start->recorded ? "end" : "start");
    if (!start->native) {
        *seconds = end->host_time - start->host_time;
        return XG_OK;
    }
    bool reached;
    xg_status status = poll_locked(start, true, &reached);
    if (status == XG_OK)
        status = poll_locked(end, true, &reached);
    return status != XG_OK
               ? status
               : context->backend->time_events(&context->queue, start->native, end->native, seconds);
}

xg_status xg_event_elapsed(xg_event *start, xg_event *end, double *seconds)
{
    xg_status status = enter(start, __func__);
    return status != XG_OK ? status
                           : xg_context_leave(start->context, __func__, time_between(start, end, seconds));
}
