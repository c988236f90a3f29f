/* xg_context_create reads a list of choices, such as "cuda:1,opencl,cpu", and opens the first that
 * works. */
#include "runtime/context/context.h"
#include "runtime/context/settings.h"
#include "runtime/core/error.h"

#include <string.h>

enum { ANY_DEVICE = -1, ANY_BUT_A_CPU = -2, MAX_CHOICES = XG_SETTING_SIZE / 2 };

typedef struct choice {
    xg_registration *backend; /* NULL for auto */
    int index;
} choice;

typedef struct search {
    const xg_context_options *options;
    xg_context *context;
    xg_status status; /* the outcome of the latest attempt */
    xg_error reasons; /* why each attempt failed */
} search;

static xg_status parse_choice(char *text, choice *parsed, xg_error *error)
{
    *parsed = (choice){NULL, ANY_DEVICE};
    if (strcmp(text, "auto") == 0)
        return XG_OK;
    const char *name = strsep(&text, ":");
    parsed->backend = xg_find_backend(name, error);
    if (!parsed->backend) {
        xg_append(error, ", each with an optional :N, or auto");
        return XG_ERROR_INVALID_ARGUMENT;
    }
    if (text && (parsed->index = xg_parse_count(text)) < 0)
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "\"%s\" is not a device number, as in %s:0", text,
                       name);
    return XG_OK;
}

/* The whole list is parsed first, so that a mistake late in it doesn't hide behind a device that works. */
static xg_status parse_choices(const xg_settings *settings, choice choices[MAX_CHOICES], int *count,
                               xg_error *error)
{
    char buffer[XG_SETTING_SIZE], *rest = buffer;
    snprintf(buffer, sizeof buffer, "%s", settings->options.device);
    for (*count = 0; rest && *count < MAX_CHOICES; ++*count) {
        xg_error reason;
        choice *parsed = &choices[*count];
        xg_status status = parse_choice(xg_trim(strsep(&rest, ",")), parsed, &reason);
        if (status == XG_OK && settings->options.native_queue &&
            !(parsed->backend && parsed->backend->backend.set_native_queue))
            status = xg_fail(&reason, XG_ERROR_INVALID_ARGUMENT,
                             "with options.native_queue it must name the backend that the queue is for");
        if (status != XG_OK)
            return xg_fail(error, status, "%s is \"%s\": %s", settings->device_origin,
                           settings->options.device, reason.message);
    }
    return XG_OK;
}

/* A caller's mistake ends the search too, since no other device would mend it. */
static bool is_over(const search *s)
{
    return s->context || s->status == XG_ERROR_INVALID_ARGUMENT;
}

static void note_failure(search *s, const char *name, const xg_error *reason)
{
    if (s->status == XG_ERROR_INVALID_ARGUMENT)
        s->reasons = *reason;
    else
        xg_append(&s->reasons, "%s%s can't start: %s", *s->reasons.message ? "; " : "", name,
                  reason->message);
}

static void try_backend(search *s, xg_registration *backend, int index)
{
    if (is_over(s))
        return;
    xg_error reason;
    const xg_device *device;
    s->status = xg_find_device(backend, index < 0 ? 0 : index, &device, &reason);
    if (s->status != XG_OK) {
        note_failure(s, backend->backend.name, &reason);
        return;
    }
    const xg_device *end = index < 0 ? device + backend->device_count : device + 1;
    for (; device < end && !is_over(s); device++) {
        if (index == ANY_BUT_A_CPU && device->info.kind == XG_DEVICE_CPU)
            continue;
        s->status = xg_context_open(device, s->options, &s->context, &reason);
        if (s->status != XG_OK)
            note_failure(s, device->id, &reason);
    }
}

/* "auto" prefers plugins, then the built-in backends' GPUs and accelerators, then the host. */
static void try_automatically(search *s)
{
    xg_registration *host = xg_first_backend();
    for (xg_registration *each = host->next; each; each = each->next)
        if (each->plugin)
            try_backend(s, each, ANY_DEVICE);
    for (xg_registration *each = host->next; each && !each->plugin; each = each->next)
        try_backend(s, each, ANY_BUT_A_CPU);
    /* Only the host's failure is reported, since nobody asked for the other backends. */
    if (!is_over(s))
        *s->reasons.message = '\0';
    try_backend(s, host, ANY_DEVICE);
}

xg_status xg_context_create(const xg_context_options *options, xg_context **context)
{
    if (!context)
        return xg_refuse(__func__, "context is NULL");
    xg_settings settings;
    search s = {.options = &settings.options};
    choice choices[MAX_CHOICES];
    int count = 0;
    s.status = xg_read_settings(options, &settings, &s.reasons);
    if (s.status == XG_OK)
        s.status = xg_load_listed_plugins(&s.reasons);
    if (s.status == XG_OK)
        s.status = parse_choices(&settings, choices, &count, &s.reasons);
    for (int i = 0; i < count; i++) {
        if (choices[i].backend)
            try_backend(&s, choices[i].backend, choices[i].index);
        else
            try_automatically(&s);
    }
    *context = s.context;
    return xg_publish(__func__, s.status, &s.reasons);
}
