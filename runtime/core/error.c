#include "runtime/core/error.h"

#include <string.h>

static _Thread_local xg_error last_error;

const char *xg_last_error(void)
{
    return last_error.message;
}

const char *xg_status_name(xg_status status)
{
    static const char *const names[] = {
        [XG_OK] = "XG_OK",
        [XG_ERROR_INVALID_ARGUMENT] = "XG_ERROR_INVALID_ARGUMENT",
        [XG_ERROR_UNSUPPORTED] = "XG_ERROR_UNSUPPORTED",
        [XG_ERROR_UNAVAILABLE] = "XG_ERROR_UNAVAILABLE",
        [XG_ERROR_OUT_OF_MEMORY] = "XG_ERROR_OUT_OF_MEMORY",
        [XG_ERROR_DEVICE] = "XG_ERROR_DEVICE",
    };
    return (size_t)status < sizeof names / sizeof *names ? names[status] : "unknown";
}

static void append_list(xg_error *error, const char *format, va_list arguments)
{
    size_t used = strlen(error->message);
    vsnprintf(error->message + used, sizeof error->message - used, format, arguments);
}

void xg_append(xg_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append_list(error, format, arguments);
    va_end(arguments);
}

xg_status xg_publish(const char *function, xg_status status, const xg_error *error)
{
    if (status == XG_OK)
        return status;
    /* A deferred error starts with the name of the function at fault, which must not appear twice. */
    size_t length = strlen(function);
    bool named = strncmp(error->message, function, length) == 0 && error->message[length] == ':';
    return xg_fail(&last_error, status, "%s%s%s", named ? "" : function, named ? "" : ": ", error->message);
}

xg_status xg_refuse(const char *function, const char *format, ...)
{
    xg_error error = {""};
    va_list arguments;
    va_start(arguments, format);
    append_list(&error, format, arguments);
    va_end(arguments);
    xg_publish(function, XG_ERROR_INVALID_ARGUMENT, &error);
    return XG_ERROR_INVALID_ARGUMENT;
}

xg_status xg_no_host_memory(xg_error *error)
{
    return xg_fail(error, XG_ERROR_OUT_OF_MEMORY, "the host is out of memory");
}
