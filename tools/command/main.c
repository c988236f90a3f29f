/* The entry point of `crossgrad`, which finds the subcommand, collects its options and runs it. */
#include "tools/command/command.h"

#include <stdio.h>
#include <string.h>

static const struct command *const commands[] = {&devices_command, &conformance_command, &bench_command,
                                                 NULL};

static void print_overview(FILE *file)
{
    fputs("Usage: crossgrad COMMAND [OPTION]...\n       crossgrad --help | --version\n\n", file);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(file, "  %-13s%s\n", (*command)->name, (*command)->summary);
    fputs("\n`crossgrad COMMAND --help` lists a command's options.\n\n"
          "Exit status: 0 success, 1 something failed, 2 a bad option or variable,\n"
          "3 the device is unavailable, 4 nothing ran.\n",
          file);
}

static void print_help(const struct command *command)
{
    printf("Usage: crossgrad %s [OPTION]...\n%s\n\n", command->name, command->summary);
    for (const struct command_option *option = command->options; option->name; option++)
        printf("  --%s %-*s%s\n", option->name, 17 - (int)strlen(option->name),
               option->argument ? option->argument : "", option->help);
}

/* Returns the index of the option that `word` names, or -1. Abbreviations are not accepted, so that a new
 * option can't change the meaning of an old command line. */
static int find_option(const struct command *command, const char *word)
{
    size_t length = strcspn(word, "=");
    for (int i = 0; command->options[i].name && strncmp(word, "--", 2) == 0; i++) {
        const char *name = command->options[i].name;
        if (strlen(name) + 2 == length && strncmp(word + 2, name, length - 2) == 0)
            return i;
    }
    return -1;
}

static enum exit_status run_command(const char *program, const struct command *command, char **words)
{
    struct arguments arguments = {.program = program, .command = command};
    for (; *words; words++) {
        if (strcmp(*words, "--help") == 0) {
            print_help(command);
            return EXIT_OK;
        }
        int index = find_option(command, *words);
        if (index < 0)
            return complain(EXIT_USAGE, "%s has no option \"%s\"; see crossgrad %s --help", command->name,
                            *words, command->name);
        const struct command_option *option = &command->options[index];
        const char *equals = strchr(*words, '=');
        if (arguments.values[index])
            return complain(EXIT_USAGE, "--%s is given twice", option->name);
        if (!option->argument && equals)
            return complain(EXIT_USAGE, "--%s takes no value", option->name);
        const char *value = !option->argument ? "" : equals ? equals + 1 : *++words;

        /* A next word that looks like an option means that the value was forgotten. */
        if (option->argument && (!value || !*value || (!equals && strncmp(value, "--", 2) == 0)))
            return complain(EXIT_USAGE, "--%s needs a value: %s", option->name, option->argument);
        arguments.values[index] = value;
    }
    return command->run(&arguments);
}

static enum exit_status run(int count, char **words)
{
    if (count < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    for (const struct command *const *command = commands; *command; command++)
        if (strcmp(words[1], (*command)->name) == 0)
            return run_command(words[0], *command, words + 2);
    bool help = strcmp(words[1], "--help") == 0;
    if (!help && strcmp(words[1], "--version") != 0)
        return complain(EXIT_USAGE, "there is no command \"%s\"; see crossgrad --help", words[1]);
    if (count > 2)
        return complain(EXIT_USAGE, "nothing may follow %s", words[1]);
    if (help)
        print_overview(stdout);
    else
        printf("crossgrad %s\n", xg_version());
    return EXIT_OK;
}

int main(int count, char **words)
{
    enum exit_status status = run(count, words);
    if (fflush(stdout) != 0 || ferror(stdout))
        status = complain(EXIT_FAILED, "can't write the output");
    return (int)status;
}
