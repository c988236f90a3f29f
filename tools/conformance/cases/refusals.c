/* Checks that a caller's mistake gets the right status and a message that names the cause, and that the
 * call writes nothing. */
#include "tools/conformance/cases/refusals.h"
#include "tools/conformance/literal.h"
#include "tools/conformance/oracle.h"
#include "tools/conformance/plan.h"

#include <ctype.h>
#include <stdio.h>

/* A name must not match inside a longer one, or "x" would be found in every message. */
static bool has_word(const char *text, const char *word)
{
    for (const char *found = text; (found = strstr(found, word)); found++) {
        unsigned char before = found > text ? found[-1] : ' ', after = found[strlen(word)];
        if (!isalnum(before) && before != '_' && !isalnum(after) && after != '_')
            return true;
    }
    return false;
}

void check_refusal(struct trial *trial, xg_status status, xg_status wanted, xg_op op, const char *words)
{
    const char *message = xg_last_error();
    if (status != wanted)
        trial_fail(trial, "the status is %s, not %s%s%s", xg_status_name(status), xg_status_name(wanted),
                   status == XG_OK ? "" : ": ", status == XG_OK ? "" : message);
    if (op && !has_word(message, xg_signature_of(op)->function))
        trial_fail(trial, "the message \"%s\" does not name xg_%s", message, xg_op_name(op));
    char word[32];
    for (int length; sscanf(words, "%31s%n", word, &length) == 1; words += length)
        if (!has_word(message, word))
            trial_fail(trial, "the message \"%s\" lacks \"%s\"", message, word);

    static const char *const after[XG_MAX_OPERANDS] = {"int64 [2] 3 4", "[2]"};
    struct test_case test = literal_case(trial, XG_OP_COPY, XG_FLOAT32, after, (xg_attributes){0});
    struct array results[XG_MAX_OPERANDS];
    struct expected expected[XG_MAX_OPERANDS];
    case_run(trial, trial->context, &test, results);
    case_expect(trial, &test, expected);
    expected_check(trial, "after the refusal, a copy", &results[1], &expected[1], 1);
}

/* A call starts out as `test` describes it. Its views and attributes may then be given a flaw. */
struct call {
    struct test_case test;
    struct placed placed[XG_MAX_OPERANDS];
    xg_tensor views[XG_MAX_OPERANDS];
};

static void place_operands(struct trial *trial, struct call *call)
{
    for (int i = 0; i < XG_MAX_OPERANDS; i++) {
        const struct array *array = &call->test.operands[i].array;
        if (!array->dtype)
            continue;
        /* The inputs must differ from the outputs' junk, or a call that went ahead might not show. */
        if (!is_output(call->test.signature, i))
            memset(array->bytes, 1, array->count * array->width);
        call->placed[i] = operand_place(trial, trial->context, &call->test.operands[i], true);
        call->views[i] = call->placed[i].tensor;
    }
}

static void check_call_is_refused(struct trial *trial, const struct call *call, bool unsupported,
                                  const char *words)
{
    const struct test_case *test = &call->test;
    const xg_tensor *tensors[XG_MAX_OPERANDS];
    for (int i = 0; i < XG_MAX_OPERANDS; i++)
        tensors[i] = test->operands[i].array.dtype ? &call->views[i] : NULL;
    xg_op op = test->signature->op;
    trial->notes[0] = '\0';
    trial_note(trial, "op: %s\n", xg_op_name(op));
    case_describe(trial, test);
    check_refusal(trial, xg_call_op(trial->context, op, tensors, test->attributes),
                  unsupported ? XG_ERROR_UNSUPPORTED : XG_ERROR_INVALID_ARGUMENT, op, words);
    for (int i = 0; i < XG_MAX_OPERANDS; i++)
        if (tensors[i])
            placed_check_untouched(trial, &call->placed[i], operand_name(test, i));
}

/* Each flaw is tried on a valid call of every op that it applies to. */
enum flaw {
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
    MISALIGNED_DATA,
    OFFSET_WRAPS,
    REACH_OVERFLOWS,
    COUNT_OVERFLOWS,
    SHIFTED_OVERLAP,
    OUTPUT_TOO_SMALL,
    OUTPUT_ZERO_STRIDE,
    MIXED_DTYPES,
    INTEGER_DATA,
    AXIS_TOO_HIGH,
    AXIS_TOO_LOW,
    OP_FLAG_UNKNOWN,
    P_NAN,
    SCALE_ZERO,
    CAUSAL_ALONG_ROWS,
    SMOOTHING_TOO_HIGH,
    LIMIT_NAN,
    FLAWS
};

static const struct {
    const char *name;
    enum { NO_OPERAND, THE_INPUT, THE_OUTPUT } blamed; /* the operand that the message must name */
    const char *words;                                 /* what else it must contain */
} flaws[FLAWS] = {
    [DTYPE_ZERO] = {"dtype-zero", THE_INPUT, "dtype"},
    [DTYPE_UNKNOWN] = {"dtype-unknown", THE_INPUT, "dtype"},
    [DTYPE_NEGATIVE] = {"dtype-negative", THE_INPUT, "dtype"},
    [RANK_TOO_HIGH] = {"rank-too-high", THE_INPUT, ""},
    [RANK_NEGATIVE] = {"rank-negative", THE_INPUT, ""},
    [EXTENT_NEGATIVE] = {"extent-negative", THE_INPUT, ""},
    [DATA_NULL] = {"data-null", THE_INPUT, ""},
    [FLAG_UNKNOWN] = {"flag-unknown", THE_INPUT, ""},
    [ACCUMULATED_INPUT] = {"accumulated-input", THE_INPUT, ""},
    [PAST_THE_END] = {"view-past-the-end", THE_INPUT, ""},
    [BEFORE_THE_START] = {"view-before-the-start", THE_INPUT, ""},
    [MISALIGNED_DATA] = {"misaligned-data", THE_INPUT, ""},
    [OFFSET_WRAPS] = {"offset-wraps", THE_INPUT, ""},
    [REACH_OVERFLOWS] = {"reach-overflows", THE_INPUT, ""},
    [COUNT_OVERFLOWS] = {"count-overflows", THE_INPUT, ""},
    [SHIFTED_OVERLAP] = {"shifted-overlap", THE_OUTPUT, ""},
    [OUTPUT_TOO_SMALL] = {"out-too-small", THE_OUTPUT, ""},
    [OUTPUT_ZERO_STRIDE] = {"out-with-a-zero-stride", THE_OUTPUT, ""},
    [MIXED_DTYPES] = {"mixed-dtypes", NO_OPERAND, "int64 float32"},
    [INTEGER_DATA] = {"softmax-of-integers", NO_OPERAND, "int64"},
    [AXIS_TOO_HIGH] = {"axis-too-high", NO_OPERAND, "axis 2"},
    [AXIS_TOO_LOW] = {"axis-too-low", NO_OPERAND, "axis -3"},
    [OP_FLAG_UNKNOWN] = {"scan-flag-unknown", NO_OPERAND, "flags"},
    [P_NAN] = {"order-nan", NO_OPERAND, ""},
    [SCALE_ZERO] = {"scale-zero", NO_OPERAND, "scale"},
    [CAUSAL_ALONG_ROWS] = {"causal-along-another-axis", THE_INPUT, "XG_SOFTMAX_CAUSAL"},
    [SMOOTHING_TOO_HIGH] = {"smoothing-too-high", NO_OPERAND, "smoothing 1.5"},
    [LIMIT_NAN] = {"limit-nan", NO_OPERAND, "limit"},
};

static const xg_attributes valid_attributes = {.axis = 0, .p = 2, .scale = 1, .limit = 1, .count = 1};

/* Returns a valid call of `op` on matrices of 6 by 7, along axis 0. A mask is a scalar. */
static struct test_case valid_case(struct trial *trial, xg_op op, xg_dtype dtype)
{
    const xg_signature *signature = xg_signature_of(op);
    const char *texts[XG_MAX_OPERANDS] = {0};
    for (int i = 0; i < xg_operand_count(signature); i++) {
        enum operand_shape shape = signature->parameters[i].dtype ? SHAPE_SCALAR : oracle_of(op)->shapes[i];
        texts[i] = shape == SHAPE_SCALAR ? "[]" : shape == SHAPE_REDUCED ? "[7]" : "[6, 7]";
    }
    return literal_case(trial, op, dtype, texts, valid_attributes);
}

/* Returns the index of the first input that has the call's dtype. */
static int first_data_input(const xg_signature *signature)
{
    int index = 0;
    while (signature->parameters[index].dtype)
        index++;
    return index;
}

/* Gives a valid call the `flaw`. Returns false if that is no mistake for the call's op. */
static bool add_flaw(struct call *call, enum flaw flaw)
{
    const xg_signature *signature = call->test.signature;
    xg_attributes *attributes = &call->test.attributes;
    int input_index = first_data_input(signature);
    xg_tensor *input = &call->views[input_index], *output = &call->views[xg_first_output(signature)];
    switch (flaw) {
    case DTYPE_ZERO:
        input->dtype = 0;
        return true;
    case DTYPE_UNKNOWN:
        input->dtype = 77;
        return true;
    case DTYPE_NEGATIVE:
        input->dtype = -3;
        return true;
    case RANK_TOO_HIGH:
        input->rank = XG_MAX_RANK + 1;
        return true;
    case RANK_NEGATIVE:
        input->rank = -1;
        return true;
    case EXTENT_NEGATIVE:
        input->shape[0] = -6;
        return true;
    case DATA_NULL:
        input->data = NULL;
        return true;
    case FLAG_UNKNOWN:
        input->flags = UINT64_C(1) << 50;
        return true;
    case ACCUMULATED_INPUT:
        input->flags = XG_TENSOR_ACCUMULATE;
        return true;
    case PAST_THE_END:
        input->strides[0] = 100000;
        return true;
    case BEFORE_THE_START:
        input->strides[0] = -100000;
        return true;
    case MISALIGNED_DATA:
        input->offset += 2;
        return true;
    case OFFSET_WRAPS:
        input->offset = UINT64_MAX - 7;
        return true;
    case REACH_OVERFLOWS:
        input->strides[0] = INT64_MAX / 2;
        input->size = 0;
        return true;
    case COUNT_OVERFLOWS:
        input->shape[0] = input->shape[1] = INT64_C(1) << 35;
        input->strides[0] = input->strides[1] = 0;
        return true;
    case SHIFTED_OVERLAP:
        output->data = input->data;
        output->size = input->size;
        output->offset = input->offset + sizeof(float);
        return true;
    case OUTPUT_TOO_SMALL:
        output->shape[0]--;
        return output->rank > 0 && !selects_elements(signature->op);
    case OUTPUT_ZERO_STRIDE:
        output->strides[0] = 0;
        return output->rank > 0;
    case MIXED_DTYPES:
        output->dtype = XG_INT64;
        return !(signature->parameters[input_index].traits & XG_CONVERTED);
    case INTEGER_DATA:
        return !xg_dtype_in(XG_INT64, signature->dtypes);
    case AXIS_TOO_HIGH:
        attributes->axis = 2;
        return signature->takes.axis;
    case AXIS_TOO_LOW:
        attributes->axis = -3;
        return signature->takes.axis;
    case OP_FLAG_UNKNOWN:
        attributes->flags = 1 << 29;
        return signature->takes.flags || signature->takes.softmax_options || signature->takes.loss_options;
    case P_NAN:
        attributes->p = NAN;
        return signature->takes.p;
    case SCALE_ZERO:
        attributes->scale = 0;
        return signature->takes.scale;
    case CAUSAL_ALONG_ROWS:
        attributes->flags = XG_SOFTMAX_CAUSAL;
        return signature->takes.softmax_options;
    case SMOOTHING_TOO_HIGH:
        attributes->smoothing = 1.5;
        return signature->takes.loss_options;
    case LIMIT_NAN:
        attributes->limit = NAN;
        return signature->takes.limit;
    default:
        return false;
    }
}

static void run_flaw(struct trial *trial, const struct planned_case *planned)
{
    enum flaw flaw = (enum flaw)planned->number;
    bool tested = false;
    trial_need_dtype(trial, XG_FLOAT32);
    for (xg_op op = 1; op < XG_OP_END; op++) {
        struct call call = {.test = valid_case(trial, op, flaw == INTEGER_DATA ? XG_INT64 : XG_FLOAT32)};
        place_operands(trial, &call);
        if (!xg_supports(trial->context, op, XG_FLOAT32) || !add_flaw(&call, flaw))
            continue;
        const xg_signature *signature = call.test.signature;
        int blamed =
            flaws[flaw].blamed == THE_INPUT ? first_data_input(signature) : xg_first_output(signature);
        char words[64];
        (void)snprintf(words, sizeof words, "%s %s",
                       flaws[flaw].blamed == NO_OPERAND ? "" : operand_name(&call.test, blamed),
                       flaws[flaw].words);
        check_call_is_refused(trial, &call, flaw == INTEGER_DATA, words);
        tested = true;
    }
    if (!tested)
        trial_skip(trial, NO_KERNEL);
}

/* These mistakes are particular to one op, so their calls are written out. */
static const struct refusal {
    const char *name;
    const char *operands[XG_MAX_OPERANDS]; /* in the syntax of literal.h, for a call in float32 */
    const char *words;                     /* what the message must contain */
    xg_op op;
    bool unsupported;      /* The status is XG_ERROR_UNSUPPORTED. */
    bool outputs_coincide; /* The second output is given the view of the first. */
} refusals[] = {
    /* clang-format off */
    {"outputs-that-coincide", {"1", "[6, 7]", "[6, 7]", "[]"}, "x_grad value_grad",
     .op = XG_OP_MASKED_FILL_GRAD, .outputs_coincide = true},
    {"missing-mask", {NULL, "[6, 7]", "[6, 7]"}, "mask", .op = XG_OP_MASKED_FILL_GRAD},
    {"mask-of-another-shape", {"[6, 4]", "[6, 7]", "[6, 7]"}, "mask 4 7", .op = XG_OP_MASKED_FILL_GRAD},
    {"mask-of-floats", {"float32 [7]", "[7]", "[7]"}, "mask bool", .op = XG_OP_MASKED_FILL_GRAD},
    {"gradient-of-another-shape", {"1", "[7]", "[7]", "[3]"}, "value_grad", .op = XG_OP_MASKED_FILL_GRAD},
    {"count-of-float32", {"[7]", "1", "[7]", "float32"}, "count int64", .op = XG_OP_MASKED_SELECT},
    {"complex-to-real", {"complex64 [7]", "[7]"}, "complex64", .op = XG_OP_COPY, .unsupported = true},
    {"norm-of-another-shape", {"[6, 7]", "[6]"}, "out", .op = XG_OP_P_NORM},
    {"labels-of-floats", {"[6, 7]", "float32 [7]", "[7]"}, "labels int64", .op = XG_OP_CROSS_ENTROPY},
    {"labels-of-another-shape", {"[6, 7]", "[6]", "[6]"}, "labels", .op = XG_OP_CROSS_ENTROPY},
    {"total-norm-of-rank-1", {"[7]", "[1]"}, "out", .op = XG_OP_TOTAL_NORM},
    {"half-of-a-wide-pair", {"[7]", "float16 [7]", "float16 [7]"}, "out_grad float16", .op = XG_OP_SOFTMAX_GRAD},
    {"float64-beside-float32", {"[7]", "float64 [7]"}, "out float64", .op = XG_OP_SOFTMAX},
    /* clang-format on */
};

static void run_refusal(struct trial *trial, const struct planned_case *planned)
{
    const struct refusal *refusal = planned->data;
    trial_need(trial, refusal->op, XG_FLOAT32);
    struct call call = {
        .test = literal_case(trial, refusal->op, XG_FLOAT32, refusal->operands, valid_attributes)};
    case_need_dtypes(trial, &call.test);
    place_operands(trial, &call);
    xg_tensor *outputs = &call.views[xg_first_output(call.test.signature)];
    if (refusal->outputs_coincide)
        outputs[1] = outputs[0];
    check_call_is_refused(trial, &call, refusal->unsupported, refusal->words);
}

void plan_refusals(struct plan *plan)
{
    for (int flaw = 0; flaw < FLAWS; flaw++)
        plan_add(plan, QUICK, (struct planned_case){GROUP_RUNTIME, .run = run_flaw, .number = flaw},
                 "refuses-%s", flaws[flaw].name);
    for (int i = 0; i < COUNT_OF(refusals); i++)
        plan_add(plan, QUICK,
                 (struct planned_case){GROUP_RUNTIME, .run = run_refusal, .data = &refusals[i]},
                 "refuses-%s", refusals[i].name);
}
