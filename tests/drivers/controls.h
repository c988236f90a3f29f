/* Both stand-in drivers export this struct as `fake_controls`, so that a test can watch and steer them.
 * Environment variables set the rest of their behaviour, as cuda/driver.c and opencl/loader.c list. */
#ifndef XG_TESTS_DRIVERS_CONTROLS_H
#define XG_TESTS_DRIVERS_CONTROLS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef struct driver_controls {
    /* While this is positive, each driver call decrements it, and the call that reaches zero fails. Calls
     * that only release or undo something don't count, since their failure would be a leak that nothing can
     * prevent. */
    atomic_long countdown;
    atomic_bool out_of_memory; /* whether that call fails for lack of memory */

    atomic_long objects; /* driver objects that were made or retained, and not yet released */
    atomic_long waits, allocations;
    atomic_long kernels; /* how many were looked up in a program or a module */

    /* Only the OpenCL stand-in has these. */
    _Atomic(void *) watched_queue; /* the one queue whose waits count, unless it is NULL */
    atomic_long late_countdown;    /* as `countdown`, for a command that is queued and then fails */
    atomic_long largest_group;     /* threads in the largest group that was launched */
} driver_controls;

static inline bool countdown_ends(driver_controls *controls)
{
    return controls->countdown > 0 && --controls->countdown == 0;
}

static inline bool variable_is(const char *name, const char *value)
{
    const char *text = getenv(name);
    return text && strcmp(text, value) == 0;
}

static inline long variable_number(const char *name, long otherwise)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : otherwise;
}

#endif
