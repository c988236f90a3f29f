/* Checks the tables of backends from outside the library, and loads them from files. */
#include "runtime/core/error.h"
#include "runtime/device/registry.h"

#include <stdlib.h>
#include <string.h>

/* Tests that the backend's table is long enough to hold `entry`, and that the entry is set. */
#define HAS(backend, entry) (offsetof(xg_backend, entry) < (backend)->struct_size && (backend)->entry)

static bool is_backend_name(const char *name)
{
    size_t length = name ? strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_") : 0;
    return length > 0 && length < XG_NAME_SIZE && name[length] == '\0' && strcmp(name, "auto") != 0;
}

static const char *missing_entry(const xg_backend *backend)
{
    bool events = HAS(backend, record_event), pinned = HAS(backend, allocate_pinned);
    const struct {
        const char *name;
        bool present;
    } entries[] = {
        {"kernels", backend->kernels},
        {"describe_device", backend->describe_device},
        {"open", backend->open},
        {"close", backend->close},
        {"wait", backend->wait},
        {"allocate", backend->allocate},
        {"release", backend->release},
        {"write", backend->write},
        {"read", backend->read},
        {"release_event", !events || HAS(backend, release_event)},
        {"poll_event", !events || HAS(backend, poll_event)},
        {"await_event", !events || HAS(backend, await_event)},
        {"time_events", !events || HAS(backend, time_events)},
        {"release_pinned", !pinned || HAS(backend, release_pinned)},
    };
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
        if (!entries[i].present)
            return entries[i].name;
    return NULL;
}

static xg_status check_and_add(const xg_backend *backend, xg_error *error)
{
    const xg_status invalid = XG_ERROR_INVALID_ARGUMENT;
    if (!backend)
        return xg_fail(error, invalid, "the backend's table is NULL");
    if (backend->struct_size < offsetof(xg_backend, record_event) || backend->struct_size % sizeof(void *))
        return xg_fail(error, invalid, "the backend's struct_size is %zu; set it to sizeof(xg_backend)",
                       backend->struct_size);
    if (backend->version != XG_BACKEND_VERSION)
        return xg_fail(error, invalid,
                       "the backend has interface version %d, and this library takes version %d",
                       backend->version, XG_BACKEND_VERSION);
    if (!is_backend_name(backend->name))
        return xg_fail(
            error, invalid,
            "the backend's name \"%s\" must be 1 to %d lower-case letters, digits, '-' or '_', and "
            "not \"auto\"",
            backend->name ? backend->name : "", XG_NAME_SIZE - 1);
    const char *missing = missing_entry(backend);
    if (missing)
        return xg_fail(error, invalid, "backend \"%s\" lacks %s", backend->name, missing);
    return xg_add_backend(backend, error);
}

static xg_status load(const char *path, xg_error *error)
{
    void *library = xg_library_open(path);
    if (!library)
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "plugin \"%s\" does not load: %s", path,
                       xg_library_error());
    const xg_backend *(*entry_point)(void) =
        (const xg_backend *(*)(void))xg_library_symbol(library, "xg_plugin_backend");
    xg_error reason = {"it has no entry point, xg_plugin_backend"};
    xg_status status = entry_point ? check_and_add(entry_point(), &reason) : XG_ERROR_INVALID_ARGUMENT;
    if (status == XG_OK)
        return XG_OK;
    xg_library_close(library);
    return xg_fail(error, status, "plugin \"%s\": %s", path, reason.message);
}

xg_status xg_load_listed_plugins(xg_error *error)
{
    const char *list = xg_trusted_variable("CROSSGRAD_PLUGINS");
    xg_status status = XG_OK;
    while (list && status == XG_OK && *(list += strspn(list, ":"))) {
        size_t length = strcspn(list, ":");
        char *path = strndup(list, length);
        status = path ? load(path, error) : xg_no_host_memory(error);
        free(path);
        list += length;
    }
    if (status != XG_OK)
        xg_append(error, " (from CROSSGRAD_PLUGINS)");
    return status;
}

xg_status xg_backend_register(const xg_backend *backend)
{
    xg_error error;
    return xg_publish(__func__, check_and_add(backend, &error), &error);
}

xg_status xg_backend_load(const char *path)
{
    if (!path || !*path)
        return xg_refuse(__func__, "path is %s", path ? "empty" : "NULL");
    xg_error error;
    return xg_publish(__func__, load(path, &error), &error);
}
