#include "runtime/context/settings.h"

#include "include/internal/platform.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 4096, MAX_OPTIONS_SIZE = 4096 };

/* Text is handled as ASCII throughout, since <ctype.h> would follow the app's locale. */
static const char SPACES[] = " \t\n\v\f\r";

char *xg_trim(char *text)
{
    text += strspn(text, SPACES);
    for (size_t length = strlen(text); length > 0 && strchr(SPACES, text[length - 1]);)
        text[--length] = '\0';
    return text;
}

int xg_parse_count(const char *text)
{
    int count = 0;
    do {
        if (*text < '0' || *text > '9' || count > (INT_MAX - 9) / 10)
            return -1;
        count = count * 10 + (*text - '0');
    } while (*++text);
    return count;
}

/* Returns `text` trimmed and in lower case, in `buffer`, and "" for NULL. A text that is too long is cut
 * and ends in dots, so that it is never valid. */
static char *normalise(const char *text, char buffer[XG_SETTING_SIZE])
{
    text = text ? text + strspn(text, SPACES) : "";
    size_t length = 0;
    for (; *text && length < XG_SETTING_SIZE - 1; text++)
        buffer[length++] = (char)(*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text);
    buffer[length] = '\0';
    if (text[strspn(text, SPACES)])
        memset(buffer + length - 3, '.', 3);
    return xg_trim(buffer);
}

xg_status xg_copy_options(void *options, size_t size, const void *given, const char *type, xg_error *error)
{
    memset(options, 0, size);
    if (!given)
        return XG_OK;
    size_t given_size = *(const size_t *)given;
    if (given_size == 0 || given_size % sizeof(size_t) || given_size > MAX_OPTIONS_SIZE)
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "options.struct_size is %zu; set it to sizeof(%s)",
                       given_size, type);
    for (size_t at = size; at < given_size; at++)
        if (((const char *)given)[at])
            return xg_fail(error, XG_ERROR_INVALID_ARGUMENT,
                           "options has a field at byte %zu, which crossgrad of this version lacks", at);
    memcpy(options, given, given_size < size ? given_size : size);
    return XG_OK;
}

static xg_status copy_options(const xg_context_options *given, xg_context_options *options, xg_error *error)
{
    if (xg_copy_options(options, sizeof *options, given, "xg_context_options", error) != XG_OK)
        return XG_ERROR_INVALID_ARGUMENT;
    options->struct_size = sizeof *options;
    if (!options->allocator.allocate != !options->allocator.release)
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT,
                       "options.allocator needs both allocate and release");
    return XG_OK;
}

static xg_status read_threads(xg_context_options *options, xg_error *error)
{
    if (options->threads < 0 || options->threads > MAX_THREADS)
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT,
                       "options.threads is %d; give 1 to %d, or 0 for the default", options->threads,
                       MAX_THREADS);
    if (options->threads)
        return XG_OK;
    char buffer[XG_SETTING_SIZE];
    const char *text = normalise(getenv("CROSSGRAD_THREADS"), buffer);
    options->threads = *text ? xg_parse_count(text) : xg_usable_processors();
    if (*text && (options->threads < 1 || options->threads > MAX_THREADS))
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT,
                       "CROSSGRAD_THREADS is \"%s\"; give a whole number from 1 to %d", text, MAX_THREADS);
    return XG_OK;
}

static xg_status read_kernels(xg_context_options *options, xg_error *error)
{
    if (options->kernels < 0 || options->kernels > XG_KERNELS_COMPOSITE)
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT,
                       "options.kernels is %d; the choices are XG_KERNELS_AUTO, XG_KERNELS_FUSED and "
                       "XG_KERNELS_COMPOSITE",
                       options->kernels);
    if (options->kernels)
        return XG_OK;
    char buffer[XG_SETTING_SIZE];
    const char *text = normalise(getenv("CROSSGRAD_KERNELS"), buffer);
    if (!*text || strcmp(text, "auto") == 0)
        options->kernels = XG_KERNELS_AUTO;
    else if (strcmp(text, "fused") == 0)
        options->kernels = XG_KERNELS_FUSED;
    else if (strcmp(text, "composite") == 0)
        options->kernels = XG_KERNELS_COMPOSITE;
    else
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT,
                       "CROSSGRAD_KERNELS is \"%s\"; the choices are auto, fused and composite", text);
    return XG_OK;
}

static xg_status read_trace(xg_context_options *options, xg_error *error)
{
    if (options->trace)
        return XG_OK;
    char buffer[XG_SETTING_SIZE];
    const char *text = normalise(getenv("CROSSGRAD_TRACE"), buffer);
    options->trace = strcmp(text, "1") == 0 ? 1 : -1;
    if (options->trace < 0 && *text && strcmp(text, "0") != 0)
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT,
                       "CROSSGRAD_TRACE is \"%s\"; the choices are 0 and 1", text);
    return XG_OK;
}

static void read_names(xg_settings *settings)
{
    xg_context_options *options = &settings->options;
    settings->device_origin = "options.device";
    if (!*normalise(options->device, settings->device)) {
        settings->device_origin = "CROSSGRAD_BACKEND";
        normalise(getenv(settings->device_origin), settings->device);
    }
    options->device = *settings->device ? settings->device : "auto";

    if (!*normalise(options->cpu_isa, settings->cpu_isa))
        normalise(getenv("CROSSGRAD_CPU_ISA"), settings->cpu_isa);
    options->cpu_isa = *settings->cpu_isa ? settings->cpu_isa : NULL;
}

xg_status xg_read_settings(const xg_context_options *given, xg_settings *settings, xg_error *error)
{
    xg_status status = copy_options(given, &settings->options, error);
    if (status == XG_OK)
        status = read_threads(&settings->options, error);
    if (status == XG_OK)
        status = read_kernels(&settings->options, error);
    if (status == XG_OK)
        status = read_trace(&settings->options, error);
    if (status == XG_OK)
        read_names(settings);
    return status;
}
