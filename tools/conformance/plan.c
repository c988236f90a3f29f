#include "tools/conformance/plan.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void plan_add(struct plan *plan, enum effort min_effort, struct planned_case planned, const char *format,
              ...)
{
    const struct suite_options *options = plan->options;
    if (!(options->groups & BIT(planned.group)) || !(options->dtypes & BIT(planned.dtype)))
        return;

    int used = snprintf(planned.name, sizeof planned.name, "%s/%s%s", group_name(planned.group),
                        planned.dtype ? xg_dtype_name(planned.dtype) : "", planned.dtype ? "/" : "");
    struct random cell = random_named(options->seed, planned.name);
    planned.variant = (random_bits(&cell) >> 1) + (uint64_t)planned.number;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(planned.name + used, sizeof planned.name - used, format, arguments);
    va_end(arguments);
    if (options->only ? strcmp(options->only, planned.name) != 0 : options->effort < min_effort)
        return;

    if (plan->count == plan->capacity) {
        int capacity = 2 * plan->capacity + 256;
        struct planned_case *cases = realloc(plan->cases, capacity * sizeof *cases);
        if (!cases) {
            plan->out_of_memory = true;
            return;
        }
        plan->cases = cases;
        plan->capacity = capacity;
    }
    plan->cases[plan->count++] = planned;
}

void plan_add_series(struct plan *plan, struct planned_case planned, const char *label,
                     const int counts[THOROUGH + 1])
{
    for (int i = 0; i < counts[THOROUGH]; i++) {
        planned.number = i;
        plan_add(plan,
                 i < counts[QUICK]      ? QUICK
                 : i < counts[STANDARD] ? STANDARD
                                        : THOROUGH,
                 planned, "%s-%d", label, i);
    }
}
