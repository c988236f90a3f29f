/* `crossgrad devices` lists the devices, and says why a backend has none. */
#include "tools/command/devices.h"
#include "tools/command/command.h"
#include "tools/command/json.h"

#include <stdio.h>
#include <string.h>

enum { JSON };

const xg_device *nth_device(int index)
{
    for (int backend = 0; xg_backend_name(backend); backend++) {
        int count;
        const xg_device *device;
        if (xg_device_count(xg_backend_name(backend), &count) != XG_OK)
            continue;
        if (index < count)
            return xg_device_get(xg_backend_name(backend), index, &device) == XG_OK ? device : NULL;
        index -= count;
    }
    return NULL;
}

/* Returns why `backend` has no device, or NULL if it has one. */
static const char *why_unavailable(const char *backend)
{
    int count;
    if (xg_device_count(backend, &count) == XG_OK)
        return NULL;
    const char *message = xg_last_error(), *function = "xg_device_count: ";
    return strncmp(message, function, strlen(function)) == 0 ? message + strlen(function) : message;
}

static void print_text(const xg_device *selected)
{
    const xg_device *device;
    for (int i = 0; (device = nth_device(i)); i++) {
        printf("%c %-11s %s (%s", device == selected ? '*' : ' ', xg_device_id(device),
               xg_device_name(device), device_kind_name(device));
        if (xg_device_memory(device))
            printf(", %.1f GiB", (double)xg_device_memory(device) / (1 << 30));
        printf("%s%s)\n", *xg_device_driver(device) ? ", " : "", xg_device_driver(device));
    }
    for (int i = 0; xg_backend_name(i); i++) {
        const char *reason = why_unavailable(xg_backend_name(i));
        if (reason)
            printf("  %-11s unavailable: %s\n", xg_backend_name(i), reason);
    }
    if (selected)
        puts("* is the device that the environment selects");
}

static void print_json(const xg_device *selected)
{
    struct json json = json_begin();
    const xg_device *device;
    json_string(&json, "selected", selected ? xg_device_id(selected) : NULL);
    json_open(&json, "devices", '[');
    for (int i = 0; (device = nth_device(i)); i++) {
        json_open(&json, NULL, '{');
        json_device(&json, device);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_open(&json, "unavailable", '[');
    for (int i = 0; xg_backend_name(i); i++) {
        const char *reason = why_unavailable(xg_backend_name(i));
        if (!reason)
            continue;
        json_open(&json, NULL, '{');
        json_string(&json, "backend", xg_backend_name(i));
        json_string(&json, "reason", reason);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}

static enum exit_status run_devices(const struct arguments *arguments)
{
    int backends;
    xg_status status = xg_backend_count(&backends);
    if (status != XG_OK)
        return complain(exit_status_of(status), "%s", xg_last_error());

    /* The list is printed even if the selected device fails to open, because that is when the user needs it
     * most. */
    xg_context *context;
    enum exit_status result = EXIT_OK;
    if ((status = xg_context_create(NULL, &context)) != XG_OK)
        result = complain(exit_status_of(status), "%s", xg_last_error());
    const xg_device *selected = context ? xg_context_device(context) : NULL;
    xg_context_destroy(context);
    (arguments->values[JSON] ? print_json : print_text)(selected);
    return result;
}

const struct command devices_command = {
    .name = "devices",
    .summary = "List the devices, and say why any backend is missing.",
    .options = {[JSON] = {"json", NULL, "print JSON"}},
    .run = run_devices,
};
