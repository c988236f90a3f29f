/* The list of cases to run. A case depends on nothing but its name and the seed, so it can be replayed. */
#ifndef CONFORMANCE_PLAN_H
#define CONFORMANCE_PLAN_H

#include "tools/conformance/suite.h"

struct test_case {
    int group;
    xg_dtype dtype;
    void (*run)(struct trial *trial, const struct test_case *test);
    int64_t number; /* these two are for run */
    const void *data;

    char name[sizeof((struct failure *)0)->name];
    uint64_t turn; /* the number, plus an amount that depends only on the seed and the cell */
};

struct plan {
    const struct suite_options *options;
    bool on_cpu, out_of_memory;
    struct test_case *cases;
    int count, capacity;
};

/* Adds the case if the options ask for it. Its name is "group/dtype/" and the formatted text. */
XG_PRINTF(4, 5)
void plan_add(struct plan *plan, enum effort least, struct test_case test, const char *format, ...);

/* Adds `label`-0, `label`-1, ..., with those numbers: as many for each effort as `counts` says. */
void plan_add_series(struct plan *plan, struct test_case test, const char *label,
                     const int counts[THOROUGH + 1]);

void plan_worked_cases(struct plan *plan);
void plan_drawn_cases(struct plan *plan);
void plan_properties(struct plan *plan);
void plan_derivatives(struct plan *plan);
void plan_refusals(struct plan *plan);
void plan_runtime_checks(struct plan *plan);

#endif
