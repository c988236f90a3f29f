#include "tests/drivers/workload.h"

#include <crossgrad/tape.h>
#include <math.h>
#include <stdlib.h>

typedef struct views {
    xg_tensor x, gradient, out, total, value, count, mask, third;
    xg_tensor packed_gradient, packed_out; /* as long as `third` selects */
} views;

static xg_status copy(xg_context *context, const views *v)
{
    xg_tensor backwards = xg_tensor_slice(&v->x, 1, COLUMNS - 1, -1, -1);
    return xg_copy(context, &backwards, &v->out);
}

static xg_status fill(xg_context *context, const views *v)
{
    return xg_masked_fill(context, &v->x, &v->mask, &v->value, &v->out);
}

static xg_status fill_grad(xg_context *context, const views *v)
{
    return xg_masked_fill_grad(context, &v->mask, &v->gradient, &v->out, &v->total);
}

static xg_status select_counting(xg_context *context, const views *v)
{
    return xg_masked_select(context, &v->x, &v->mask, &v->out, &v->count);
}

static xg_status fill_with_host_value(xg_context *context, const views *v)
{
    xg_tensor value = xg_host_tensor(&(double){-7}, XG_FLOAT64, 0, NULL);
    return xg_masked_fill(context, &v->x, &v->mask, &value, &v->out);
}

static xg_status fill_grad_accumulating(xg_context *context, const views *v)
{
    views adding = *v;
    adding.out.flags = adding.total.flags = XG_TENSOR_ACCUMULATE;
    return fill_grad(context, &adding);
}

static xg_status select_exactly(xg_context *context, const views *v)
{
    return xg_masked_select(context, &v->x, &v->third, &v->packed_out, NULL);
}

static xg_status select_grad_counting(xg_context *context, const views *v)
{
    return xg_masked_select_grad(context, &v->mask, &v->gradient, &v->out, &v->count);
}

static xg_status select_grad_exactly(xg_context *context, const views *v)
{
    return xg_masked_select_grad(context, &v->third, &v->packed_gradient, &v->out, NULL);
}

static xg_status softmax(xg_context *context, const views *v)
{
    return xg_softmax(context, &v->x, XG_ALL_AXES, &v->out);
}

static xg_status softmax_grad(xg_context *context, const views *v)
{
    return xg_softmax_grad(context, &v->x, &v->gradient, XG_ALL_AXES, &v->out);
}

static xg_status logcumsumexp(xg_context *context, const views *v)
{
    return xg_logcumsumexp(context, &v->x, XG_ALL_AXES, 0, &v->out);
}

static xg_status logcumsumexp_grad(xg_context *context, const views *v)
{
    return xg_logcumsumexp_grad(context, &v->x, &v->gradient, XG_ALL_AXES, 0, &v->out);
}

static xg_status p_norm(xg_context *context, const views *v)
{
    return xg_p_norm(context, &v->x, 3, XG_ALL_AXES, &v->total);
}

static xg_status p_norm_grad(xg_context *context, const views *v)
{
    return xg_p_norm_grad(context, &v->x, NULL, &v->value, 3, XG_ALL_AXES, &v->out);
}

static xg_status tape_gradient(xg_context *context, const views *v)
{
    xg_tape *tape;
    xg_status status = xg_tape_create(context, &tape);
    if (status != XG_OK)
        return status;
    xg_value *x = xg_tape_input(tape, &v->x), *x_grad;
    xg_value *filled =
        xg_tape_masked_fill(tape, x, xg_tape_input(tape, &v->mask), xg_tape_input(tape, &v->value));
    xg_tape_gradient(tape, xg_tape_multiply(tape, filled, filled), NULL, 1, &x, 0, &x_grad);
    status = xg_tape_read(tape, x_grad, &v->out);
    xg_tape_destroy(tape);
    return status;
}

#define STEP(function)                                                                                     \
    {                                                                                                      \
#function, function                                                                                \
    }

static const struct {
    const char *name;
    xg_status (*run)(xg_context *context, const views *v);
} steps[] = {
    [STEP_COPY] = STEP(copy),
    [STEP_FILL] = STEP(fill),
    [STEP_FILL_GRAD] = STEP(fill_grad),
    [STEP_SELECT] = STEP(select_counting),
    STEP(fill_with_host_value),
    STEP(fill_grad_accumulating),
    STEP(select_exactly),
    STEP(select_grad_counting),
    STEP(select_grad_exactly),
    STEP(softmax),
    STEP(softmax_grad),
    STEP(logcumsumexp),
    STEP(logcumsumexp_grad),
    STEP(p_norm),
    STEP(p_norm_grad),
    STEP(tape_gradient),
};

const int step_count = sizeof steps / sizeof *steps;

const char *step_name(int step)
{
    return steps[step].name;
}

static xg_tensor part(const xg_tensor *memory, size_t offset, xg_dtype dtype, int rank,
                      const int64_t *shape)
{
    xg_tensor view = xg_host_tensor(memory->data, dtype, rank, shape);
    view.device = memory->device;
    view.size = memory->size;
    view.offset = memory->offset + offset;
    return view;
}

xg_status run_step(xg_context *context, int step, const xg_tensor *memory)
{
    const int64_t matrix[] = {ROWS, COLUMNS}, packed[] = {ELEMENTS / 3};
    views v = {
        .x = part(memory, offsetof(sheet, x), XG_FLOAT32, 2, matrix),
        .gradient = part(memory, offsetof(sheet, gradient), XG_FLOAT32, 2, matrix),
        .out = part(memory, offsetof(sheet, out), XG_FLOAT32, 2, matrix),
        .total = part(memory, offsetof(sheet, total), XG_FLOAT32, 0, NULL),
        .value = part(memory, offsetof(sheet, value), XG_FLOAT32, 0, NULL),
        .count = part(memory, offsetof(sheet, count), XG_INT64, 0, NULL),
        .mask = part(memory, offsetof(sheet, mask), XG_BOOL, 2, matrix),
        .third = part(memory, offsetof(sheet, third), XG_BOOL, 2, matrix),
        .packed_gradient = part(memory, offsetof(sheet, gradient), XG_FLOAT32, 1, packed),
        .packed_out = part(memory, offsetof(sheet, out), XG_FLOAT32, 1, packed),
    };
    return steps[step].run(context, &v);
}

/* Numbers lie in [1, 2), so that nothing cancels and one relative tolerance serves every op. */
void fill_sheet(sheet *data, unsigned seed)
{
    uint32_t state = seed;
    for (unsigned i = 0; i < ELEMENTS; i++) {
        state = state * 1664525 + 1013904223;
        data->x[i] = 1 + (float)(state >> 24) / 256;
        data->gradient[i] = 1 + (float)(state >> 16 & 255) / 256;
        data->out[i] = 100;
        data->mask[i] = (state >> 8 & 255) < 100;
        data->third[i] = (i + seed) % 3 == 0;
    }
    data->total = 100;
    data->value = (float)seed + 3;
    data->count = -1;
}

sheet *new_sheet(unsigned seed)
{
    sheet *data = malloc(sizeof *data);
    ck_assert_ptr_nonnull(data);
    fill_sheet(data, seed);
    return data;
}

xg_tensor host_sheet(const sheet *data)
{
    return xg_host_tensor(data, XG_UINT8, 1, (int64_t[]){sizeof(sheet)});
}

xg_tensor device_sheet(const xg_context *context, void *handle)
{
    return xg_device_tensor(xg_context_device(context), handle, XG_UINT8, 1, (int64_t[]){sizeof(sheet)});
}

xg_tensor alloc_sheet(xg_context *context)
{
    xg_tensor memory;
    assert_ok(xg_tensor_alloc(context, XG_UINT8, 1, (int64_t[]){sizeof(sheet)}, &memory));
    return memory;
}

void upload(xg_context *context, const xg_tensor *memory, unsigned seed)
{
    sheet *data = new_sheet(seed);
    xg_tensor source = host_sheet(data);
    assert_ok(xg_copy(context, &source, memory));
    free(data);
}

xg_context *open_context(xg_context_options options)
{
    xg_context *context;
    options.struct_size = sizeof options;
    assert_ok(xg_context_create(&options, &context));
    return context;
}

static bool is_close(float got, float expected)
{
    return fabsf(got - expected) <= 1e-4f * fabsf(expected);
}

void check_sheet(const sheet *data, int step, unsigned seed)
{
    sheet *expected = new_sheet(seed);
    xg_tensor memory = host_sheet(expected);
    xg_context *cpu = open_context((xg_context_options){.device = "cpu", .threads = 1});
    assert_ok(run_step(cpu, step, &memory));
    xg_context_destroy(cpu);

    int i = 0;
    while (i < ELEMENTS - 1 && is_close(data->out[i], expected->out[i]))
        i++;
    ck_assert_msg(is_close(data->out[i], expected->out[i]), "%s: out[%d] is %g, not %g", step_name(step), i,
                  data->out[i], expected->out[i]);
    ck_assert_msg(is_close(data->total, expected->total), "%s: total is %g, not %g", step_name(step),
                  data->total, expected->total);
    ck_assert_int_eq(data->count, expected->count);
    free(expected);
}

void download_and_check(xg_context *context, const xg_tensor *memory, int step, unsigned seed)
{
    sheet *data = new_sheet(seed + 1);
    xg_tensor target = host_sheet(data);
    assert_ok(xg_copy(context, memory, &target));
    check_sheet(data, step, seed);
    free(data);
}

void check_context_works(xg_context *context)
{
    xg_tensor memory = alloc_sheet(context);
    upload(context, &memory, 1);
    assert_ok(run_step(context, STEP_FILL_GRAD, &memory));
    download_and_check(context, &memory, STEP_FILL_GRAD, 1);
    xg_tensor_free(context, &memory);
}

int run_tests(const char *name, TCase *tests)
{
    tcase_set_timeout(tests, 0); /* a cold OpenCL cache takes its time; Meson has the limit */
    Suite *suite = suite_create(name);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_FORK);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
