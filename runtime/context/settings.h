/* A context's options, merged with the environment's variables. */
#ifndef XG_RUNTIME_SETTINGS_H
#define XG_RUNTIME_SETTINGS_H

#include <crossgrad/backend.h>

enum { XG_SETTING_SIZE = 256 };

/* This must not be copied, since the options point at the strings beside them. */
typedef struct xg_settings {
    xg_context_options options; /* with every default filled in, except that cpu_isa may be NULL */
    const char *device_origin;  /* the option or variable that options.device came from */
    char device[XG_SETTING_SIZE], cpu_isa[XG_SETTING_SIZE];
} xg_settings;

xg_status xg_read_settings(const xg_context_options *given, xg_settings *settings, xg_error *error);

/* Copies the app's struct `given`, which starts with its size and may be NULL, to the `size` bytes at
 * `options`. Fields that it lacks become 0. `type` names the struct in a message. */
xg_status xg_copy_options(void *options, size_t size, const void *given, const char *type, xg_error *error);

/* Cuts spaces from both ends, in place. */
char *xg_trim(char *text);

/* Returns the value of a string of decimal digits, or -1 if it is anything else or too large for an int. */
int xg_parse_count(const char *text);

#endif
