#include "tests/conformance/mutant.h"

#include <stdlib.h>

/* This is the example's xg_plugin_backend, which the build renames. */
const xg_backend *example_backend(void);

const struct mutant *active_mutant;

static xg_status run_and_spoil(xg_queue *queue, const xg_call *call)
{
    const xg_kernel_entry *entry = example_backend()->kernels;
    while (entry->op != call->op)
        entry++;
    xg_status status = entry->kernel(queue, call);
    const struct mutant *mutant = active_mutant;
    if (mutant && mutant->op == call->op && mutant->function == call->function &&
        mutant->dtype == call->dtype)
        mutant->spoil(mutant, call);
    return status;
}

static xg_status describe_device(int index, xg_device_info *info, xg_error *error)
{
    xg_status status = example_backend()->describe_device(index >= XG_DTYPE_END, info, error);
    info->dtypes &= ~BIT(index);
    return status;
}

const xg_backend *mutant_backend(void)
{
    static xg_kernel_entry kernels[16];
    static xg_backend backend;
    backend = *example_backend();
    for (int i = 0; backend.kernels[i].op; i++)
        kernels[i] = (xg_kernel_entry){backend.kernels[i].op, backend.kernels[i].dtypes, run_and_spoil};
    backend.name = "mutant";
    backend.kernels = kernels;
    backend.describe_device = describe_device;
    return &backend;
}

/* The generated mutants get a result wrong only where one input has one kind of value. */

static bool is_ordinary(xg_dtype dtype, extended value)
{
    (void)dtype;
    return value >= 1 && value <= 100;
}

static bool is_negative(xg_dtype dtype, extended value)
{
    return is_ordinary(dtype, -value);
}

static bool is_large(xg_dtype dtype, extended value)
{
    extended max = has_float_parts(dtype) ? stored_format(dtype)->max_finite
                                          : ldexpl(1, 8 * xg_dtypes[dtype].width - 1);
    return isfinite(value) && value > max / 2;
}

static bool is_nan(xg_dtype dtype, extended value)
{
    (void)dtype;
    return isnan(value);
}

static bool is_infinite(xg_dtype dtype, extended value)
{
    (void)dtype;
    return value == INFINITY;
}

static bool is_minus_infinite(xg_dtype dtype, extended value)
{
    return is_infinite(dtype, -value);
}

static bool is_minus_zero(xg_dtype dtype, extended value)
{
    (void)dtype;
    return value == 0 && signbit(value);
}

static const struct trigger {
    const char *name;
    bool (*holds)(xg_dtype dtype, extended value);
    uint64_t dtypes;
} triggers[] = {
    {"ordinary", is_ordinary, XG_EVERY_DTYPE},
    {"negative", is_negative, XG_EVERY_DTYPE & ~(BIT(XG_BOOL) | BIT(XG_UINT8))},
    {"large", is_large, XG_EVERY_DTYPE & ~BIT(XG_BOOL)},
    {"NaN", is_nan, FLOATS | COMPLEXES},
    {"inf", is_infinite, FLOATS | COMPLEXES},
    {"-inf", is_minus_infinite, FLOATS | COMPLEXES},
    {"-0", is_minus_zero, FLOATS | COMPLEXES},
};

/* An integer or a bool gets its last bit wrong, and a float is off by 512 units in the last place. */
static void spoil_element(xg_dtype dtype, unsigned char *element)
{
    extended value = number_load(dtype, element, 0);
    if (dtype == XG_BOOL || (has_float_parts(dtype) && (value == 0 || !isfinite(value))))
        number_store(dtype, element, 0, value != 1);
    else
        element[has_float_parts(dtype)] ^= has_float_parts(dtype) ? 2 : 1;
}

static void spoil_where_triggered(const struct mutant *mutant, const xg_call *call)
{
    const void *last = NULL; /* A reduction meets the same output many times in a row. */
    if (call->operands[mutant->input].dtype != mutant->input_dtype)
        return;
    for (struct place place = {.call = call}; is_inside(place); advance(&place)) {
        void *output = at(place, mutant->output);
        if (output && output != last && mutant->triggers(mutant->input_dtype, get(place, mutant->input))) {
            spoil_element(call->operands[mutant->output].dtype, output);
            last = output;
        }
    }
}

static const char *const function_names[] = {"",     "add",   "subtract", "multiply", "divide",
                                             "pow",  "exp",   "log",      "abs",      "sign",
                                             "less", "equal", "select",   "maximum",  "minimum"};
_Static_assert(COUNT_OF(function_names) == XG_FUNCTION_MINIMUM + 1, "each function has a name");

/* This is the list of backend.h: each way that an input of a primitive reaches an output. */
static const struct path {
    const char *name;
    xg_op op;
    uint64_t functions, dtypes;
    int input, output;
} paths[] = {
    {"copy", XG_OP_COPY, NO_FUNCTION, XG_EVERY_DTYPE, 0, 1},
    {"map of a", XG_OP_MAP, FUNCTIONS(ADD, EQUAL), F32 | F64, 0, 3},
    {"map of b", XG_OP_MAP, FUNCTIONS(ADD, EQUAL) & ~UNARY, F32 | F64, 1, 3},
    {"map of a", XG_OP_MAP, FUNCTIONS(ADD, EQUAL) & ~FUNCTIONS(DIVIDE, LOG), BIT(XG_INT64), 0, 3},
    {"map of b", XG_OP_MAP, FUNCTIONS(ADD, MULTIPLY) | FUNCTIONS(LESS, EQUAL), BIT(XG_INT64), 1, 3},
    {"map of a", XG_OP_MAP, FUNCTION(SELECT), XG_EVERY_DTYPE, 0, 3},
    {"map of c", XG_OP_MAP, FUNCTION(SELECT), XG_EVERY_DTYPE, 2, 3},
    {"reduce", XG_OP_REDUCE, FUNCTION(ADD) | FUNCTIONS(MAXIMUM, MINIMUM), XG_COMPUTE_DTYPES, 0, 1},
    {"scan of terms", XG_OP_SCAN, NO_FUNCTION, XG_COMPUTE_DTYPES, 0, 2},
    {"scan of keys into maxima", XG_OP_SCAN, NO_FUNCTION, F32 | F64, 1, 3},
    {"gather", XG_OP_GATHER, NO_FUNCTION, XG_EVERY_DTYPE, 0, 2},
    {"scatter", XG_OP_SCATTER, NO_FUNCTION, XG_EVERY_DTYPE, 0, 2},
};

static struct mutant mutants[2048];
static int mutant_count;

/* Adds a copy of `model` for each of the `functions`. */
static void add_mutants(struct mutant model, uint64_t functions, const char *description)
{
    for (model.function = 0; model.function < COUNT_OF(function_names); model.function++) {
        if (!(functions & BIT(model.function)))
            continue;
        if (mutant_count == COUNT_OF(mutants))
            abort();
        (void)snprintf(model.name, sizeof model.name, "%s%s%s: %s", xg_dtype_name(model.dtype),
                       model.function ? " " : "", function_names[model.function], description);
        mutants[mutant_count++] = model;
    }
}

static void add_triggered_mutants(const struct path *path, xg_dtype dtype, xg_dtype input_dtype)
{
    for (const struct trigger *trigger = triggers; trigger < triggers + COUNT_OF(triggers); trigger++) {
        char description[80];
        (void)snprintf(description, sizeof description, "%s is wrong for %s %s", path->name, trigger->name,
                       xg_dtype_name(input_dtype));
        if (xg_dtype_in(input_dtype, trigger->dtypes))
            add_mutants((struct mutant){"", path->op, 0, dtype, path->input, path->output, input_dtype,
                                        trigger->holds, .spoil = spoil_where_triggered},
                        path->functions, description);
    }
}

const struct mutant *list_mutants(int *count)
{
    mutant_count = 0;
    for (xg_dtype dtype = 1; dtype < XG_DTYPE_END; dtype++) {
        for (const struct path *path = paths; path < paths + COUNT_OF(paths); path++)
            for (xg_dtype input = 1; input < XG_DTYPE_END && xg_dtype_in(dtype, path->dtypes); input++)
                if (path->op == XG_OP_COPY ? is_convertible(input, dtype) : input == dtype)
                    add_triggered_mutants(path, dtype, input);
        for (const struct mistake *mistake = mistakes; mistake->name; mistake++)
            if (xg_dtype_in(dtype, mistake->dtypes))
                add_mutants(
                    (struct mutant){"", mistake->op, 0, dtype, .compute = mistake->compute, mistake->spoil},
                    mistake->functions, mistake->name);
    }
    *count = mutant_count;
    return mutants;
}
