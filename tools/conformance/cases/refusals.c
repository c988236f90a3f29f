/* A caller's mistakes: each gets its status and a message that names the cause, and nothing is written. */
#include "tools/conformance/cases/refusals.h"
#include "tools/conformance/literal.h"
#include "tools/conformance/plan.h"

/* Each spoils a call of masked_fill_grad, whose tensors are mask, out_grad, x_grad and value_grad. */
enum flaw {
    NO_FLAW,
    DTYPE_ZERO,
    DTYPE_UNKNOWN,
    DTYPE_NEGATIVE,
    RANK_TOO_HIGH,
    RANK_NEGATIVE,
    EXTENT_NEGATIVE,
    DATA_NULL,
    FLAG_UNKNOWN,
    ACCUMULATED_INPUT,
    PAST_THE_END,
    BEFORE_THE_START,
    MISALIGNED,
    OFFSET_WRAPS,
    REACH_OVERFLOWS,
    COUNT_OVERFLOWS,
    SHIFTED_OVERLAP,
    OUTPUTS_COINCIDE
};

static void spoil(xg_tensor *tensors, enum flaw flaw)
{
    xg_tensor *out_grad = &tensors[1], *x_grad = &tensors[2];
    switch (flaw) {
    case NO_FLAW:
        break;
    case DTYPE_ZERO:
        out_grad->dtype = 0;
        break;
    case DTYPE_UNKNOWN:
        out_grad->dtype = 77;
        break;
    case DTYPE_NEGATIVE:
        out_grad->dtype = -3;
        break;
    case RANK_TOO_HIGH:
        out_grad->rank = XG_MAX_RANK + 1;
        break;
    case RANK_NEGATIVE:
        out_grad->rank = -1;
        break;
    case EXTENT_NEGATIVE:
        out_grad->shape[0] = -6;
        break;
    case DATA_NULL:
        out_grad->data = NULL;
        break;
    case FLAG_UNKNOWN:
        out_grad->flags = UINT64_C(1) << 50;
        break;
    case ACCUMULATED_INPUT:
        out_grad->flags = XG_TENSOR_ACCUMULATE;
        break;
    case PAST_THE_END:
        out_grad->strides[0] = 100000;
        break;
    case BEFORE_THE_START:
        out_grad->strides[0] = -100000;
        break;
    case MISALIGNED:
        out_grad->offset += 2;
        break;
    case OFFSET_WRAPS:
        out_grad->offset = UINT64_MAX - 7;
        break;
    case REACH_OVERFLOWS:
        out_grad->strides[0] = INT64_MAX / 2;
        out_grad->size = 0;
        break;
    case COUNT_OVERFLOWS:
        out_grad->shape[0] = out_grad->shape[1] = INT64_C(1) << 35;
        out_grad->strides[0] = out_grad->strides[1] = 0;
        break;
    case SHIFTED_OVERLAP:
        *x_grad = *out_grad;
        x_grad->offset += sizeof(float);
        break;
    case OUTPUTS_COINCIDE:
        tensors[3] = *x_grad;
        break;
    }
}

struct refusal {
    const char *name;
    xg_op op;
    const char *operands[MAX_OPERANDS]; /* float32 unless they say otherwise */
    const char *words;                  /* that the message must have, besides the function's name */
    struct attributes attributes;
    enum flaw flaw;
    bool unsupported;
};

#define SPOILED                                                                                            \
    XG_OP_MASKED_FILL_GRAD,                                                                                \
    {                                                                                                      \
        "1", "[6, 7]", "[6, 7]", "[]"                                                                      \
    }

/* clang-format off */
static const struct refusal table[] = {
    {"dtype-zero", SPOILED, "out_grad dtype", .flaw = DTYPE_ZERO},
    {"dtype-unknown", SPOILED, "out_grad dtype", .flaw = DTYPE_UNKNOWN},
    {"dtype-negative", SPOILED, "out_grad dtype", .flaw = DTYPE_NEGATIVE},
    {"rank-too-high", SPOILED, "out_grad", .flaw = RANK_TOO_HIGH},
    {"rank-negative", SPOILED, "out_grad", .flaw = RANK_NEGATIVE},
    {"extent-negative", SPOILED, "out_grad", .flaw = EXTENT_NEGATIVE},
    {"data-null", SPOILED, "out_grad", .flaw = DATA_NULL},
    {"flag-unknown", SPOILED, "out_grad", .flaw = FLAG_UNKNOWN},
    {"accumulated-input", SPOILED, "out_grad", .flaw = ACCUMULATED_INPUT},
    {"view-past-the-end", SPOILED, "out_grad", .flaw = PAST_THE_END},
    {"view-before-the-start", SPOILED, "out_grad", .flaw = BEFORE_THE_START},
    {"misaligned-data", SPOILED, "out_grad", .flaw = MISALIGNED},
    {"offset-wraps", SPOILED, "out_grad", .flaw = OFFSET_WRAPS},
    {"reach-overflows", SPOILED, "out_grad", .flaw = REACH_OVERFLOWS},
    {"count-overflows", SPOILED, "out_grad", .flaw = COUNT_OVERFLOWS},
    {"shifted-overlap", SPOILED, "x_grad", .flaw = SHIFTED_OVERLAP},
    {"outputs-that-coincide", SPOILED, "x_grad value_grad", .flaw = OUTPUTS_COINCIDE},

    {"missing-mask", XG_OP_MASKED_FILL_GRAD, {NULL, "[6, 7]", "[6, 7]"}, .words = "mask"},
    {"mask-of-another-shape", XG_OP_MASKED_FILL_GRAD, {"[6, 4]", "[6, 7]", "[6, 7]"}, .words = "mask 4 7"},
    {"mask-of-floats", XG_OP_MASKED_FILL_GRAD, {"float32 [7]", "[7]", "[7]"}, .words = "mask bool"},
    {"gradient-of-another-shape", XG_OP_MASKED_FILL_GRAD, {"1", "[7]", "[7]", "[3]"}, .words = "value_grad"},
    {"mixed-dtypes", XG_OP_MASKED_FILL_GRAD, {"1", "[7]", "float16 [7]"}, .words = "float16 float32"},
    {"out-too-small", XG_OP_MASKED_FILL, {"[6, 7]", "1", "[]", "[7]"}, .words = "out"},
    {"out-with-a-zero-stride", XG_OP_MASKED_FILL, {"[6, 7]", "1", "[]", "[6, 7] {1, 0}"}, .words = "out"},
    {"count-of-int32", XG_OP_MASKED_SELECT, {"[7]", "1", "[7]", "int32"}, .words = "count int64"},
    {"complex-to-real", XG_OP_COPY, {"complex64 [7]", "[7]"}, "complex64", .unsupported = true},
    {"softmax-of-integers", XG_OP_SOFTMAX, {"int32 [7]", "int32 [7]"}, "int32", .unsupported = true},
    {"axis-too-high", XG_OP_SOFTMAX, {"[6, 7]", "[6, 7]"}, "axis 2", .attributes = {.axis = 2}},
    {"axis-too-low", XG_OP_SOFTMAX, {"[6, 7]", "[6, 7]"}, "axis -3", .attributes = {.axis = -3}},
    {"scan-flag-unknown", XG_OP_LOGCUMSUMEXP, {"[7]", "[7]"}, "flags", .attributes = {.flags = 1 << 29}},
    {"order-nan", XG_OP_P_NORM, {"[7]", "[]"}, "", .attributes = {.p = NAN}},
    {"norm-of-another-shape", XG_OP_P_NORM, {"[6, 7]", "[6]"}, "out", .attributes = {.p = 2}},
};
/* clang-format on */

void check_refusal(struct trial *trial, xg_status status, xg_status expected, xg_op op, const char *words)
{
    const char *message = xg_last_error();
    if (status != expected)
        trial_fail(trial, "the status is %s, not %s%s%s", xg_status_name(status), xg_status_name(expected),
                   status == XG_OK ? "" : ": ", status == XG_OK ? "" : message);
    if (op && !strstr(message, xg_op_name(op)))
        trial_fail(trial, "the message \"%s\" does not name xg_%s", message, xg_op_name(op));
    while (*words) {
        char word[32] = {0};
        size_t length = strcspn(words, " ");
        if (!strstr(message, memcpy(word, words, length)))
            trial_fail(trial, "the message \"%s\" lacks \"%s\"", message, word);
        words += length + (words[length] == ' ');
    }

    static const char *const after[MAX_OPERANDS] = {"int16 [2] 3 4", "[2]"};
    struct problem problem = literal_problem(trial, XG_OP_COPY, XG_FLOAT32, after, (struct attributes){0});
    struct array results[MAX_OPERANDS];
    struct answer answers[MAX_OPERANDS];
    problem_run(trial, trial->context, &problem, results);
    problem_solve(trial, &problem, answers);
    answer_check(trial, "after the refusal, a copy", &results[1], &answers[1], 1);
}

static void run_refusal(struct trial *trial, const struct test_case *test)
{
    const struct refusal *refusal = test->data;
    trial_need(trial, refusal->op, XG_FLOAT32);
    struct problem problem =
        literal_problem(trial, refusal->op, XG_FLOAT32, refusal->operands, refusal->attributes);
    problem_describe(trial, &problem);
    struct placed placed[MAX_OPERANDS];
    xg_tensor views[MAX_OPERANDS] = {0};
    const xg_tensor *tensors[MAX_OPERANDS] = {0};
    for (int i = 0; i < MAX_OPERANDS; i++) {
        if (refusal->operands[i]) {
            /* Inputs differ from the outputs' junk, so that a call that went ahead would show. */
            const struct array *array = &problem.operands[i].array;
            if (i < problem.entry->inputs)
                memset(array->bytes, 1, array->count * array->width);
            placed[i] = operand_place(trial, trial->context, &problem.operands[i], true);
            views[i] = placed[i].tensor;
            tensors[i] = &views[i];
        }
    }
    spoil(views, refusal->flaw);
    check_refusal(trial, problem.entry->call(trial->context, tensors, problem.attributes),
                  refusal->unsupported ? XG_ERROR_UNSUPPORTED : XG_ERROR_INVALID_ARGUMENT, refusal->op,
                  refusal->words);
    for (int i = 0; i < MAX_OPERANDS; i++)
        if (tensors[i])
            placed_check_untouched(trial, &placed[i], problem.entry->names[i]);
}

void plan_refusals(struct plan *plan)
{
    for (int i = 0; i < COUNT_OF(table); i++)
        plan_add(plan, QUICK, (struct test_case){GROUP_RUNTIME, .run = run_refusal, .data = &table[i]},
                 "refuses-%s", table[i].name);
}
