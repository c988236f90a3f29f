#include "tools/command/command.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum exit_status complain(enum exit_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("crossgrad: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return status;
}

enum exit_status exit_status_of(xg_status status)
{
    return status == XG_ERROR_INVALID_ARGUMENT ? EXIT_USAGE : EXIT_UNAVAILABLE;
}

void refuse_option(const struct arguments *arguments, int option, const char *wanted)
{
    exit(complain(EXIT_USAGE, "--%s takes %s, not \"%s\"", arguments->command->options[option].name, wanted,
                  arguments->values[option]));
}

void refuse_together(const struct arguments *arguments, int option, int other)
{
    const struct command_option *options = arguments->command->options;
    if (arguments->values[option] && arguments->values[other])
        exit(complain(EXIT_USAGE, "--%s and --%s exclude each other", options[option].name,
                      options[other].name));
}

int64_t integer_option(const struct arguments *arguments, int option, int64_t min, int64_t max,
                       int64_t otherwise)
{
    const char *text = arguments->values[option];
    if (!text)
        return otherwise;
    char *end, wanted[80];
    errno = 0;
    int64_t value = strtoll(text, &end, 10);
    if (errno == 0 && end != text && !*end && value >= min && value <= max)
        return value;
    snprintf(wanted, sizeof wanted, "an integer from %" PRId64 " to %" PRId64, min, max);
    refuse_option(arguments, option, wanted);
}

double number_option(const struct arguments *arguments, int option, double otherwise)
{
    const char *text = arguments->values[option];
    if (!text)
        return otherwise;
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || isnan(value))
        refuse_option(arguments, option, "a number");
    return value;
}

/* Refuses the option with a list of all the names that it takes. */
static _Noreturn void refuse_name(const struct arguments *arguments, int option, const char *(*name)(int))
{
    char wanted[1024] = "any of";
    const char *separator = "";
    for (int i = 0; i < 64; i++) {
        size_t used = strlen(wanted);
        if (name(i)) {
            snprintf(wanted + used, sizeof wanted - used, "%s %s", separator, name(i));
            separator = ",";
        }
    }
    refuse_option(arguments, option, wanted);
}

uint64_t set_option(const struct arguments *arguments, int option, const char *(*name)(int),
                    uint64_t otherwise)
{
    const char *text = arguments->values[option];
    if (!text)
        return otherwise;
    uint64_t set = 0;
    do {
        size_t length = strcspn(text, ",");
        int i = 0;
        while (!name(i) || strlen(name(i)) != length || strncmp(name(i), text, length) != 0)
            if (++i == 64)
                refuse_name(arguments, option, name);
        set |= UINT64_C(1) << i;
        text += length;
    } while (*text++);
    return set;
}

int list_option(const struct arguments *arguments, int option, int64_t *numbers)
{
    const char *text = arguments->values[option];
    for (int count = 0; count < XG_MAX_RANK && *text >= '0' && *text <= '9';) {
        char *end;
        numbers[count++] = strtoll(text, &end, 10);
        if (!*end)
            return count;
        if (*end != ',')
            break;
        text = end + 1;
    }
    refuse_option(arguments, option, "up to 12 integers with commas between them");
}
