/* `crossgrad conformance` runs the suite on one device or on all, and reports the results. */
#include "tools/command/command.h"
#include "tools/command/devices.h"
#include "tools/command/report/report.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { DEVICE, ALL, OP, DTYPE, SEED, QUICK_RUN, THOROUGH_RUN, CASE, VERBOSE, JUNIT, JSON };

struct progress {
    const struct run *run;
    bool verbose, on_terminal;
    double last_shown;
};

/* This is formatted before each case, because a signal handler can't safely do more than write it. */
static char crash_note[sizeof(struct replay) + 64];

static void report_crash(int signal)
{
    ssize_t written = write(STDERR_FILENO, crash_note, strlen(crash_note));
    (void)written;
    raise(signal);
}

/* A handler that is already installed, such as a sanitizer's, is left in place because it reports more. */
static void watch_for_crashes(void)
{
    static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    for (int i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction before, action = {.sa_handler = report_crash, .sa_flags = SA_RESETHAND};
        if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(signals[i], &action, NULL);
    }
}

static void announce(void *user, const xg_device *device, const char *name, int done, int total)
{
    struct progress *progress = user;
    const char *id = xg_device_id(device);
    snprintf(crash_note, sizeof crash_note, "\ncrossgrad: crashed; replay: %s\n",
             replay_command(progress->run, id, name).text);
    if (progress->verbose) {
        fprintf(stderr, "%s %s\n", id, name);
    } else if (progress->on_terminal && suite_clock() > progress->last_shown + 0.1) {
        fprintf(stderr, "\r%s %d/%d %.48s\033[K", id, done, total, name);
        progress->last_shown = suite_clock();
    }
}

static enum exit_status run_device(const struct arguments *arguments, const struct run *run,
                                   struct suite_options options, struct device_run *device)
{
    struct progress progress = {run, arguments->values[VERBOSE], isatty(STDERR_FILENO), 0};
    options.context.device = device->id;
    options.announce = announce;
    options.user = &progress;
    const char *reason;
    xg_status status = suite_run(&options, &device->report, &reason);
    crash_note[0] = '\0';
    if (progress.last_shown > 0)
        fputs("\r\033[K", stderr);
    if (status != XG_OK) {
        snprintf(device->error, sizeof device->error, "%s", reason);
        return complain(exit_status_of(status), "%s", reason);
    }
    if (!arguments->values[JSON]) {
        if (device != run->devices)
            putchar('\n');
        report_text(run, device->report);
    }
    enum verdict verdict = cell_verdict(&device->report->total);
    return verdict == PASSED ? EXIT_OK : verdict == FAILED ? EXIT_FAILED : EXIT_NOTHING_RAN;
}

/* Returns the lowest nonzero status of any device, or EXIT_OK. EXIT_NOTHING_RAN counts only if no device
 * ran anything. */
static enum exit_status run_devices(const struct arguments *arguments, const struct run *run,
                                    const struct suite_options *options)
{
    enum exit_status result = EXIT_NOTHING_RAN;
    bool any_passed = false;
    for (int i = 0; i < run->device_count; i++) {
        run->devices[i].id =
            arguments->values[ALL] ? xg_device_id(nth_device(i)) : arguments->values[DEVICE];
        enum exit_status status = run_device(arguments, run, *options, &run->devices[i]);
        any_passed |= status == EXIT_OK;
        if (status != EXIT_OK && status < result)
            result = status;
    }
    if (result != EXIT_NOTHING_RAN)
        return result;
    return any_passed ? EXIT_OK : complain(EXIT_NOTHING_RAN, "nothing was tested");
}

/* Returns the table of the backend called `name`, if the library has loaded it from CROSSGRAD_PLUGINS. */
static const xg_backend *find_plugin(const char *name)
{
    const char *variable = getenv("CROSSGRAD_PLUGINS");
    char *paths = variable ? strdup(variable) : NULL, *rest = paths;
    const xg_backend *found = NULL;
    for (const char *path; !found && (path = strsep(&rest, ":"));) {
        void *plugin = *path ? dlopen(path, RTLD_NOW | RTLD_NOLOAD) : NULL;
        if (!plugin)
            continue;
        union {
            void *symbol;
            const xg_backend *(*function)(void);
        } entry_point = {dlsym(plugin, "xg_plugin_backend")};
        const xg_backend *table = entry_point.symbol ? entry_point.function() : NULL;
        found = table && strcmp(table->name, name) == 0 ? table : NULL;
        dlclose(plugin);
    }
    free(paths);
    return found;
}

static struct suite_options read_options(const struct arguments *arguments)
{
    refuse_together(arguments, DEVICE, ALL);
    refuse_together(arguments, QUICK_RUN, THOROUGH_RUN);
    struct suite_options options = {
        .context = {.struct_size = sizeof options.context},
        .seed = (uint64_t)integer_option(arguments, SEED, 0, UINT32_MAX, 1),
        .effort = arguments->values[QUICK_RUN]      ? QUICK
                  : arguments->values[THOROUGH_RUN] ? THOROUGH
                                                    : STANDARD,
        .groups = set_option(arguments, OP, group_name, UINT64_MAX),
        .dtypes = set_option(arguments, DTYPE, xg_dtype_name, UINT64_MAX),
        .only = arguments->values[CASE],
        .find_backend = find_plugin,
    };
    /* The runtime's cases have no dtype, so --dtype leaves them out unless --op asks for them. */
    if (arguments->values[OP])
        options.dtypes |= BIT(0);
    return options;
}

static enum exit_status run_conformance(const struct arguments *arguments)
{
    struct suite_options options = read_options(arguments);
    struct run run = {.program = arguments->program, .seed = options.seed, .device_count = 1};
    int backends;
    xg_status status = arguments->values[ALL] ? xg_backend_count(&backends) : XG_OK;
    if (status != XG_OK)
        return complain(exit_status_of(status), "%s", xg_last_error());
    while (arguments->values[ALL] && nth_device(run.device_count))
        run.device_count++;

    const char *path = arguments->values[JUNIT];
    FILE *junit = path ? fopen(path, "w") : NULL;
    if (path && !junit)
        return complain(EXIT_USAGE, "can't write %s: %s", path, strerror(errno));

    enum exit_status result;
    if ((run.devices = calloc(run.device_count, sizeof *run.devices))) {
        watch_for_crashes();
        result = run_devices(arguments, &run, &options);
        if (arguments->values[JSON])
            report_json(&run);
        if (junit)
            report_junit(&run, junit);
        for (int i = 0; i < run.device_count; i++)
            suite_report_free(run.devices[i].report);
        free(run.devices);
    } else {
        result = complain(EXIT_FAILED, "out of memory");
    }
    if (junit && (ferror(junit) | fclose(junit)))
        result = complain(EXIT_FAILED, "can't write %s: %s", path, strerror(errno));
    return result;
}

const struct command conformance_command = {
    .name = "conformance",
    .summary = "Check that the library is right on a device.",
    .options =
        {
            [DEVICE] = {"device", "ID", "the device to check (default: the one the environment selects)"},
            [ALL] = {"all", NULL, "check every device"},
            [OP] = {"op", "LIST", "only these ops; `primitives`, `tape` and `runtime` count as ops"},
            [DTYPE] = {"dtype", "LIST", "only these dtypes"},
            [SEED] = {"seed", "N", "draw other random cases (default: 1)"},
            [QUICK_RUN] = {"quick", NULL, "a few small cases of everything, for simulators"},
            [THOROUGH_RUN] = {"thorough", NULL, "many more cases, and larger ones"},
            [CASE] = {"case", "NAME", "only this case, as a failure names it"},
            [VERBOSE] = {"verbose", NULL, "name each case on stderr before it runs"},
            [JUNIT] = {"junit", "FILE", "also write JUnit XML"},
            [JSON] = {"json", NULL, "print JSON"},
        },
    .run = run_conformance,
};
