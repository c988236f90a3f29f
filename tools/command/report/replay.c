#include "tools/command/report/report.h"

#include <inttypes.h>
#include <stdlib.h>

static void append(struct replay *replay, const char *text)
{
    size_t used = strlen(replay->text);
    snprintf(replay->text + used, sizeof replay->text - used, "%s", text);
}

/* Appends `prefix` as it is, then `word`, quoted if a shell needs that, and then a space. */
static void append_word(struct replay *replay, const char *prefix, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,";
    const char *quote = word[strspn(word, plain)] ? "'" : "";
    append(replay, prefix);
    append(replay, quote);
    for (; *word; word++)
        append(replay, *word == '\'' ? "'\\''" : (char[]){*word, '\0'});
    append(replay, quote);
    append(replay, " ");
}

struct replay replay_command(const struct run *run, const char *device, const char *name)
{
    static const char *const variables[] = {"CROSSGRAD_PLUGINS", "CROSSGRAD_CPU_ISA", "CROSSGRAD_KERNELS",
                                            "CROSSGRAD_THREADS"};
    struct replay replay = {""};
    for (int i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value && *value) {
            append(&replay, variables[i]);
            append_word(&replay, "=", value);
        }
    }
    char seed[24];
    snprintf(seed, sizeof seed, "%" PRIu64, run->seed);
    append_word(&replay, "", run->program);
    append_word(&replay, "conformance --device ", device);
    append_word(&replay, "--seed ", seed);
    append(&replay, "--case ");
    append(&replay, name);
    return replay;
}
