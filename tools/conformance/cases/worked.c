/* Runs the worked cases of every oracle, and checks each result against both the oracle and the written
 * value. Each case then runs again in the other ways that its op allows, against the oracle alone. */
#include "tools/conformance/literal.h"
#include "tools/conformance/oracle.h"
#include "tools/conformance/plan.h"

/* Returns the case's call, with junk in its outputs. The operands in the set `wide` are float32. */
static struct test_case call_of(struct trial *trial, const struct planned_case *planned, uint64_t wide)
{
    const struct worked_case *worked = planned->data;
    struct test_case test = {xg_signature_of(planned->group), planned->dtype,
                             .attributes = worked->attributes, .wide = wide};
    for (int i = 0; i < XG_MAX_OPERANDS; i++) {
        struct operand *operand = &test.operands[i];
        if (!worked->operands[i])
            continue;
        *operand = literal_operand(trial, worked->operands[i], operand_dtype(&test, i), NULL);
        if (is_output(test.signature, i))
            operand->array = junk_array(trial, operand->array.dtype, &operand->array.shape);
    }
    return test;
}

static void check_written_results(struct trial *trial, const struct worked_case *worked,
                                  const struct test_case *test)
{
    struct array results[XG_MAX_OPERANDS];
    struct expected expected[XG_MAX_OPERANDS];
    case_check(trial, test, results, expected);
    for (int i = 0; i < XG_MAX_OPERANDS; i++) {
        if (!results[i].dtype)
            continue;
        struct expected written = expected_from(trial, &results[i], EXACT);
        literal_operand(trial, worked->operands[i], results[i].dtype, &written.values);
        if (worked->rounded && expected[i].scales)
            written.scales = expected[i].scales;
        if (written.values)
            expected_check(trial, operand_name(test, i), &results[i], &written, 1);
    }
}

static void check_again(struct trial *trial, const struct test_case *test)
{
    struct array results[XG_MAX_OPERANDS];
    struct expected expected[XG_MAX_OPERANDS];
    trial->notes[0] = '\0';
    case_check(trial, test, results, expected);
}

/* Returns the set of the call's operands that are present and have `trait`. */
static uint64_t operands_with(const struct test_case *test, int trait)
{
    uint64_t operands = 0;
    for (int i = 0; i < XG_MAX_OPERANDS; i++)
        if (test->operands[i].array.dtype && test->signature->parameters[i].traits & trait)
            operands |= BIT(i);
    return operands;
}

static void check_accumulation(struct trial *trial, struct test_case test)
{
    uint64_t gradients = operands_with(&test, XG_GRADIENT);
    for (int i = 0; i < XG_MAX_OPERANDS; i++) {
        struct operand *operand = &test.operands[i];
        if (!(gradients & BIT(i)))
            continue;
        operand->accumulate = true;
        operand->array = array_create(trial, operand->array.dtype, &operand->array.shape);
        for (int64_t part = 0; part < operand->array.parts; part++)
            array_set(&operand->array, part, (extended)((part + 1) % 3 * 2));
    }
    if (gradients)
        check_again(trial, &test);
}

static void check_in_place(struct trial *trial, const struct test_case *test)
{
    uint64_t candidates = operands_with(test, XG_IN_PLACE);
    int inputs = xg_first_output(test->signature);
    for (int output = inputs; output < XG_MAX_OPERANDS; output++) {
        const struct array *array = &test->operands[output].array;
        for (int input = 0; input < inputs && candidates & BIT(output); input++) {
            if (!(candidates & BIT(input)) ||
                !can_overwrite(&test->operands[input], array->dtype, &array->shape))
                continue;
            struct test_case shared = *test;
            shared.operands[output] = shared.operands[input];
            shared.operands[output].in_place_of = &shared.operands[input];
            check_again(trial, &shared);
        }
    }
}

static void run_worked(struct trial *trial, const struct planned_case *planned)
{
    trial_need(trial, planned->group, planned->dtype);
    struct test_case test = call_of(trial, planned, 0);
    case_need_dtypes(trial, &test);
    check_written_results(trial, planned->data, &test);
    check_accumulation(trial, test);
    check_in_place(trial, &test);
    uint64_t wide = operands_with(&test, XG_WIDE | XG_WIDE_ALONE);
    if (wide && xg_is_narrow_float(test.dtype)) {
        test = call_of(trial, planned, wide);
        check_again(trial, &test);
    }
}

void plan_worked_cases(struct plan *plan)
{
    for (xg_op op = 1; op < XG_OP_END; op++) {
        for (const struct worked_case *worked = oracle_of(op)->worked; worked->name; worked++) {
            struct planned_case planned = {.group = op, .run = run_worked, .data = worked};
            for (planned.dtype = 1; planned.dtype < XG_DTYPE_END; planned.dtype++)
                if (xg_dtype_in(planned.dtype, worked->dtypes))
                    plan_add(plan, worked->slow ? STANDARD : QUICK, planned, "%s", worked->name);
        }
    }
}
