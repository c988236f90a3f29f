/* What the subcommands of `crossgrad` share: parsing their options, and their exit statuses.
 * docs/command.md specifies both. */
#ifndef TOOLS_COMMAND_H
#define TOOLS_COMMAND_H

#include <crossgrad/crossgrad.h>

enum exit_status { EXIT_OK, EXIT_FAILED, EXIT_USAGE, EXIT_UNAVAILABLE, EXIT_NOTHING_RAN };

enum { MAX_OPTIONS = 32 };

struct command_option {
    const char *name;
    const char *argument; /* what the help calls the option's value, or NULL for a switch */
    const char *help;
};

/* values[i] is what the user gave for option i of the command. It is "" for a switch, and NULL if the
 * option is absent. */
struct arguments {
    const char *program;
    const struct command *command;
    const char *values[MAX_OPTIONS];
};

struct command {
    const char *name, *summary;
    struct command_option options[MAX_OPTIONS];
    enum exit_status (*run)(const struct arguments *arguments);
};

extern const struct command devices_command, conformance_command, bench_command;

/* Prints a message to stderr, and returns `status`. */
XG_PRINTF(2, 3)
enum exit_status complain(enum exit_status status, const char *format, ...);

/* Returns the exit status for a device that failed to open with `status`. */
enum exit_status exit_status_of(xg_status status);

/* The functions below take an `option` by its index. If the user got it wrong, they print why and exit with
 * EXIT_USAGE. Those with an `otherwise` return that when the option is absent. */

/* Says that the option takes `wanted`, and not the value that it has. */
_Noreturn void refuse_option(const struct arguments *arguments, int option, const char *wanted);

/* Refuses a command line that has both `option` and `other`. */
void refuse_together(const struct arguments *arguments, int option, int other);

int64_t integer_option(const struct arguments *arguments, int option, int64_t min, int64_t max,
                       int64_t otherwise);
double number_option(const struct arguments *arguments, int option, double otherwise);

/* Parses a comma-separated list of names into a set, which has bit i for name(i). `name` must accept every
 * i below 64, and return NULL for those that have no name. */
uint64_t set_option(const struct arguments *arguments, int option, const char *(*name)(int),
                    uint64_t otherwise);

/* Parses a comma-separated list of up to XG_MAX_RANK nonnegative integers into `numbers`, and returns their
 * count. The option must be present. */
int list_option(const struct arguments *arguments, int option, int64_t *numbers);

#endif
