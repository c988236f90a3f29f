/* Runs the worked cases of every oracle, and checks each result against both the oracle and the written
 * value. */
#include "tools/conformance/literal.h"
#include "tools/conformance/oracle.h"
#include "tools/conformance/plan.h"

static void run_worked(struct trial *trial, const struct planned_case *planned)
{
    const struct worked_case *worked = planned->data;
    struct test_case test =
        literal_case(trial, planned->group, planned->dtype, worked->operands, worked->attributes);
    trial_need(trial, planned->group, planned->dtype);
    for (int i = 0; i < XG_MAX_OPERANDS; i++) {
        struct array *array = &test.operands[i].array;
        if (test.signature->parameters[i].traits & XG_CONVERTED)
            trial_need(trial, XG_OP_COPY, array->dtype);
        if (array->dtype && is_output(test.signature, i))
            *array = junk_array(trial, array->dtype, &array->shape);
    }

    struct array results[XG_MAX_OPERANDS];
    struct expected expected[XG_MAX_OPERANDS];
    case_check(trial, &test, results, expected);
    for (int i = 0; i < XG_MAX_OPERANDS; i++) {
        if (!results[i].dtype)
            continue;
        struct expected written = expected_from(trial, &results[i], EXACT);
        literal_operand(trial, worked->operands[i], results[i].dtype, &written.values);
        if (worked->rounded && expected[i].scales)
            written.scales = expected[i].scales;
        expected_check(trial, operand_name(&test, i), &results[i], &written, 1);
    }
}

void plan_worked_cases(struct plan *plan)
{
    for (xg_op op = 1; op < XG_OP_END; op++) {
        for (const struct worked_case *worked = oracle_of(op)->worked; worked->name; worked++) {
            struct planned_case planned = {.group = op, .run = run_worked, .data = worked};
            for (planned.dtype = 1; planned.dtype < XG_DTYPE_END; planned.dtype++) {
                /* A quick run takes a case in float32 alone, if the case has that dtype. */
                bool quick = planned.dtype == XG_FLOAT32 || !(worked->dtypes & F32);
                if (xg_dtype_in(planned.dtype, worked->dtypes))
                    plan_add(plan, quick && !worked->slow ? QUICK : STANDARD, planned, "%s", worked->name);
            }
        }
    }
}
