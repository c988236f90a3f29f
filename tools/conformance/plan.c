#include "tools/conformance/plan.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void plan_add(struct plan *plan, enum effort least, struct test_case test, const char *format, ...)
{
    const struct suite_options *options = plan->options;
    if (!(options->groups & ONLY(test.group)) || !(options->dtypes & ONLY(test.dtype)))
        return;

    int used = snprintf(test.name, sizeof test.name, "%s/%s%s", group_name(test.group),
                        test.dtype ? xg_dtype_name(test.dtype) : "", test.dtype ? "/" : "");
    struct random cell = random_named(options->seed, test.name);
    test.turn = (random_bits(&cell) >> 1) + (uint64_t)test.number;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(test.name + used, sizeof test.name - used, format, arguments);
    va_end(arguments);
    if (options->only ? strcmp(options->only, test.name) != 0 : options->effort < least)
        return;

    if (plan->count == plan->capacity) {
        int capacity = 2 * plan->capacity + 256;
        struct test_case *cases = realloc(plan->cases, capacity * sizeof *cases);
        if (!cases) {
            plan->out_of_memory = true;
            return;
        }
        plan->cases = cases;
        plan->capacity = capacity;
    }
    plan->cases[plan->count++] = test;
}

void plan_add_series(struct plan *plan, struct test_case test, const char *label,
                     const int counts[THOROUGH + 1])
{
    for (int i = 0; i < counts[THOROUGH]; i++) {
        test.number = i;
        plan_add(plan,
                 i < counts[QUICK]      ? QUICK
                 : i < counts[STANDARD] ? STANDARD
                                        : THOROUGH,
                 test, "%s-%d", label, i);
    }
}
