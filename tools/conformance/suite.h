/* The conformance suite runs cases on one device through the public API, and counts their verdicts. */
#ifndef CONFORMANCE_SUITE_H
#define CONFORMANCE_SUITE_H

#include "include/internal/signatures.h"
#include "tools/conformance/number.h"
#include "tools/conformance/trial.h"

/* Each level of effort includes every case of the level before it. */
enum effort { QUICK, STANDARD, THOROUGH };

/* Cases are grouped by the op that they test. A group's number is that of its op, or one of these. */
enum { GROUP_TAPE = XG_OP_END, GROUP_RUNTIME, GROUP_PRIMITIVES, GROUP_END };
_Static_assert(GROUP_END <= 64, "a set of groups is a uint64_t");

/* Returns NULL if `group` is not the number of a group. */
const char *group_name(int group);

struct suite_options {
    xg_context_options context;
    uint64_t seed;
    enum effort effort;
    uint64_t groups, dtypes; /* the sets to run; the runtime's cases have dtype 0 */
    const char *only;        /* the name of the one case to run, whatever its effort, or NULL */
    bool stop_at_failure;

    /* Returns the table of the backend called `name`, or NULL if it is hidden, as those in the shared
     * library are. The cases that call kernels directly need the table. This member may itself be NULL. */
    const xg_backend *(*find_backend)(const char *name);

    /* Unless it is NULL, this is called before each case, when `done` of the `total` cases have run. */
    void (*announce)(void *user, const xg_device *device, const char *name, int done, int total);
    void *user;
};

struct failure {
    struct failure *next;
    char name[96];
    char message[sizeof((struct trial *)0)->message];
    char notes[sizeof((struct trial *)0)->notes];
};

/* A cell of the report sums up the cases of one group in one dtype. It keeps only the first few
 * failures. */
struct cell {
    int counts[VERDICTS];
    double worst; /* the largest ratio of an error to its bound */
    double seconds;
    char skip_reason[64];
    struct failure *failures;
};

struct suite_report {
    const xg_device *device;
    char variant[64];
    struct cell total, cells[GROUP_END][XG_DTYPE_END];
};

static inline int cell_cases(const struct cell *cell)
{
    return cell->counts[PASSED] + cell->counts[FAILED] + cell->counts[SKIPPED];
}

/* A cell passes if at least one of its cases ran and none failed. */
static inline enum verdict cell_verdict(const struct cell *cell)
{
    return cell->counts[FAILED] ? FAILED : cell->counts[PASSED] ? PASSED : SKIPPED;
}

/* Runs the cases that `options` select. Cases that fail are counted in *report and are not an error. If the
 * run can't start, *report is NULL and *reason says why. */
xg_status suite_run(const struct suite_options *options, struct suite_report **report, const char **reason);
void suite_report_free(struct suite_report *report);

/* Returns the time in seconds on a monotonic clock. */
double suite_clock(void);

#endif
