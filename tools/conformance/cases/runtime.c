/* Checks what the runtime promises on every device: memory reuse and limits, the order of calls, events,
 * threads, and deferred errors. */
#include "tools/conformance/cases/refusals.h"
#include "tools/conformance/literal.h"
#include "tools/conformance/plan.h"

#include <inttypes.h>
#include <pthread.h>

/* Places the operand that `text` describes on the trial's context. It is float32 unless `text` names a
 * dtype. */
static struct placed place(struct trial *trial, const char *text)
{
    struct operand *operand = trial_allocate(trial, 1, sizeof *operand);
    *operand = literal_operand(trial, text, XG_FLOAT32, NULL);
    return operand_place(trial, trial->context, operand, true);
}

static xg_tensor tensor_of(struct trial *trial, const char *text)
{
    return place(trial, text).tensor;
}

static void check_holds(struct trial *trial, xg_context *context, const xg_tensor *tensor, const char *text)
{
    struct expected expected = {.bits = literal_operand(trial, text, XG_FLOAT32, NULL).array};
    struct array result = junk_array(trial, expected.bits.dtype, &expected.bits.shape);
    xg_tensor target = array_view(&result);
    trial_check(trial, xg_copy(context, tensor, &target));
    expected_check(trial, "the result", &result, &expected, 1);
}

static xg_memory_stats memory_stats(struct trial *trial, xg_context *context)
{
    xg_memory_stats stats = {.struct_size = sizeof stats};
    trial_check(trial, xg_memory_get_stats(context, &stats));
    return stats;
}

static void check_equal(struct trial *trial, const char *what, uint64_t value, uint64_t expected)
{
    if (value != expected)
        trial_fail(trial, "%s is %" PRIu64 ", not %" PRIu64, what, value, expected);
}

static void freed_memory_is_reused(struct trial *trial)
{
    xg_context *context = trial_context(trial, trial->options);
    for (int round = 0; round < 3; round++) {
        xg_tensor tensor;
        trial_check(trial, xg_tensor_alloc(context, XG_FLOAT32, 1, (int64_t[]){5000}, &tensor));
        uint64_t in_use = memory_stats(trial, context).in_use;
        if (in_use < 20000)
            trial_fail(trial, "a tensor of 20000 bytes counts as %" PRIu64, in_use);
        xg_tensor_free(context, &tensor);
        xg_memory_stats stats = memory_stats(trial, context);
        check_equal(trial, "the memory in use after a free", stats.in_use, 0);
        check_equal(trial, "the memory cached after a free", stats.cached, in_use);
        check_equal(trial, "the number of allocations", stats.allocations, 1);
    }
    trial_check(trial, xg_memory_trim(context));
    check_equal(trial, "the memory cached after a trim", memory_stats(trial, context).cached, 0);
}

static void a_warm_call_allocates_nothing(struct trial *trial)
{
    trial_need(trial, XG_OP_MASKED_FILL_GRAD, XG_FLOAT32);
    xg_tensor mask = tensor_of(trial, "bool host [1500] 1 0 0"), out_grad = tensor_of(trial, "[1500] 2");
    xg_tensor x_grad = tensor_of(trial, "[1500]"), value_grad = tensor_of(trial, "[]");
    xg_memory_stats stats[2];
    for (int round = 0; round < 2; round++) {
        trial_check(trial, xg_masked_fill_grad(trial->context, &mask, &out_grad, &x_grad, &value_grad));
        stats[round] = memory_stats(trial, trial->context);
    }
    check_equal(trial, "the number of allocations", stats[1].allocations, stats[0].allocations);
    check_equal(trial, "the memory in use", stats[1].in_use, stats[0].in_use);
    check_holds(trial, trial->context, &value_grad, "1000");
}

static void the_cache_gives_way_to_the_limit(struct trial *trial)
{
    xg_context_options options = *trial->options;
    options.memory_limit = 1 << 20;
    xg_context *context = trial_context(trial, &options);
    xg_tensor tensor;
    trial_check(trial, xg_tensor_alloc(context, XG_UINT8, 1, (int64_t[]){1 << 19}, &tensor));
    xg_tensor_free(context, &tensor);
    trial_tensor(trial, context, XG_UINT8, 1, (int64_t[]){1 << 20});
    check_refusal(trial, xg_tensor_alloc(context, XG_UINT8, 1, (int64_t[]){1 << 19}, &tensor),
                  XG_ERROR_OUT_OF_MEMORY, 0, "xg_tensor_alloc");
}

static void refuses_more_memory_than_there_is(struct trial *trial)
{
    xg_tensor tensor;
    check_refusal(trial,
                  xg_tensor_alloc(trial->context, XG_INT16, 1, (int64_t[]){INT64_C(1) << 56}, &tensor),
                  XG_ERROR_OUT_OF_MEMORY, 0, "xg_tensor_alloc");
}

/* Each step fills one more column into a new tensor. It then frees the old tensor and overwrites the host
 * operands at once, which must not affect a call that is still queued. */
static void calls_take_effect_in_order(struct trial *trial)
{
    enum { STEPS = 8 };
    trial_need(trial, XG_OP_MASKED_FILL, XG_FLOAT32);
    xg_context *context = trial_context(trial, trial->options);
    float value = 0;
    bool bits[STEPS] = {0};
    xg_tensor scalar = xg_host_tensor(&value, XG_FLOAT32, 0, NULL), x;
    xg_tensor mask = xg_host_tensor(bits, XG_BOOL, 1, (int64_t[]){STEPS});
    trial_check(trial, xg_tensor_alloc(context, XG_FLOAT32, 2, (int64_t[]){64, STEPS}, &x));
    trial_check(trial, xg_copy(context, &scalar, &x));
    for (int step = 0; step < STEPS; step++) {
        xg_tensor out;
        trial_check(trial, xg_tensor_alloc(context, XG_FLOAT32, 2, x.shape, &out));
        bits[step] = true;
        value = (float)step + 1;
        trial_check(trial, xg_masked_fill(context, &x, &mask, &scalar, &out));
        bits[step] = false;
        value = -1;
        xg_tensor_free(context, &x);
        x = out;
    }
    check_holds(trial, context, &x, "[64, 8] 1 2 3 4 5 6 7 8");
}

static xg_event *record_event(struct trial *trial)
{
    xg_event *event = trial_event(trial, trial->context);
    trial_check(trial, xg_event_record(event));
    return event;
}

static void an_event_orders_two_contexts(struct trial *trial)
{
    xg_context_options options = *trial->options;
    options.device = xg_device_id(xg_context_device(trial->context));
    xg_context *other = trial_context(trial, &options);
    xg_tensor source = tensor_of(trial, "[3] 4 5 6"), shared = tensor_of(trial, "[500, 3]");
    xg_event *start = record_event(trial);
    trial_check(trial, xg_copy(trial->context, &source, &shared));
    xg_event *end = record_event(trial);
    trial_check(trial, xg_context_wait_event(other, end));
    check_holds(trial, other, &shared, "[500, 3] 4 5 6");

    bool reached;
    double seconds;
    trial_check(trial, xg_event_elapsed(start, end, &seconds));
    trial_check(trial, xg_event_query(end, &reached));
    if (!reached || !(seconds >= 0))
        trial_fail(trial, "after a wait the event is %sreached, %g s from an earlier one",
                   reached ? "" : "not ", seconds);
}

/* Each thread has its own numbers, so that state which a backend shares between queues mixes them up. */
struct worker {
    struct trial trial;
    const char *out_grad, *value_grad;
};

static void sum_repeatedly(struct trial *trial, void *argument)
{
    const struct worker *worker = argument;
    xg_tensor mask = tensor_of(trial, "bool [3000] 1 0 0"), out_grad = tensor_of(trial, worker->out_grad);
    for (int round = 0; round < 8; round++) {
        xg_tensor value_grad = tensor_of(trial, "[]");
        trial_check(trial, xg_masked_fill_grad(trial->context, &mask, &out_grad, NULL, &value_grad));
        check_holds(trial, trial->context, &value_grad, worker->value_grad);
    }
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    trial_run(&worker->trial, sum_repeatedly, worker);
    return NULL;
}

static void two_threads_use_two_contexts(struct trial *trial)
{
    trial_need(trial, XG_OP_MASKED_FILL_GRAD, XG_FLOAT32);
    struct worker own = {{.context = trial->context}, "[3000] 2", "2000"};
    struct worker other = {{.context = trial_context(trial, trial->options)}, "[3000] 3", "3000"};
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, &other) != 0)
        trial_skip(trial, "no thread can be started");
    work(&own);
    pthread_join(thread, NULL);
    if (own.trial.verdict == FAILED || other.trial.verdict == FAILED)
        trial_fail(trial, "%s", own.trial.verdict == FAILED ? own.trial.message : other.trial.message);
}

static void copies_cross_between_contexts(struct trial *trial)
{
    xg_tensor source = tensor_of(trial, "[2, 3] {1, 2} 1 2 3 4 5 6"), back = tensor_of(trial, "[2, 3]");
    xg_tensor on_cpu = trial_tensor(trial, trial->cpu, XG_INT64, 2, source.shape);
    trial_check(trial, xg_copy_between(trial->context, &source, trial->cpu, &on_cpu));
    trial_check(trial, xg_copy_between(trial->cpu, &on_cpu, trial->context, &back));
    check_holds(trial, trial->context, &back, "[2, 3] 1 2 3 4 5 6");
}

/* The slice makes each transfer start at an offset, and the guards show one that goes astray. */
static void pinned_memory_is_copied_in_order(struct trial *trial)
{
    xg_context *context = trial_context(trial, trial->options);
    struct placed placed = place(trial, "[4] 1 2 3 4");
    xg_tensor pinned, middle = xg_tensor_slice(&placed.tensor, 0, 1, 3, 1);
    trial_check(trial, xg_tensor_alloc_pinned(context, XG_FLOAT32, 1, (int64_t[]){6}, &pinned));
    memcpy(pinned.data, (float[]){7, 8, 0, 0, 0, 0}, 6 * sizeof(float));
    xg_tensor source = xg_tensor_slice(&pinned, 0, 0, 2, 1), target = xg_tensor_slice(&pinned, 0, 2, 6, 1);
    trial_check(trial, xg_copy_async(context, &source, &middle));
    trial_check(trial, xg_copy_async(context, &placed.tensor, &target));
    trial_check(trial, xg_synchronize(context));
    check_holds(trial, trial->cpu, &pinned, "[6] 7 8 1 7 8 4");
    placed_result(trial, &placed, "the device's tensor");
}

static void interleaved_views_do_not_overlap(struct trial *trial)
{
    trial_need(trial, XG_OP_MASKED_FILL_GRAD, XG_FLOAT32);
    xg_tensor mask = tensor_of(trial, "bool [2] 1 0"), both = tensor_of(trial, "[2, 4] 5 6 9 9 7 8 9 9");
    xg_tensor left = xg_tensor_slice(&both, 1, 0, 2, 1), right = xg_tensor_slice(&both, 1, 2, 4, 1);
    trial_check(trial, xg_masked_fill_grad(trial->context, &mask, &left, &right, NULL));
    check_holds(trial, trial->context, &both, "[2, 4] 5 6 0 6 7 8 0 8");
}

/* Makes a call whose mistake shows only in its data, and which is to be refused with `words` in the
 * message. The cpu must refuse it at once and leave the outputs alone. A device that would have to wait may
 * report it when the context next synchronizes. */
static void check_late_refusal(struct trial *trial, xg_op op, const char *const texts[XG_MAX_OPERANDS],
                               const char *words)
{
    trial_need(trial, op, XG_FLOAT32);
    struct test_case test = literal_case(trial, op, XG_FLOAT32, texts, (xg_attributes){.axis = -1});
    case_need_dtypes(trial, &test);
    struct placed placed[XG_MAX_OPERANDS];
    const xg_tensor *tensors[XG_MAX_OPERANDS] = {0};
    bool may_defer = true;
    for (int i = 0; i < XG_MAX_OPERANDS; i++) {
        if (!texts[i])
            continue;
        placed[i] = operand_place(trial, trial->context, &test.operands[i], true);
        tensors[i] = &placed[i].tensor;
        may_defer = may_defer && !(is_output(test.signature, i) && placed[i].host);
    }
    xg_status status = xg_call_op(trial->context, op, tensors, test.attributes);
    if (status == XG_OK && may_defer)
        status = xg_synchronize(trial->context);
    check_refusal(trial, status, XG_ERROR_INVALID_ARGUMENT, op, words);
    for (int i = xg_first_output(test.signature); i < XG_MAX_OPERANDS; i++) {
        if (texts[i] && trial->on_cpu)
            placed_check_untouched(trial, &placed[i], operand_name(&test, i));
        else if (texts[i])
            placed_result(trial, &placed[i], operand_name(&test, i));
    }
}

#define OPERANDS(...) ((const char *[XG_MAX_OPERANDS]){__VA_ARGS__})

static void refuses_an_out_of_the_wrong_length(struct trial *trial)
{
    const char *x = "[6, 7] 3", *mask = "[6, 7] 1";
    check_late_refusal(trial, XG_OP_MASKED_SELECT, OPERANDS(x, mask, "[0]"), "42 0");
    check_late_refusal(trial, XG_OP_MASKED_SELECT, OPERANDS(x, mask, "[39]"), "42 39");
    check_late_refusal(trial, XG_OP_MASKED_SELECT, OPERANDS(x, mask, "[57]"), "42 57");
    check_late_refusal(trial, XG_OP_MASKED_SELECT, OPERANDS(x, mask, "host [39]"), "42 39");
}

static void refuses_an_out_grad_of_the_wrong_length(struct trial *trial)
{
    const char *mask = "[6, 7] 1", *x_grad = "[6, 7]";
    check_late_refusal(trial, XG_OP_MASKED_SELECT_GRAD, OPERANDS(mask, "[0]", x_grad), "42 0");
    check_late_refusal(trial, XG_OP_MASKED_SELECT_GRAD, OPERANDS(mask, "[39] 3", x_grad), "42 39");
    check_late_refusal(trial, XG_OP_MASKED_SELECT_GRAD, OPERANDS(mask, "[57] 3", x_grad), "42 57");
}

static void refuses_a_source_of_the_wrong_length(struct trial *trial)
{
    const char *full = "[6, 7] 3", *mask = "[6, 7] 1";
    check_late_refusal(trial, XG_OP_MASKED_SCATTER, OPERANDS(full, mask, "[39] 5", "[6, 7]"),
                       "source 42 39");
    check_late_refusal(trial, XG_OP_MASKED_SCATTER_GRAD, OPERANDS(mask, full, "[6, 7]", "[57]"),
                       "source_grad 42 57");
}

/* The last label would be valid if only its low 32 bits were read. */
static void refuses_a_label_outside_the_axis(struct trial *trial)
{
    const char *x = "[3, 70] 1 2";
    check_late_refusal(trial, XG_OP_CROSS_ENTROPY, OPERANDS(x, "[3] 0 70 69", "[3]"), "label 70");
    if (trial_has_dtype(trial, XG_INT32))
        check_late_refusal(trial, XG_OP_CROSS_ENTROPY, OPERANDS(x, "int32 [3] 0 1 -100", "host"),
                           "-100 70");
    check_late_refusal(trial, XG_OP_CROSS_ENTROPY_GRAD,
                       OPERANDS(x, "[3] 4294967297 0 0", NULL, "[3]", "[3, 70]"), "4294967297 70");
}

/* The generated cases cut a list out of one tensor, so theirs never differ in dtype or place. */
static void a_list_mixes_dtypes_and_places(struct trial *trial)
{
    for (xg_dtype dtype = XG_FLOAT16; dtype <= XG_FLOAT32; dtype++) {
        trial_need(trial, XG_OP_TOTAL_NORM, dtype);
        trial_need(trial, XG_OP_CLIP_BY_NORM, dtype);
    }
    xg_tensor list[] = {tensor_of(trial, "float16 [16] 1"), tensor_of(trial, "host [2, 2] {1, 3} -2"),
                        tensor_of(trial, "[0]"), tensor_of(trial, "bfloat16 [3] 8")};
    xg_tensor norm = tensor_of(trial, "[]");
    trial_check(trial, xg_total_norm(trial->context, COUNT_OF(list), list, 0, &norm));
    check_holds(trial, trial->context, &norm, "23");
    trial_check(trial, xg_total_norm(trial->context, COUNT_OF(list), list, INFINITY, &norm));
    check_holds(trial, trial->context, &norm, "8");
    trial_check(trial, xg_clip_by_norm(trial->context, COUNT_OF(list), list, &norm, 2, list));
    check_holds(trial, trial->context, &list[0], "float16 [16] 0.25");
    check_holds(trial, trial->context, &list[1], "[2, 2] -0.5");
    check_holds(trial, trial->context, &list[3], "bfloat16 [3] 2");
}

/* When two calls fail on the device, only the first error is reported, by the next call that writes host
 * memory. A second report would fail the copy in check_refusal. */
static void a_deferred_error_comes_once(struct trial *trial)
{
    trial_need(trial, XG_OP_MASKED_SELECT, XG_FLOAT32);
    xg_tensor x = tensor_of(trial, "[42] 3"), mask = tensor_of(trial, "bool 1");
    xg_tensor first = tensor_of(trial, "[39]"), second = tensor_of(trial, "[57]");
    xg_tensor host = tensor_of(trial, "host [42]");
    xg_status status = xg_masked_select(trial->context, &x, &mask, &first, NULL);
    if (status == XG_OK) {
        trial_check(trial, xg_masked_select(trial->context, &x, &mask, &second, NULL));
        status = xg_copy(trial->context, &x, &host);
    }
    check_refusal(trial, status, XG_ERROR_INVALID_ARGUMENT, XG_OP_MASKED_SELECT, "42 39");
}

struct runtime_check {
    const char *name;
    void (*run)(struct trial *trial);
};

static const struct runtime_check checks[] = {
    {"freed-memory-is-reused", freed_memory_is_reused},
    {"a-warm-call-allocates-nothing", a_warm_call_allocates_nothing},
    {"the-cache-gives-way-to-the-limit", the_cache_gives_way_to_the_limit},
    {"refuses-more-memory-than-there-is", refuses_more_memory_than_there_is},
    {"calls-take-effect-in-order", calls_take_effect_in_order},
    {"an-event-orders-two-contexts", an_event_orders_two_contexts},
    {"two-threads-use-two-contexts", two_threads_use_two_contexts},
    {"copies-cross-between-contexts", copies_cross_between_contexts},
    {"pinned-memory-is-copied-in-order", pinned_memory_is_copied_in_order},
    {"interleaved-views-do-not-overlap", interleaved_views_do_not_overlap},
    {"refuses-an-out-of-the-wrong-length", refuses_an_out_of_the_wrong_length},
    {"refuses-an-out-grad-of-the-wrong-length", refuses_an_out_grad_of_the_wrong_length},
    {"refuses-a-source-of-the-wrong-length", refuses_a_source_of_the_wrong_length},
    {"refuses-a-label-outside-the-axis", refuses_a_label_outside_the_axis},
    {"a-list-mixes-dtypes-and-places", a_list_mixes_dtypes_and_places},
    {"a-deferred-error-comes-once", a_deferred_error_comes_once},
};

static void run_check(struct trial *trial, const struct planned_case *planned)
{
    trial_need_dtype(trial, XG_FLOAT32);
    checks[planned->number].run(trial);
}

void plan_runtime_checks(struct plan *plan)
{
    for (int i = 0; i < COUNT_OF(checks); i++)
        plan_add(plan, QUICK, (struct planned_case){GROUP_RUNTIME, .run = run_check, .number = i}, "%s",
                 checks[i].name);
}
