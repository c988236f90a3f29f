/* A plan is the list of cases to run. A case depends only on its name and the seed, so it can be replayed
 * alone. */
#ifndef CONFORMANCE_PLAN_H
#define CONFORMANCE_PLAN_H

#include "tools/conformance/suite.h"

struct planned_case {
    int group;
    xg_dtype dtype;
    void (*run)(struct trial *trial, const struct planned_case *planned);
    int64_t number;   /* for `run`: its place in a series, or a length or rank */
    const void *data; /* for `run` */

    /* plan_add sets these. The variant is `number` plus an offset that depends only on the seed, the group
     * and the dtype. */
    char name[sizeof((struct failure *)0)->name];
    uint64_t variant;
};

struct plan {
    const struct suite_options *options;
    bool on_cpu, has_table, out_of_memory;
    struct planned_case *cases;
    int count, capacity;
};

/* Adds `planned` if the options select it and ask for at least `min_effort`. Its name is "group/dtype/"
 * followed by the formatted text. */
XG_PRINTF(4, 5)
void plan_add(struct plan *plan, enum effort min_effort, struct planned_case planned, const char *format,
              ...);

/* Adds cases named `label`-0, `label`-1 and so on, with those numbers. A run with effort e gets the first
 * counts[e] of them. */
void plan_add_series(struct plan *plan, struct planned_case planned, const char *label,
                     const int counts[THOROUGH + 1]);

/* Each file in cases/ adds its own with one of these. */
void plan_primitives(struct plan *plan);
void plan_worked_cases(struct plan *plan);
void plan_generated_cases(struct plan *plan);
void plan_properties(struct plan *plan);
void plan_derivatives(struct plan *plan);
void plan_refusals(struct plan *plan);
void plan_runtime_checks(struct plan *plan);

#endif
