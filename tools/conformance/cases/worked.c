/* Small cases with their answers written out, each a mistake that gradient kernels are prone to. They hold
 * the oracle to account as well as the device. */
#include "tools/conformance/literal.h"
#include "tools/conformance/plan.h"

#define F16 ONLY(XG_FLOAT16)
#define BF16 ONLY(XG_BFLOAT16)
#define F32 ONLY(XG_FLOAT32)
#define F64 ONLY(XG_FLOAT64)
#define FLOATS REAL_FLOATS
#define REALS (ONLY(XG_FLOAT64 + 1) - ONLY(XG_INT8))

/* Outputs are written as they must come out: exactly, or else within the contract's bound. */
struct worked {
    const char *name;
    xg_op op;
    uint32_t dtypes;
    const char *operands[MAX_OPERANDS];
    struct attributes attributes;
    bool rounded, slow;
};

/* clang-format off */
static const struct worked table[] = {
    {"a-double-rounds-once", XG_OP_COPY, F16, .operands = {"float64 0x1.0020000001p0", "0x1.004p0"}},
    {"a-double-rounds-once", XG_OP_COPY, BF16, .operands = {"float64 0x1.0100000001p0", "0x1.02p0"}},
    {"an-int64-rounds-once", XG_OP_COPY, F32, .operands = {"int64 0x1000001000000001", "0x1.000002p60"}},
    {"an-int64-rounds-once", XG_OP_COPY, BF16, .operands = {"int64 0x1010000000000001", "0x1.02p60"}},
    {"ties-go-to-even", XG_OP_COPY, F16,
     .operands = {"float32 [6] 2049 2051 65519 65520 0x1p-25 0x3p-25", "[6] 2048 2052 65504 inf 0 0x1p-23"}},
    {"integers-wrap", XG_OP_COPY, ONLY(XG_UINT8), .operands = {"int32 [3] -1 257 256", "[3] 255 1 0"}},
    {"floats-saturate", XG_OP_COPY, ONLY(XG_INT8),
     .operands = {"float32 [6] 1e9 -inf nan -1.9 1.9 127.5", "[6] 127 -128 0 -1 1 127"}},
    {"floats-saturate", XG_OP_COPY, ONLY(XG_INT64),
     .operands = {"float32 [3] 0x1p63 -0x1p64 nan", "[3] 0x7fffffffffffffff -0x1p63 0"}},
    {"bool-is-not-zero", XG_OP_COPY, ONLY(XG_BOOL), .operands = {"float32 [4] 0.25 -0 nan 256", "[4] 1 0 1 1"}},
    {"a-real-has-no-imaginary-part", XG_OP_COPY, ONLY(XG_COMPLEX64),
     .operands = {"int16 [2] 3 -4", "[2] 3 0 -4 0"}},

    {"the-value-keeps-every-bit", XG_OP_MASKED_FILL, ONLY(XG_INT64),
     .operands = {"[2] 5", "[2] 0 1", "0x7fffffffffffffff", "[2] 5 0x7fffffffffffffff"}},
    {"a-host-value-keeps-every-bit", XG_OP_MASKED_FILL, ONLY(XG_INT64),
     .operands = {"[2] 5", "[2] 0 1", "host 0x20000000000001", "[2] 5 0x20000000000001"}},
    {"a-host-value-converts", XG_OP_MASKED_FILL, F16,
     .operands = {"[2] 4 6", "[2] 0 1", "float32 host -1e9", "[2] 4 -inf"}},
    {"x-is-smaller-than-the-mask", XG_OP_MASKED_FILL, REALS,
     .operands = {"[2] 4 6", "[3, 2] 0 1 0 0 1 0", "7", "[3, 2] 4 7 4 6 7 6"}},

    {"x-is-smaller-than-the-mask", XG_OP_MASKED_FILL_GRAD, REALS,
     .operands = {"[3, 2] 0 1 0 0 1 0", "[3, 2] 1 2 4 8 16 32", "[2] 5 40", "18"}},
    {"a-broadcast-mask-counts-every-row", XG_OP_MASKED_FILL_GRAD, REALS,
     .operands = {"[3] 1 1 0", "[2, 3] 1 2 4 8 16 32", "[2, 3] 0 0 4 0 0 32", "27"}},
    {"nan-stays-out-of-x", XG_OP_MASKED_FILL_GRAD, FLOATS,
     .operands = {"[3] 1 0 1", "[3] inf 3 nan", "[3] 0 3 0", "nan"}},
    {"nan-stays-out-of-the-value", XG_OP_MASKED_FILL_GRAD, FLOATS,
     .operands = {"[3] 0 1 0", "[3] inf 3 nan", NULL, "3"}},
    {"nothing-sums-to-zero", XG_OP_MASKED_FILL_GRAD, ALL_DTYPES,
     .operands = {"[3, 0, 2]", "[3, 0, 2]", "[3, 1, 2] 0", "0"}},
    {"integer-sums-wrap", XG_OP_MASKED_FILL_GRAD, ONLY(XG_INT8), .operands = {"1", "[3] 100", NULL, "44"}},
    {"bool-sums-are-or", XG_OP_MASKED_FILL_GRAD, ONLY(XG_BOOL), .operands = {"1", "[256] 1", NULL, "1"}},
    {"short-sums-do-not-stall", XG_OP_MASKED_FILL_GRAD, F16 | BF16,
     .operands = {"[1] 1", "[8192] 1", "[8192] 0", "8192"}},
    {"long-sums-do-not-drift", XG_OP_MASKED_FILL_GRAD, F32,
     .operands = {"[1] 1", "[4194304] {0} 0.1", "[1] 0", "419430.40625"}, .rounded = true, .slow = true},

    {"order-ignores-strides", XG_OP_MASKED_SELECT, REALS,
     .operands = {"[2, 3] {1, 2} 1 2 3 4 5 6", "[2, 3] {1, 2} 0 1 1 1 1 0", "[4] 2 3 4 5"}},
    {"whole-rows", XG_OP_MASKED_SELECT, REALS,
     .operands = {"[3, 2] 1 2 3 4 5 6", "[3, 1] 1 0 1", "[2, 2] 1 2 5 6", "4"}},
    {"any-byte-is-true", XG_OP_MASKED_SELECT, REALS,
     .operands = {"[6] 1 2 3 4 5 6", "[6] 128 0 2 255 0 1", "[4] 1 3 4 6"}},
    {"spare-capacity-is-zeroed", XG_OP_MASKED_SELECT, REALS,
     .operands = {"[3] 1 2 3", "[3] 0 1 1", "[4] 2 3 0 0", "2"}},
    {"the-count-ignores-the-capacity", XG_OP_MASKED_SELECT, REALS,
     .operands = {"[4] 1 2 3 4", "[4] 1 0 1 1", "[2] 1 3", "3"}},

    {"order-ignores-strides", XG_OP_MASKED_SELECT_GRAD, REALS,
     .operands = {"[2, 3] {1, 2} 0 1 1 1 1 0", "[4] 1 2 3 4", "[2, 3] {1, 2} 0 1 2 3 4 0"}},
    {"x-is-smaller-than-the-mask", XG_OP_MASKED_SELECT_GRAD, REALS,
     .operands = {"[3, 2] 1 1 0 1 1 0", "[4] 1 2 4 8", "[2] 9 6"}},
    {"any-byte-is-true", XG_OP_MASKED_SELECT_GRAD, REALS,
     .operands = {"[6] 128 0 2 255 0 1", "[4] 1 2 3 4", "[6] 1 0 2 3 0 4"}},
    {"nothing-selected-gives-zeros", XG_OP_MASKED_SELECT_GRAD, ALL_DTYPES,
     .operands = {"[3] 0", "[0]", "[3] 0"}},
    {"the-dropped-get-zero", XG_OP_MASKED_SELECT_GRAD, REALS,
     .operands = {"[4] 1 0 1 1", "[2] 5 6", "[4] 5 0 6 0", "3"}},
    {"no-output-is-no-work", XG_OP_MASKED_SELECT_GRAD, F32, .operands = {"[2] 1 0", "[1] 5"}},

    {"the-denominator-does-not-stall", XG_OP_SOFTMAX, F16 | BF16, .operands = {"[4096] 0", "[4096] 0x1p-12"}},
    {"small-values-are-not-clamped", XG_OP_SOFTMAX, BF16 | F32 | F64,
     .operands = {"[3] -80 -inf 0", "[3] 1.8048513878454151723e-35 0 1"}, .rounded = true},
    {"a-common-offset-cancels", XG_OP_SOFTMAX, FLOATS, .operands = {"[4] -1024", "[4] 0.25"}},
    {"a-masked-element-is-nan", XG_OP_SOFTMAX, FLOATS, .operands = {"[1] -inf", "[1] nan"}},
    {"a-masked-row-of-127-is-nan", XG_OP_SOFTMAX, F32, .operands = {"[127] -inf", "[127] nan"}},
    {"a-masked-row-of-128-is-nan", XG_OP_SOFTMAX, F32, .operands = {"[128] -inf", "[128] nan"}},
    {"a-masked-row-of-5000-is-nan", XG_OP_SOFTMAX, F32, .operands = {"[5000] -inf", "[5000] nan"}},
    {"a-bad-column-spoils-only-itself", XG_OP_SOFTMAX, FLOATS,
     .operands = {"[2, 3] inf 1 0 0 1 nan", "[2, 3] nan 0.5 nan"}},

    {"a-scalar-has-none", XG_OP_SOFTMAX_GRAD, FLOATS, .operands = {"1", "7", "0"}},
    {"two-classes", XG_OP_SOFTMAX_GRAD, FLOATS, .operands = {"[2] 0.25 0.75", "[2] 4 8", "[2] -0.75 0.75"}},

    {"padding-comes-first", XG_OP_LOGCUMSUMEXP, FLOATS,
     .operands = {"[4] -inf -inf 1 0", "[4] -inf -inf 1 1.3132616875182228341"}, .rounded = true},
    {"infinities-do-not-cancel", XG_OP_LOGCUMSUMEXP, FLOATS, .operands = {"[4] inf inf -inf 2", "[4] inf"}},
    {"nan-spreads-forward", XG_OP_LOGCUMSUMEXP, FLOATS, .operands = {"[4] 0 nan inf 2", "[4] 0 nan nan nan"}},
    {"exclusive-starts-from-nothing", XG_OP_LOGCUMSUMEXP, FLOATS, {"[1] 3", "[1] -inf"},
     .attributes = {.flags = XG_SCAN_EXCLUSIVE}},
    {"exclusive-and-reverse", XG_OP_LOGCUMSUMEXP, FLOATS, {"[3] 9 0 0", "[3] 0.69314718055994530942 0 -inf"},
     {.flags = XG_SCAN_EXCLUSIVE | XG_SCAN_REVERSE}, .rounded = true},

    {"padding-gets-zero", XG_OP_LOGCUMSUMEXP_GRAD, FLOATS,
     .operands = {"[4] -inf -inf 0 1", "[4] 1", "[4] 0 0 1.2689414213699951208 0.73105857863000487925"},
     .rounded = true},
    {"padding-gets-zero-in-reverse", XG_OP_LOGCUMSUMEXP_GRAD, FLOATS,
     {"[3] 1 0 -inf", "[3] 1", "[3] 0.73105857863000487925 1.2689414213699951208 0"},
     {.flags = XG_SCAN_REVERSE}, .rounded = true},
    {"nan-reaches-only-its-prefix", XG_OP_LOGCUMSUMEXP_GRAD, FLOATS,
     .operands = {"[3] -inf 5 5", "[3] 1 nan 1", "[3] 0 nan 0.5"}, .rounded = true},
    {"a-common-offset-cancels", XG_OP_LOGCUMSUMEXP_GRAD, FLOATS,
     .operands = {"[3] 100", "[3] 6", "[3] 11 5 2"}, .rounded = true},
    {"a-huge-offset-cancels", XG_OP_LOGCUMSUMEXP_GRAD, BF16 | F32 | F64,
     {"[2, 1] 1e8", "[2, 1] 1", "[2, 1] 1.5 0.5"}, {.axis = XG_ALL_AXES}, .rounded = true},
    {"a-later-giant-hides-nothing", XG_OP_LOGCUMSUMEXP_GRAD, FLOATS,
     .operands = {"[3] 0 200 1000", "[3] 1 2 3", "[3] 1 2 3"}, .rounded = true},

    {"squares-do-not-overflow", XG_OP_P_NORM, F32 | F64, {"[3] 1 1e20 1", "1e20"}, {.p = 2}, .rounded = true},
    {"squares-do-not-underflow", XG_OP_P_NORM, BF16 | F32, {"[2] 0x3p-100 0x4p-100", "0x5p-100"}, {.p = 2},
     .rounded = true},
    {"high-powers-do-not-overflow", XG_OP_P_NORM, FLOATS, {"[2] 3 4", "4.0000000000000128288"}, {.p = 100},
     .rounded = true},
    {"infinity-is-not-nan", XG_OP_P_NORM, FLOATS, {"[2] 3 -inf", "inf"}, .attributes = {.p = 2}},
    {"nan-reaches-order-1", XG_OP_P_NORM, FLOATS, {"[2, 2] nan 0 0 nan", "[2] nan"}, .attributes = {.p = 1}},
    {"nan-reaches-order-2", XG_OP_P_NORM, FLOATS, {"[2, 2] nan 0 0 nan", "[2] nan"}, .attributes = {.p = 2}},
    {"nan-reaches-order-3", XG_OP_P_NORM, FLOATS, {"[2, 2] nan 0 0 nan", "[2] nan"}, .attributes = {.p = 3}},
    {"nan-reaches-the-largest", XG_OP_P_NORM, FLOATS, {"[2, 2] nan 0 0 nan", "[2] nan"},
     .attributes = {.p = INFINITY}},
    {"nan-reaches-the-smallest", XG_OP_P_NORM, FLOATS, {"[2, 2] nan 0 0 nan", "[2] nan"},
     .attributes = {.p = -INFINITY}},
    {"order-0-counts", XG_OP_P_NORM, FLOATS, {"[5] nan -0 inf 0 -3", "3"}, .attributes = {.p = 0}},
    {"nothing-in-order-0", XG_OP_P_NORM, FLOATS, {"[0, 2]", "[2] 0"}, .attributes = {.p = 0}},
    {"nothing-in-order-2", XG_OP_P_NORM, FLOATS, {"[0, 2]", "[2] 0"}, .attributes = {.p = 2}},
    {"nothing-in-order-minus-1", XG_OP_P_NORM, FLOATS, {"[0, 2]", "[2] inf"}, .attributes = {.p = -1}},
    {"the-largest-of-nothing", XG_OP_P_NORM, FLOATS, {"[0, 2]", "[2] 0"}, .attributes = {.p = INFINITY}},
    {"the-smallest-of-nothing", XG_OP_P_NORM, FLOATS, {"[0, 2]", "[2] inf"}, .attributes = {.p = -INFINITY}},

    {"squares-do-not-overflow", XG_OP_P_NORM_GRAD, F32 | F64, {"[3] 1 1e20 -1", NULL, "1", "[3] 1e-20 1 -1e-20"},
     {.p = 2}, .rounded = true},
    {"the-norm-itself-may-not-fit", XG_OP_P_NORM_GRAD, F16, {"[4] 60000", NULL, "1", "[4] 0.5"}, {.p = 2},
     .rounded = true},
    {"the-norm-itself-may-not-fit", XG_OP_P_NORM_GRAD, BF16 | F32, {"[4] 3e38", NULL, "1", "[4] 0.5"}, {.p = 2},
     .rounded = true},
    {"cubes-do-not-overflow", XG_OP_P_NORM_GRAD, F16 | F32 | F64,
     {"[2] 300 400", NULL, "1", "[2] 0.4448513517305355293 0.7908468475209520521"}, {.p = 3}, .rounded = true},
    {"there-is-no-epsilon", XG_OP_P_NORM_GRAD, FLOATS,
     {"[2] 0x3p-23 0x4p-23", NULL, "1", "[2] 0.4448513517305355293 0.7908468475209520521"}, {.p = 3},
     .rounded = true},
    {"a-zero-norm-gives-zero", XG_OP_P_NORM_GRAD, FLOATS,
     {"[2, 2] 0 3 0 -4", NULL, "[2] 5", "[2, 2] 0 3 0 -4"}, {.p = 2}, .rounded = true},
    {"a-zero-entry-gets-zero", XG_OP_P_NORM_GRAD, FLOATS, {"[3] 4 0 -1", NULL, "2", "[3] 3 0 -6"}, {.p = 0.5},
     .rounded = true},
    {"the-largest-share", XG_OP_P_NORM_GRAD, FLOATS, {"[4] -7 7 1 7", NULL, "3", "[4] -1 1 0 1"},
     {.p = INFINITY}, .rounded = true},
    {"the-smallest-share", XG_OP_P_NORM_GRAD, FLOATS, {"[3] 7 -1 1", "1", "4", "[3] 0 -2 2"}, {.p = -INFINITY},
     .rounded = true},
};
/* clang-format on */

static void run_worked(struct trial *trial, const struct test_case *test)
{
    const struct worked *worked = test->data;
    struct problem problem =
        literal_problem(trial, worked->op, test->dtype, worked->operands, worked->attributes);
    const struct op_entry *entry = problem.entry;
    trial_need(trial, worked->op, test->dtype);
    if (worked->op == XG_OP_COPY)
        trial_need(trial, XG_OP_COPY, problem.operands[0].array.dtype);
    for (int i = entry->inputs; i < MAX_OPERANDS; i++) {
        struct array *array = &problem.operands[i].array;
        if (array->dtype)
            *array = junk_array(trial, array->dtype, &array->shape);
    }

    struct array results[MAX_OPERANDS];
    struct answer answers[MAX_OPERANDS];
    problem_check(trial, &problem, results, answers);
    for (int i = entry->inputs; i < MAX_OPERANDS; i++) {
        if (!results[i].dtype)
            continue;
        struct answer written = answer_from(trial, &results[i], EXACT);
        literal_operand(trial, worked->operands[i], results[i].dtype, &written.values);
        if (worked->rounded && answers[i].scales)
            written.scales = answers[i].scales;
        answer_check(trial, entry->names[i], &results[i], &written, 1);
    }
}

void plan_worked_cases(struct plan *plan)
{
    for (const struct worked *worked = table; worked < table + COUNT_OF(table); worked++) {
        struct test_case test = {.group = worked->op, .run = run_worked, .data = worked};
        for (test.dtype = 1; test.dtype <= LAST_DTYPE; test.dtype++) {
            bool quick = test.dtype == XG_FLOAT32 || !(worked->dtypes & F32);
            if (worked->dtypes & ONLY(test.dtype))
                plan_add(plan, quick && !worked->slow ? QUICK : STANDARD, test, "%s", worked->name);
        }
    }
}
