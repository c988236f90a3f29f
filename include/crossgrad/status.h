/* Statuses and their messages.
 *
 * A call refused for its arguments has written nothing. After any other failure its outputs are
 * unspecified. Either way the context stays usable, unless the device itself is lost.
 */
#ifndef CROSSGRAD_STATUS_H
#define CROSSGRAD_STATUS_H

#include <crossgrad/linkage.h>
#include <stdint.h>

typedef int32_t xg_status;
enum {
    XG_OK = 0,
    XG_ERROR_INVALID_ARGUMENT = 1, /* the caller made a mistake */
    XG_ERROR_UNSUPPORTED = 2,      /* the op or the device lacks this dtype or feature */
    XG_ERROR_UNAVAILABLE = 3,      /* the backend is known, but its driver or device is missing */
    XG_ERROR_OUT_OF_MEMORY = 4,
    XG_ERROR_DEVICE = 5 /* the driver reported a failure */
};

/* Describes the calling thread's latest failure, and is "" before the first. The text belongs to the
 * library and lasts until this thread fails again. A successful call leaves it alone. */
XG_API const char *xg_last_error(void);

/* Returns the constant's name, such as "XG_ERROR_DEVICE", or "unknown". The text is in static storage. */
XG_API const char *xg_status_name(xg_status status);

#endif
