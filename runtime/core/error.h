/* Failures are written to an xg_error on the way up, and reach the thread's last error only where a
 * public function returns. So a failure that the library recovers from leaves no trace. */
#ifndef XG_RUNTIME_ERROR_H
#define XG_RUNTIME_ERROR_H

#include <crossgrad/backend.h>

/* Makes "function: message" this thread's last error, unless the status is XG_OK. Returns the status. */
xg_status xg_publish(const char *function, xg_status status, const xg_error *error);

/* Publishes a caller's mistake, and returns XG_ERROR_INVALID_ARGUMENT. */
XG_PRINTF(2, 3)
xg_status xg_refuse(const char *function, const char *format, ...);

/* Appends to the error's message, as far as there is room. */
XG_PRINTF(2, 3)
void xg_append(xg_error *error, const char *format, ...);

xg_status xg_no_host_memory(xg_error *error);

#endif
