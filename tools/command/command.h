/* What the subcommands of `crossgrad` share: their options, and how they end. docs/command.md is the
 * contract for both. */
#ifndef TOOLS_COMMAND_H
#define TOOLS_COMMAND_H

#include <crossgrad/crossgrad.h>

enum exit_status { EXIT_OK, EXIT_FAILED, EXIT_USAGE, EXIT_UNAVAILABLE, EXIT_NOTHING_RAN };

enum { MAX_OPTIONS = 24 };

struct command_option {
    const char *name, *argument; /* argument is NULL for a switch */
    const char *help;
};

/* What was given for each of a subcommand's options, by position: NULL if nothing, "" for a switch. */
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

/* Prints to stderr, and gives the status back. */
XG_PRINTF(2, 3)
enum exit_status complain(enum exit_status status, const char *format, ...);

/* How to end after the library refused to open a device. */
enum exit_status exit_status_of(xg_status status);

/* Each of these ends the program with EXIT_USAGE if the option's value is not of its kind, and gives the
 * last parameter if there is none. */
_Noreturn void refuse_option(const struct arguments *arguments, int option, const char *wanted);
void refuse_together(const struct arguments *arguments, int option, int other);
int64_t integer_option(const struct arguments *arguments, int option, int64_t least, int64_t most,
                       int64_t otherwise);
double number_option(const struct arguments *arguments, int option, double otherwise);

/* A comma list of names, as the set of the numbers below 64 that `name` gives them for. */
uint64_t set_option(const struct arguments *arguments, int option, const char *(*name)(int),
                    uint64_t otherwise);

/* A comma list of up to XG_MAX_RANK integers that are not negative. Gives how many. */
int list_option(const struct arguments *arguments, int option, int64_t *numbers);

#endif
