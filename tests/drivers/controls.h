/* What both stand-in drivers export as `fake_controls`, for a test to watch and to steer. The rest of
 * their behaviour is set by variables, which cuda/driver.c and opencl/loader.c list. */
#ifndef XG_TESTS_DRIVERS_CONTROLS_H
#define XG_TESTS_DRIVERS_CONTROLS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef struct driver_controls {
    /* While positive, each call counts it down, and the call that reaches zero fails. Calls that only
     * release or undo something are left out: their failure would be a leak that nothing can prevent. */
    atomic_long countdown;
    atomic_bool out_of_memory; /* how that call fails */

    atomic_long objects; /* made or retained, and not yet released */
    atomic_long waits, allocations;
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
