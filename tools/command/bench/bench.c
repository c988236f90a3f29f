/* `crossgrad bench` times ops, and compares their bandwidth with that of a copy. */
#include "tools/command/bench/measure.h"
#include "tools/command/command.h"
#include "tools/command/json.h"
#include "tools/conformance/suite.h"

#include <stdio.h>

enum {
    DEVICE,
    OP,
    DTYPE,
    SHAPE,
    ORDER,
    MASK,
    PATTERN,
    DENSITY,
    VALUE,
    OUT_GRAD,
    WITHOUT,
    ACCUMULATE,
    FILL,
    AXIS,
    P,
    EXCLUSIVE,
    REVERSE,
    CAUSAL,
    SMOOTHING,
    TENSORS,
    WIDE,
    KERNELS,
    SECONDS,
    JSON
};

struct bench {
    struct workload_options workload;
    uint64_t ops, dtypes, choices; /* sets; a choice is an index of `contexts` */
    double seconds;
    struct json *json; /* NULL for text */
    xg_context *contexts[KERNEL_CHOICES];
};

/* A job times one op in one dtype. Its contexts are those of the benchmark that support the pair, and NULL
 * for the others. */
struct job {
    const struct bench *bench;
    xg_op op;
    xg_dtype dtype;
    xg_context *contexts[KERNEL_CHOICES];
    int64_t bytes;
    struct timings timings;
};

static const char *pattern_name(int pattern)
{
    static const char *const names[PATTERNS] = {"random", "runs", "causal", "padding"};
    return pattern < PATTERNS ? names[pattern] : NULL;
}

static const char *choice_name(int choice)
{
    static const char *const names[KERNEL_CHOICES] = {NULL, "auto", "fused", "composite"};
    return choice < KERNEL_CHOICES ? names[choice] : NULL;
}

static struct shape shape_option(const struct arguments *arguments, int option, struct shape otherwise)
{
    struct shape shape = {0};
    if (!arguments->values[option])
        return otherwise;
    if (strcmp(arguments->values[option], "scalar") != 0)
        shape.rank = list_option(arguments, option, shape.extents);
    double count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= (double)shape.extents[axis];
    if (count < 1 || count > 0x1p48)
        refuse_option(arguments, option, "a shape of 1 to 2^48 elements");
    return shape;
}

static struct shape narrower_option(const struct arguments *arguments, int option, const struct shape *full,
                                    struct shape otherwise)
{
    struct shape shape = shape_option(arguments, option, otherwise);
    if (!shape_broadcasts_to(&shape, full))
        refuse_option(arguments, option, "a shape that broadcasts to that of --shape");
    return shape;
}

static double share_option(const struct arguments *arguments, int option, double otherwise)
{
    double share = number_option(arguments, option, otherwise);
    if (share < 0 || share > 1)
        refuse_option(arguments, option, "a number from 0 to 1");
    return share;
}

static void read_order(const struct arguments *arguments, struct workload_options *options)
{
    int rank = options->shape.rank;
    for (int axis = 0; axis < rank; axis++)
        options->order[axis] = axis;
    int count = arguments->values[ORDER] ? list_option(arguments, ORDER, options->order) : rank;
    uint64_t seen = 0;
    for (int i = 0; i < count; i++)
        seen |= options->order[i] < rank ? BIT(options->order[i]) : 0;
    if (count != rank || seen != BIT(rank) - 1)
        refuse_option(arguments, ORDER, "each axis of --shape once");
}

static void read_mask(const struct arguments *arguments, struct workload_options *options)
{
    options->mask = narrower_option(arguments, MASK, &options->shape, options->shape);
    uint64_t patterns = set_option(arguments, PATTERN, pattern_name, BIT(PATTERN_RANDOM));
    while (patterns != BIT(options->pattern))
        if (++options->pattern == PATTERNS)
            refuse_option(arguments, PATTERN, "one pattern");
    options->density = share_option(arguments, DENSITY, 0.5);
    options->filled = arguments->values[FILL];
    options->fill = number_option(arguments, FILL, 0);
}

static struct bench read_options(const struct arguments *arguments)
{
    const char *const *values = arguments->values;
    struct bench bench = {
        .ops = set_option(arguments, OP, xg_op_name, ~BIT(XG_OP_COPY)),
        .dtypes = set_option(arguments, DTYPE, xg_dtype_name, BIT(XG_FLOAT32)),
        .choices = set_option(arguments, KERNELS, choice_name, BIT(0)),
        .seconds = number_option(arguments, SECONDS, 0.5),
    };
    if (bench.seconds < 0 || isinf(bench.seconds))
        refuse_option(arguments, SECONDS, "a finite number, 0 or more");

    struct workload_options *options = &bench.workload;
    options->shape = shape_option(arguments, SHAPE, (struct shape){2, {65536, 1024}});
    options->value = narrower_option(arguments, VALUE, &options->shape, (struct shape){0});
    options->out_grad = shape_option(arguments, OUT_GRAD, (struct shape){0});
    options->broadcast_out_grad = values[OUT_GRAD];
    options->without = set_option(arguments, WITHOUT, optional_operand_name, 0);
    options->accumulate = values[ACCUMULATE];
    options->causal = values[CAUSAL];
    options->wide = values[WIDE];
    options->attributes =
        (xg_attributes){.scale = 0.125, .ignore = -100, .limit = 1, .a = -0.001, .b = 0.999};
    read_order(arguments, options);
    read_mask(arguments, options);

    int axes = options->shape.rank > 0 ? options->shape.rank : 1;
    bool all_axes = values[AXIS] && strcmp(values[AXIS], "all") == 0;
    options->attributes.axis =
        all_axes ? XG_ALL_AXES : (int)integer_option(arguments, AXIS, -axes, axes - 1, -1);
    options->attributes.flags =
        (values[EXCLUSIVE] ? XG_SCAN_EXCLUSIVE : 0) | (values[REVERSE] ? XG_SCAN_REVERSE : 0);
    options->attributes.p = number_option(arguments, P, 2);
    options->attributes.smoothing = share_option(arguments, SMOOTHING, 0);
    options->attributes.count = (size_t)integer_option(arguments, TENSORS, 1, 1000000, 300);
    return bench;
}

static void print_heading(const struct bench *bench, const xg_context *context)
{
    const xg_device *device = xg_context_device(context);
    const struct shape *shape = &bench->workload.shape;
    const char *variant = xg_context_variant(context);
    struct json *json = bench->json;
    if (!json) {
        printf("%s: %s%s%s", xg_device_id(device), xg_device_name(device), *variant ? ", " : "", variant);
        if (is_cpu(context))
            printf(", %d thread%s", xg_context_threads(context),
                   xg_context_threads(context) > 1 ? "s" : "");
        printf("; shape %s\n%-19s %-10s %-9s %10s %10s %8s %9s %6s\n",
               list_text(shape->rank, shape->extents).text, "op", "dtype", "kernels", "time", "MB", "GB/s",
               "copy GB/s", "share");
        return;
    }
    json_open(json, "device", '{');
    json_device(json, device);
    json_string(json, "variant", variant);
    json_integer(json, "threads", xg_context_threads(context));
    json_close(json, '}');
    json_open(json, "shape", '[');
    for (int axis = 0; axis < shape->rank; axis++)
        json_integer(json, NULL, shape->extents[axis]);
    json_close(json, ']');
    json_open(json, "results", '[');
}

static void print_result(const struct job *job, int choice, enum verdict verdict, const char *message)
{
    static const char *const statuses[] = {
        [PASSED] = "measured", [FAILED] = "failed", [SKIPPED] = "skipped"};
    const char *kernels = choice ? choice_name(choice) : "default";
    double seconds = job->timings.op[choice], speed = (double)job->bytes / seconds;
    double copy_speed = (double)job->timings.copy_bytes / job->timings.copy;
    struct json *json = job->bench->json;
    if (!json) {
        printf("%-19s %-10s %-9s ", xg_op_name(job->op), xg_dtype_name(job->dtype), kernels);
        if (verdict == PASSED)
            printf("%7.3f %s %10.3f %8.2f %9.2f %6.2f\n", seconds * (seconds < 1e-3 ? 1e6 : 1e3),
                   seconds < 1e-3 ? "us" : "ms", (double)job->bytes / 1e6, speed / 1e9, copy_speed / 1e9,
                   speed / copy_speed);
        else
            printf("%s: %s\n", statuses[verdict], message);
        fflush(stdout);
        return;
    }
    json_open(json, NULL, '{');
    json_string(json, "op", xg_op_name(job->op));
    json_string(json, "dtype", xg_dtype_name(job->dtype));
    json_string(json, "kernels", kernels);
    json_string(json, "status", statuses[verdict]);
    if (verdict == PASSED) {
        json_number(json, "seconds", seconds);
        json_integer(json, "bytes", job->bytes);
        json_number(json, "bandwidth", speed);
        json_number(json, "copy_bandwidth", copy_speed);
        json_number(json, "share", speed / copy_speed);
    } else {
        json_string(json, "message", message);
    }
    json_close(json, '}');
}

static void time_job(struct trial *trial, void *argument)
{
    struct job *job = argument;
    struct workload workload;
    workload_prepare(trial, &job->bench->workload, job->op, job->dtype, &workload);
    job->bytes = workload.bytes;
    job->timings = measure(trial, &workload, job->contexts, job->bench->seconds);
}

static enum verdict run_job(const struct bench *bench, xg_context *setup, xg_op op, xg_dtype dtype)
{
    struct job job = {.bench = bench, .op = op, .dtype = dtype};
    struct trial trial = {.context = setup, .verdict = SKIPPED};
    bool any = false;
    for (int choice = 0; choice < KERNEL_CHOICES; choice++) {
        if (bench->contexts[choice] && xg_supports(bench->contexts[choice], op, dtype)) {
            job.contexts[choice] = bench->contexts[choice];
            any = true;
        }
    }
    if (any)
        trial_run(&trial, time_job, &job);
    for (int choice = 0; choice < KERNEL_CHOICES; choice++) {
        if (job.contexts[choice])
            print_result(&job, choice, trial.verdict, trial.message);
        else if (bench->contexts[choice])
            print_result(&job, choice, SKIPPED, NO_KERNEL);
        /* Free the cached scratch memory, because the next op will need other sizes. */
        if (job.contexts[choice])
            (void)xg_memory_trim(job.contexts[choice]);
    }
    (void)xg_memory_trim(setup);
    return trial.verdict;
}

static enum exit_status run_jobs(struct bench *bench, xg_context *setup, bool as_json)
{
    struct json json = as_json ? json_begin() : (struct json){0};
    int counts[VERDICTS] = {0};
    bench->json = as_json ? &json : NULL;
    print_heading(bench, setup);
    for (xg_op op = 1; op < XG_OP_END; op++)
        for (xg_dtype dtype = 1; dtype < XG_DTYPE_END; dtype++)
            if (bench->ops & BIT(op) && bench->dtypes & xg_signature_of(op)->dtypes & BIT(dtype))
                counts[run_job(bench, setup, op, dtype)]++;
    if (as_json) {
        json_close(&json, ']');
        json_close(&json, '}');
    }
    bench->json = NULL;
    if (counts[FAILED])
        return EXIT_FAILED;
    return counts[PASSED] ? EXIT_OK : complain(EXIT_NOTHING_RAN, "nothing was measured");
}

static enum exit_status run_bench(const struct arguments *arguments)
{
    struct bench bench = read_options(arguments);
    xg_context_options options = {
        .struct_size = sizeof options, .device = arguments->values[DEVICE], .kernels = XG_KERNELS_AUTO};
    /* This context owns and fills the operands, whichever kernels the timed contexts are limited to. */
    xg_context *setup;
    xg_status status = xg_context_create(&options, &setup);
    for (options.kernels = 0; options.kernels < KERNEL_CHOICES && status == XG_OK; options.kernels++) {
        options.device = xg_device_id(xg_context_device(setup));
        if (bench.choices & BIT(options.kernels))
            status = xg_context_create(&options, &bench.contexts[options.kernels]);
    }
    enum exit_status result = status == XG_OK ? run_jobs(&bench, setup, arguments->values[JSON])
                                              : complain(exit_status_of(status), "%s", xg_last_error());
    for (int choice = 0; choice < KERNEL_CHOICES; choice++)
        xg_context_destroy(bench.contexts[choice]);
    xg_context_destroy(setup);
    return result;
}

const struct command bench_command = {
    .name = "bench",
    .summary = "Time the ops against the device's own copy.",
    .options =
        {
            [DEVICE] = {"device", "ID", "the device to time (default: the one the environment selects)"},
            [OP] = {"op", "LIST", "these ops (default: all but copy)"},
            [DTYPE] = {"dtype", "LIST", "in these dtypes (default: float32)"},
            [SHAPE] = {"shape", "SHAPE", "of x: extents with commas, or `scalar` (default: 65536,1024)"},
            [ORDER] = {"order", "AXES", "the axes in memory, outermost first (default: row-major)"},
            [MASK] = {"mask", "SHAPE", "of the mask (default: that of x)"},
            [PATTERN] = {"pattern", "NAME", "of the mask: random (default), runs, causal or padding"},
            [DENSITY] = {"density", "SHARE", "of the mask that is true (default: 0.5)"},
            [VALUE] = {"value", "SHAPE", "of value and value_grad (default: scalar)"},
            [OUT_GRAD] = {"out-grad", "SHAPE", "broadcast out_grad from this shape, with zero strides"},
            [WITHOUT] = {"without", "LIST", "pass NULL for these optional operands, such as value_grad"},
            [ACCUMULATE] = {"accumulate", NULL, "add the gradients to their outputs"},
            [FILL] = {"fill", "NUMBER", "put this, such as -inf, in x where the mask is true"},
            [AXIS] = {"axis", "N", "the axis, or `all` (default: -1)"},
            [P] = {"p", "NUMBER", "the order of the norm (default: 2)"},
            [EXCLUSIVE] = {"exclusive", NULL, "scan exclusively"},
            [REVERSE] = {"reverse", NULL, "scan in reverse"},
            [CAUSAL] = {"causal", NULL, "hide the future from masked_softmax"},
            [SMOOTHING] = {"smoothing", "SHARE", "of cross_entropy's target (default: 0)"},
            [TENSORS] = {"tensors", "N", "cut x into a list of this many (default: 300)"},
            [WIDE] = {"wide", NULL, "beside 16-bit data, use float32 wherever an op allows it"},
            [KERNELS] = {"kernels", "LIST", "time auto, fused or composite, side by side"},
            [SECONDS] = {"seconds", "S", "for each op and dtype, after warming up (default: 0.5)"},
            [JSON] = {"json", NULL, "print JSON"},
        },
    .run = run_bench,
};
