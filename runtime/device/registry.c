#include "runtime/device/registry.h"

#include "runtime/core/error.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_BUILTINS = 8 };

/* These are static, so that no failed allocation can lose a built-in backend or the host's device. */
static xg_registration builtins[MAX_BUILTINS];
static xg_device host_device;
static xg_once started = XG_ONCE_INIT;
static xg_lock appending = XG_LOCK_INIT;

static void fill_table(xg_kernel_table table, const xg_kernel_entry *entry)
{
    for (; entry && entry->op; entry++) {
        /* A plugin built against a later header may bring ops that this version lacks. */
        if (entry->op < XG_FIRST_OP || entry->op >= XG_OP_END)
            continue;
        for (xg_dtype dtype = 1; dtype < XG_DTYPE_END; dtype++)
            if (xg_dtype_in(dtype, entry->dtypes))
                table[entry->op - XG_FIRST_OP][dtype] = entry->kernel;
    }
}

static void fill_registration(xg_registration *registration, const xg_backend *backend)
{
    *registration = (xg_registration){.origin = backend, .listing = XG_LOCK_INIT};
    size_t size = backend->struct_size < sizeof *backend ? backend->struct_size : sizeof *backend;
    memcpy(&registration->backend, backend, size);
    fill_table(registration->kernels, registration->backend.kernels);
    fill_table(registration->wide_kernels, registration->backend.wide_kernels);
}

static xg_status describe(xg_registration *owner, int index, xg_device *device, xg_error *error)
{
    *device = (xg_device){.owner = owner, .index = index, .host = owner == builtins};
    snprintf(device->id, sizeof device->id, device->host ? "%s" : "%s:%d", owner->backend.name, index);
    xg_device_info *info = &device->info;
    info->struct_size = sizeof *info;
    xg_fail(error, XG_OK, "it has no device");
    xg_status status = owner->backend.describe_device(index, info, error);
    info->name[sizeof info->name - 1] = info->driver[sizeof info->driver - 1] = '\0';
    return status;
}

static void reset_in_child(void)
{
    appending = (xg_lock)XG_LOCK_INIT;
    for (xg_registration *each = builtins; each; each = each->next) {
        each->listing = (xg_lock)XG_LOCK_INIT;
        each->inherited = each->loaded;
    }
}

static void start(void)
{
    for (int i = 0; i < MAX_BUILTINS && xg_builtin_backends[i]; i++) {
        fill_registration(&builtins[i], xg_builtin_backends[i]);
        if (i > 0)
            builtins[i - 1].next = &builtins[i];
    }
    xg_error unused;
    describe(builtins, 0, &host_device, &unused);
    builtins->devices = &host_device;
    builtins->device_count = 1;
    xg_on_fork(NULL, NULL, reset_in_child);
}

xg_registration *xg_first_backend(void)
{
    xg_run_once(&started, start);
    return builtins;
}

const xg_device *xg_host_device(void)
{
    return xg_first_backend()->devices;
}

xg_registration *xg_find_backend(const char *name, xg_error *error)
{
    for (xg_registration *each = xg_first_backend(); each; each = each->next)
        if (strcmp(each->backend.name, name) == 0)
            return each;
    xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "no backend is called \"%s\"; the choices are", name);
    for (xg_registration *each = xg_first_backend(); each; each = each->next)
        xg_append(error, " %s%s", each->backend.name, each->next ? "," : "");
    return NULL;
}

static xg_status append(const xg_backend *backend, xg_error *error)
{
    xg_registration *last = builtins;
    for (xg_registration *each = builtins; each; last = each, each = each->next) {
        if (each->origin == backend)
            return XG_OK;
        if (strcmp(each->backend.name, backend->name) == 0)
            return xg_fail(error, XG_ERROR_INVALID_ARGUMENT,
                           "a backend called \"%s\" is already registered", backend->name);
    }
    xg_registration *registration = malloc(sizeof *registration);
    if (!registration)
        return xg_no_host_memory(error);
    fill_registration(registration, backend);
    registration->plugin = true;
    last->next = registration;
    return XG_OK;
}

xg_status xg_add_backend(const xg_backend *backend, xg_error *error)
{
    xg_run_once(&started, start);
    xg_lock_acquire(&appending);
    xg_status status = append(backend, error);
    xg_lock_release(&appending);
    return status;
}

static xg_status gather_devices(xg_registration *registration, xg_error *error)
{
    xg_device *devices = NULL;
    int count = 0;
    xg_status status;
    for (xg_device device; (status = describe(registration, count, &device, error)) == XG_OK;) {
        xg_device *grown = realloc(devices, ((size_t)count + 1) * sizeof *devices);
        if (!grown) {
            status = xg_no_host_memory(error);
            break;
        }
        devices = grown;
        devices[count++] = device;
    }
    if (status != XG_ERROR_UNAVAILABLE || count == 0) {
        free(devices);
        return status;
    }
    registration->devices = devices;
    registration->device_count = count;
    return XG_OK;
}

xg_status xg_list_devices(xg_registration *registration, xg_error *error)
{
    xg_status status = XG_OK;
    xg_lock_acquire(&registration->listing);
    if (registration->inherited) {
        status =
            xg_fail(error, XG_ERROR_UNAVAILABLE,
                    "its driver was started before a fork, and can't be used in the child; fork first, "
                    "or start the child with exec");
    } else if (!registration->devices) {
        registration->loaded = true;
        status = gather_devices(registration, error);
        registration->loaded = status == XG_OK;
    }
    xg_lock_release(&registration->listing);
    return status;
}

xg_status xg_find_device(xg_registration *registration, int index, const xg_device **device,
                         xg_error *error)
{
    xg_status status = xg_list_devices(registration, error);
    if (status != XG_OK)
        return status;
    if (index < 0 || index >= registration->device_count)
        return xg_fail(error, XG_ERROR_UNAVAILABLE, "there is no device %d; %s has %d, numbered from 0",
                       index, registration->backend.name, registration->device_count);
    *device = &registration->devices[index];
    return XG_OK;
}
