/* The conformance suite: runs cases on one device through the public API, and reports on them. */
#ifndef CONFORMANCE_SUITE_H
#define CONFORMANCE_SUITE_H

#include "tools/conformance/number.h"
#include "tools/conformance/trial.h"

/* Each includes every case of the one before. */
enum effort { QUICK, STANDARD, THOROUGH };

/* A group of cases is an op, by its number, or one of these. */
enum { GROUP_TAPE = 62, GROUP_RUNTIME, GROUP_LIMIT };

/* NULL for a number that is no group. */
const char *group_name(int group);

struct suite_options {
    xg_context_options context;
    uint64_t seed;
    enum effort effort;
    uint64_t groups, dtypes; /* sets; the runtime's cases have dtype 0 */
    const char *only;        /* the name of one case, of any effort, or NULL */

    /* Called before each case, unless NULL. */
    void (*announce)(void *user, const xg_device *device, const char *name, int done, int total);
    void *user;
};

struct failure {
    struct failure *next;
    char name[96];
    char message[sizeof((struct trial *)0)->message];
    char notes[sizeof((struct trial *)0)->notes];
};

/* The cases of one group in one dtype. Only the first few failures are kept. */
struct cell {
    int counts[VERDICTS];
    double worst, seconds;
    char skip_reason[64];
    struct failure *failures;
};

struct suite_report {
    const xg_device *device;
    char variant[64];
    struct cell total, cells[GROUP_LIMIT][LAST_DTYPE + 1];
};

static inline int cell_cases(const struct cell *cell)
{
    return cell->counts[PASSED] + cell->counts[FAILED] + cell->counts[SKIPPED];
}

/* A cell passes if none of its cases failed and some ran. */
static inline enum verdict cell_verdict(const struct cell *cell)
{
    return cell->counts[FAILED] ? FAILED : cell->counts[PASSED] ? PASSED : SKIPPED;
}

/* Fails only if the run could not start: then *report is NULL, and *reason says why. */
xg_status suite_run(const struct suite_options *options, struct suite_report **report, const char **reason);
void suite_report_free(struct suite_report *report);

/* Seconds since some fixed moment. */
double suite_clock(void);

#endif
