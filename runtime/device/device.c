/* The public functions that list backends and describe devices. */
#include "runtime/core/error.h"
#include "runtime/device/registry.h"

xg_status xg_backend_count(int *count)
{
    if (!count)
        return xg_refuse(__func__, "count is NULL");
    xg_error error;
    xg_status status = xg_load_listed_plugins(&error);
    *count = 0;
    for (const xg_registration *each = xg_first_backend(); each; each = each->next)
        ++*count;
    return xg_publish(__func__, status, &error);
}

const char *xg_backend_name(int index)
{
    for (const xg_registration *each = xg_first_backend(); each && index >= 0; each = each->next)
        if (index-- == 0)
            return each->backend.name;
    return NULL;
}

static xg_status find_device(const char *backend, int index, const xg_device **device, xg_error *error)
{
    xg_status status = xg_load_listed_plugins(error);
    if (status != XG_OK)
        return status;
    xg_registration *registration = xg_find_backend(backend, error);
    return registration ? xg_find_device(registration, index, device, error) : XG_ERROR_INVALID_ARGUMENT;
}

xg_status xg_device_count(const char *backend, int *count)
{
    if (!backend || !count)
        return xg_refuse(__func__, "%s is NULL", backend ? "count" : "backend");
    xg_error error;
    const xg_device *first = NULL;
    xg_status status = find_device(backend, 0, &first, &error);
    *count = first ? first->owner->device_count : 0;
    return xg_publish(__func__, status, &error);
}

xg_status xg_device_get(const char *backend, int index, const xg_device **device)
{
    if (!backend || !device)
        return xg_refuse(__func__, "%s is NULL", backend ? "device" : "backend");
    xg_error error;
    *device = NULL;
    return xg_publish(__func__, find_device(backend, index, device, &error), &error);
}

static const xg_device *or_host(const xg_device *device)
{
    return device ? device : xg_host_device();
}

const char *xg_device_id(const xg_device *device)
{
    return or_host(device)->id;
}

const char *xg_device_backend(const xg_device *device)
{
    return or_host(device)->owner->backend.name;
}

int xg_device_index(const xg_device *device)
{
    return or_host(device)->index;
}

const char *xg_device_name(const xg_device *device)
{
    return or_host(device)->info.name;
}

const char *xg_device_driver(const xg_device *device)
{
    return or_host(device)->info.driver;
}

xg_device_type xg_device_kind(const xg_device *device)
{
    return or_host(device)->info.kind;
}

uint64_t xg_device_memory(const xg_device *device)
{
    return or_host(device)->info.memory;
}
