#include "tools/conformance/primitive.h"

static const struct signature {
    const char *name;
    int first_output;
    int table; /* the index of the operand that is outside the nest, or -1 */
    const char *operands[PRIMITIVE_OPERANDS];
} signatures[] = {
    [-XG_OP_MAP] = {"map", 3, -1, {"a", "b", "c", "out"}},
    [-XG_OP_REDUCE] = {"reduce", 1, -1, {"a", "out"}},
    [-XG_OP_SCAN] = {"scan", 2, -1, {"terms", "keys", "sums", "maxima"}},
    [-XG_OP_GATHER] = {"gather", 2, 0, {"table", "index", "out"}},
    [-XG_OP_SCATTER] = {"scatter", 2, 2, {"source", "index", "table"}},
};

bool tape_reaches(xg_op op, xg_function function, uint32_t along)
{
    return op == XG_OP_MAP ? function != XG_FUNCTION_SELECT
                           : op == XG_OP_REDUCE && function == XG_FUNCTION_ADD && !(along & (along - 1));
}

static void run_on_tape(struct trial *trial, const struct primitive *call, const struct placed *placed)
{
    static const struct {
        xg_value *(*binary)(xg_tape *tape, xg_value *a, xg_value *b);
        xg_value *(*unary)(xg_tape *tape, xg_value *x);
    } functions[XG_FUNCTION_SELECT] = {
        [XG_FUNCTION_ADD].binary = xg_tape_add,
        [XG_FUNCTION_SUBTRACT].binary = xg_tape_subtract,
        [XG_FUNCTION_MULTIPLY].binary = xg_tape_multiply,
        [XG_FUNCTION_DIVIDE].binary = xg_tape_divide,
        [XG_FUNCTION_POW].binary = xg_tape_pow,
        [XG_FUNCTION_EXP].unary = xg_tape_exp,
        [XG_FUNCTION_LOG].unary = xg_tape_log,
        [XG_FUNCTION_ABS].unary = xg_tape_abs,
        [XG_FUNCTION_SIGN].unary = xg_tape_sign,
        [XG_FUNCTION_LESS].binary = xg_tape_less,
        [XG_FUNCTION_EQUAL].binary = xg_tape_equal,
    };
    const xg_tensor *out = &placed[signatures[-call->op].first_output].tensor;
    xg_tape *tape = trial_tape(trial, trial->context);
    xg_value *a = xg_tape_input(tape, &placed[0].tensor), *result = NULL;
    if (call->op == XG_OP_REDUCE)
        result =
            xg_tape_reshape(tape, xg_tape_sum(tape, a, __builtin_ctz(call->along)), out->rank, out->shape);
    else if (functions[call->function].unary)
        result = functions[call->function].unary(tape, a);
    else if (functions[call->function].binary)
        result = functions[call->function].binary(tape, a, xg_tape_input(tape, &placed[1].tensor));
    trial_check(trial, xg_tape_read(tape, result, out));
}

/* This stands in for the runtime, on a queue of its own. backend.h lets that queue use the context's
 * memory. */
struct launch {
    xg_call call; /* It comes first, so that give_scratch can find the rest. */
    xg_operand operands[PRIMITIVE_OPERANDS];
    struct trial *trial;
    xg_queue queue;
    xg_error error;
};

struct scratch {
    struct launch *launch;
    void *data;
};

static void release_scratch(void *object)
{
    struct scratch *scratch = object;
    scratch->launch->trial->backend->release(&scratch->launch->queue, scratch->data);
}

static xg_status give_scratch(const xg_call *call, uint64_t size, void **data)
{
    struct launch *launch = (struct launch *)call;
    struct scratch *scratch = trial_allocate(launch->trial, 1, sizeof *scratch);
    xg_status status = launch->trial->backend->allocate(&launch->queue, size ? size : 1, data);
    if (status == XG_OK) {
        *scratch = (struct scratch){launch, *data};
        trial_defer(launch->trial, release_scratch, scratch);
    }
    return status;
}

static void close_queue(void *object)
{
    struct launch *launch = object;
    launch->trial->backend->close(&launch->queue);
}

static void check_status(const struct launch *launch, xg_status status)
{
    if (status == XG_DECLINED)
        trial_fail(launch->trial, "the kernel declined, which a primitive may not");
    if (status != XG_OK)
        trial_fail(launch->trial, "%s: %s", xg_status_name(status), launch->error.message);
}

static struct launch *open_launch(struct trial *trial)
{
    struct launch *launch = trial_allocate(trial, 1, sizeof *launch);
    launch->trial = trial;
    launch->queue = (xg_queue){sizeof launch->queue, .error = &launch->error};
    const xg_device *device = xg_context_device(trial->context);
    xg_context_options options = *trial->options;
    options.device = xg_device_id(device);
    options.threads = xg_context_threads(trial->context);
    check_status(launch, trial->backend->open(&launch->queue, xg_device_index(device), &options));
    trial_defer(trial, close_queue, launch);
    return launch;
}

/* As in the runtime, a later entry replaces an earlier one. */
static xg_kernel *find_kernel(struct trial *trial, xg_op op, xg_dtype dtype)
{
    xg_kernel *kernel = NULL;
    for (const xg_kernel_entry *entry = trial->backend->kernels; entry->op; entry++)
        if (entry->op == op && xg_dtype_in(dtype, entry->dtypes))
            kernel = entry->kernel;
    if (!kernel)
        trial_fail(trial, "the device has %s, but no %s kernel for it", xg_dtype_name(dtype),
                   signatures[-op].name);
    return kernel;
}

static void run_kernel(struct trial *trial, const struct primitive *call, const struct placed *placed)
{
    xg_dtype dtype = call->operands[0].dtype;
    xg_kernel *kernel = find_kernel(trial, call->op, dtype);
    struct launch *launch = open_launch(trial);
    launch->call = (xg_call){sizeof launch->call,
                             call->op,
                             dtype,
                             call->shape.rank,
                             call->along,
                             .operands = launch->operands,
                             .function = call->function,
                             .scratch = give_scratch};
    memcpy(launch->call.extents, call->shape.extents, sizeof launch->call.extents);
    for (int i = 0; i < PRIMITIVE_OPERANDS; i++) {
        const xg_tensor *view = &placed[i].tensor;
        launch->operands[i] =
            (xg_operand){view->data, view->offset, view->dtype, .width = (uint16_t)call->operands[i].width};
        if (i == signatures[-call->op].table)
            launch->call.length = view->shape[0];
        else
            for (int axis = 0; axis < view->rank; axis++)
                launch->operands[i].strides[axis] = view->shape[axis] > 1 ? view->strides[axis] : 0;
    }
    trial_check(trial, xg_synchronize(trial->context));
    xg_status queued = kernel(&launch->queue, &launch->call),
              finished = trial->backend->wait(&launch->queue);
    check_status(launch, queued != XG_OK ? queued : finished);
}

void primitive_run(struct trial *trial, const struct primitive *call, struct array *results)
{
    const struct signature *signature = &signatures[-call->op];
    struct operand operands[PRIMITIVE_OPERANDS];
    struct placed placed[PRIMITIVE_OPERANDS] = {0};
    trial->notes[0] = '\0';
    for (int i = 0; i < PRIMITIVE_OPERANDS; i++) {
        if (!call->operands[i].dtype)
            continue;
        operands[i] = plain_operand(call->operands[i]);
        describe_operand(trial, signature->operands[i], &operands[i]);
        placed[i] = operand_place(trial, trial->context, &operands[i], i >= signature->first_output);
    }
    (tape_reaches(call->op, call->function, call->along) ? run_on_tape : run_kernel)(trial, call, placed);
    for (int i = 0; i < PRIMITIVE_OPERANDS; i++) {
        results[i] = (struct array){0};
        if (placed[i].operand && i >= signature->first_output)
            results[i] = placed_result(trial, &placed[i], signature->operands[i]);
        else if (placed[i].operand)
            placed_check_untouched(trial, &placed[i], signature->operands[i]);
    }
}

/* Notes the inputs that `element` of the `result` comes from, or the first few of them. */
static void note_inputs(struct trial *trial, const struct primitive *call, const struct array *result,
                        int64_t element)
{
    enum { MAX_SHOWN = 8 };
    const struct signature *signature = &signatures[-call->op];
    struct shape reduced = call->op == XG_OP_SCAN
                               ? shape_reduce(&call->shape, __builtin_ctz(call->along), true)
                               : result->shape;
    const int64_t *slices = broadcast_indices(trial, &reduced, &call->shape);
    int64_t slice = call->op == XG_OP_SCAN ? slices[element] : element;
    for (int i = 0; i < signature->first_output; i++) {
        if (!call->operands[i].dtype)
            continue;
        struct array input = array_broadcast(trial, &call->operands[i], &call->shape);
        trial_note(trial, "%s there:", signature->operands[i]);
        for (int64_t n = 0, shown = 0; n < input.count && shown <= MAX_SHOWN; n++) {
            if (slices[n] == slice && shown++ < MAX_SHOWN)
                trial_note(trial, " %.*Lg", decimal_digits(input.dtype), array_get(&input, n));
            else if (slices[n] == slice)
                trial_note(trial, " ...");
        }
        trial_note(trial, "\n");
    }
}

void primitive_check(struct trial *trial, const struct primitive *call, struct array *results)
{
    struct expected expected[PRIMITIVE_OPERANDS];
    primitive_run(trial, call, results);
    primitive_expect(trial, call, expected);
    for (int i = 0; i < PRIMITIVE_OPERANDS; i++) {
        if (!results[i].dtype)
            continue;
        int64_t wrong = expected[i].bits.dtype ? -1 : expected_first_wrong(&results[i], &expected[i]);
        if (wrong >= 0)
            note_inputs(trial, call, &results[i], wrong);
        expected_check(trial, signatures[-call->op].operands[i], &results[i], &expected[i], 1);
    }
}
