/* Events: points in a context's queue, for ordering contexts and for timing.
 *
 * An event belongs to the context that made it, and is freed with it at the latest. On a backend
 * without events of its own, such as the cpu, recording waits for the queue and reads the host's clock.
 * An event that was never recorded counts as reached.
 */
#ifndef CROSSGRAD_EVENT_H
#define CROSSGRAD_EVENT_H

#include <crossgrad/context.h>
#include <stdbool.h>

typedef struct xg_event xg_event;

/* Creates an event that has not been recorded. On failure *event is NULL. */
XG_API xg_status xg_event_create(xg_context *context, xg_event **event);

/* Frees the event. Waits for it that are already queued still hold. NULL is ignored. */
XG_API void xg_event_destroy(xg_event *event);

/* Places the event after the work now in its context's queue, in place of any earlier position. */
XG_API xg_status xg_event_record(xg_event *event);

/* Says, without waiting, whether the queue has reached the event. */
XG_API xg_status xg_event_query(xg_event *event, bool *reached);

/* Makes the host wait for the event. */
XG_API xg_status xg_event_synchronize(xg_event *event);

/* Makes later calls on any context wait for the event. The host waits instead where the two contexts'
 * driver can't order them. */
XG_API xg_status xg_context_wait_event(xg_context *context, xg_event *event);

/* Waits for two recorded events of one context, and gives the time between them by the device's
 * clock. XG_ERROR_UNSUPPORTED on an OpenCL queue that the app made without profiling. */
XG_API xg_status xg_event_elapsed(xg_event *start, xg_event *end, double *seconds);

#endif
