/* Tests what reaches a backend: the nest of loops, the choice of kernel and staged operands; and the
 * trace of it. */
#include "include/internal/signatures.h"
#include "tests/unit/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char logged[3][512];

static void keep_line(void *user, xg_log_level level, const char *message)
{
    ck_assert_ptr_eq(user, logged);
    snprintf(logged[level], sizeof logged[level], "%s", message);
}

static xg_context *open_traced(xg_kernel_choice kernels)
{
    return open_mock(
        (xg_context_options){.kernels = kernels, .trace = 1, .log = keep_line, .log_user = logged});
}

static xg_tensor blank(xg_context *context, xg_dtype dtype, int rank, const int64_t *shape)
{
    xg_tensor tensor, zero = xg_host_tensor(&(bool){false}, XG_BOOL, 0, NULL);
    assert_ok(xg_tensor_alloc(context, dtype, rank, shape, &tensor));
    assert_ok(xg_copy(context, &zero, &tensor));
    return tensor;
}

static void assert_nest(uint32_t along, int rank, const int64_t *extents)
{
    ck_assert_int_eq(mock.last_call.rank, rank);
    for (int axis = 0; axis < rank; axis++)
        ck_assert_int_eq(mock.last_call.extents[axis], extents[axis]);
    ck_assert_uint_eq(mock.last_call.along, along);
}

START_TEST(common_layouts_become_short_nests)
{
    xg_context *context = open_mock((xg_context_options){0});
    xg_tensor g = blank(context, XG_FLOAT32, SHAPE(2, 3, 5, 7)),
              mask = blank(context, XG_BOOL, SHAPE(2, 3, 5, 7));
    xg_tensor sum = blank(context, XG_FLOAT32, 0, NULL), token = blank(context, XG_FLOAT32, SHAPE(7));
    xg_tensor padding = blank(context, XG_BOOL, SHAPE(2, 1, 1, 7)),
              rows = blank(context, XG_BOOL, SHAPE(2, 3, 5, 1));
    long kernels = mock.kernels;
    assert_ok(xg_masked_fill_grad(context, &mask, &g, &g, &sum));
    assert_nest(1, SHAPE(210));
    ck_assert_int_eq(mock.kernels, kernels + 1);
    assert_ok(xg_masked_fill_grad(context, &padding, &g, &g, NULL));
    assert_nest(0, SHAPE(2, 15, 7));
    assert_ok(xg_masked_fill_grad(context, &rows, &g, &g, &token));
    assert_nest(1, SHAPE(30, 7));

    /* A shared permutation is undone, except where the order matters. */
    g = xg_tensor_permute(&g, (int[]){2, 3, 0, 1});
    mask = xg_tensor_permute(&mask, (int[]){2, 3, 0, 1});
    assert_ok(xg_masked_fill_grad(context, &mask, &g, &g, NULL));
    assert_nest(0, SHAPE(210));
    xg_tensor count = blank(context, XG_INT64, 0, NULL);
    assert_ok(xg_masked_select(context, &g, &mask, NULL, &count));
    assert_nest(0, SHAPE(35, 6));
    ck_assert_int_eq(mock.waits, 0);
    xg_context_destroy(context);
}
END_TEST

/* Both outputs are summed and accumulate, so each takes its own kernel, and computing one twice would
 * show. */
static xg_status accumulate_twice_summed(xg_context *context)
{
    float g[] = {1, 2, 4}, x_grad = 10, value_grad = 20;
    xg_tensor mask = VECTOR(((bool[]){true, false, true}), XG_BOOL), out_grad = VECTOR(g, XG_FLOAT32);
    xg_tensor x = xg_host_tensor(&x_grad, XG_FLOAT32, 0, NULL),
              value = xg_host_tensor(&value_grad, XG_FLOAT32, 0, NULL);
    x.flags = value.flags = XG_TENSOR_ACCUMULATE;
    xg_status status = xg_masked_fill_grad(context, &mask, &out_grad, &x, &value);
    ck_assert(status != XG_OK || (x_grad == 12 && value_grad == 25));
    return status;
}

START_TEST(a_declined_call_goes_to_the_rule)
{
    xg_context *context = open_traced(XG_KERNELS_AUTO);
    mock.fused_to_accept = _i;
    assert_ok(accumulate_twice_summed(context));
    assert_contains(logged[XG_LOG_TRACE], _i < 2 ? "kernel=composite" : "kernel=fused");
    xg_context_destroy(context);
}
END_TEST

START_TEST(the_choice_of_kernels_is_kept_to)
{
    xg_context *fused = open_traced(XG_KERNELS_FUSED), *composite = open_traced(XG_KERNELS_COMPOSITE);
    assert_ok(accumulate_twice_summed(composite));
    assert_contains(logged[XG_LOG_TRACE], "kernel=composite");
    mock.fused_to_accept = 0;
    assert_fails(accumulate_twice_summed(fused), XG_ERROR_UNSUPPORTED, "no fused kernel");
    ck_assert_str_eq(logged[XG_LOG_ERROR], xg_last_error());
    assert_contains(logged[XG_LOG_TRACE], "status=XG_ERROR_UNSUPPORTED");
    xg_context_destroy(fused);
    xg_context_destroy(composite);
}
END_TEST

START_TEST(a_device_without_doubles_says_so)
{
    xg_context *context = open_mock((xg_context_options){.device = "mock:1"});
    ck_assert(xg_supports(context, XG_OP_SOFTMAX, XG_FLOAT32) && xg_supports(context, XG_OP_COPY, XG_BOOL));
    ck_assert(!xg_supports(context, XG_OP_SOFTMAX, XG_FLOAT64) &&
              !xg_supports(context, XG_OP_SOFTMAX, XG_INT32));
    ck_assert(!xg_supports(context, 0, XG_BOOL) && !xg_supports(context, XG_OP_COPY, 99) &&
              !xg_supports(NULL, 1, 1));
    double wide[] = {0.1};
    float narrow[1] = {0};
    xg_tensor source = VECTOR(wide, XG_FLOAT64), target = VECTOR(narrow, XG_FLOAT32);
    assert_fails(xg_copy(context, &source, &target), XG_ERROR_UNSUPPORTED, "mock:1 does not have float64");
    xg_tensor value = xg_host_tensor(wide, XG_FLOAT64, 0, NULL), mask = VECTOR((bool[]){true}, XG_BOOL);
    assert_ok(xg_masked_fill(context, &target, &mask, &value, &target));
    ck_assert_float_eq(narrow[0], 0.1F);
    xg_context_destroy(context);
}
END_TEST

START_TEST(staging_moves_each_distinct_element_once)
{
    xg_context *context = open_traced(XG_KERNELS_AUTO);
    int32_t rows[3][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}, {9, 10, 11, 12}};
    xg_tensor whole = xg_host_tensor(rows, XG_INT32, SHAPE(3, 4)),
              column = xg_tensor_slice(&whole, 1, 1, 2, 1);
    xg_tensor x = xg_tensor_broadcast(&column, SHAPE(3, 100)),
              out = blank(context, XG_INT32, SHAPE(3, 100));
    xg_tensor mask = blank(context, XG_BOOL, SHAPE(100)),
              value = xg_host_tensor(&(double){1}, XG_FLOAT64, 0, NULL);
    assert_ok(xg_masked_fill(context, &x, &mask, &value, &out));
    assert_contains(
        logged[XG_LOG_TRACE],
        "crossgrad: mock:0 masked_fill int32 x[3, 100] mask[100] value[] out[3, 100] kernel=fused");
    assert_contains(logged[XG_LOG_TRACE], "staged=12");
    ck_assert_uint_eq(mock.last_operands[2].flags, XG_OPERAND_CONSTANT);
    long allocations = mock.allocations;
    assert_ok(xg_masked_fill(context, &x, &mask, &value, &out));
    ck_assert_int_eq(mock.allocations, allocations);
    xg_context_destroy(context);
}
END_TEST

START_TEST(another_devices_memory_is_refused)
{
    xg_context *first = open_mock((xg_context_options){0}), *second = open_device("mock:1");
    xg_tensor a = blank(first, XG_INT8, SHAPE(3)), b = blank(second, XG_INT8, SHAPE(3));
    assert_refused(xg_copy(first, &a, &b), "target is on mock:1, but the context is on mock:0");
    xg_context_destroy(first);
    xg_context_destroy(second);
}
END_TEST

START_TEST(only_tracing_prints)
{
    FILE *output = tmpfile();
    ck_assert_int_eq(dup2(fileno(output), STDERR_FILENO), STDERR_FILENO);
    setenv("CROSSGRAD_TRACE", _i ? " 1 " : "0", 1);
    xg_context *context = open_device("cpu");
    assert_ok(accumulate_twice_summed(context));
    assert_refused(xg_copy(context, NULL, NULL), "source is NULL");
    xg_context_destroy(context);
    char text[512] = "";
    rewind(output);
    ck_assert_int_eq(fread(text, 1, sizeof text - 1, output) > 0, _i);
    assert_contains(text, _i ? "crossgrad: cpu masked_fill_grad float32 mask[3] out_grad[3] x_grad[]" : "");
    fclose(output);
}
END_TEST

START_TEST(the_trace_names_what_ran_on_an_empty_tensor)
{
    xg_context *context = open_traced(XG_KERNELS_AUTO + _i);
    xg_tensor empty = blank(context, XG_FLOAT32, SHAPE(0)), mask = blank(context, XG_BOOL, SHAPE(0));
    xg_tensor total = blank(context, XG_FLOAT32, 0, NULL), count = blank(context, XG_INT64, 0, NULL);
    const struct {
        xg_op op;
        const xg_tensor *tensors[XG_MAX_OPERANDS];
        const char *kernel;
    } calls[] = {
        {XG_OP_COPY, {&empty, &empty}, "kernel=none"},
        {XG_OP_MASKED_FILL, {&empty, &mask, &total, &empty}, "kernel=none"},
        {XG_OP_SOFTMAX, {&empty, &empty}, "kernel=none"},
        {XG_OP_LOGCUMSUMEXP_GRAD, {&empty, &empty, &empty}, "kernel=none"},
        {XG_OP_MASKED_FILL_GRAD, {&mask, &empty, &empty, &total}, "kernel=composite"},
        {XG_OP_MASKED_SELECT, {&empty, &mask, &empty, &count}, "kernel=composite"},
        {XG_OP_MASKED_SELECT_GRAD, {&mask, &empty, &empty, &count}, "kernel=composite"},
        {XG_OP_P_NORM, {&empty, &total}, "kernel=composite"},
        {XG_OP_COPY, {&total, &total}, "kernel=fused"},
    };
    for (int i = 0; i < COUNT_OF(calls); i++) {
        assert_ok(xg_call_op(context, calls[i].op, calls[i].tensors, (xg_attributes){.p = 2}));
        assert_contains(logged[XG_LOG_TRACE], calls[i].kernel);
    }
    xg_context_destroy(context);
}
END_TEST

/* The product of the other extents overflows, which the sanitized build would report. */
START_TEST(an_empty_tensor_may_have_vast_extents)
{
    const int64_t vast = INT64_C(1) << 51;
    float total = 1;
    xg_tensor mask = xg_host_tensor(&(bool){true}, XG_BOOL, 0, NULL);
    xg_tensor value_grad = xg_host_tensor(&total, XG_FLOAT32, 0, NULL);
    xg_tensor empty = {.dtype = XG_FLOAT32, .rank = 3, .shape = {vast, vast, 0}};
    xg_context *context = open_device("cpu");
    assert_ok(xg_copy(context, &empty, &empty));
    assert_ok(xg_masked_fill_grad(context, &mask, &empty, &empty, &value_grad));
    ck_assert_float_eq(total, 0);
    xg_context_destroy(context);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_empty_tensor_may_have_vast_extents);
    tcase_add_loop_test(tests, the_trace_names_what_ran_on_an_empty_tensor, 0, 2);
    tcase_add_test(tests, common_layouts_become_short_nests);
    tcase_add_loop_test(tests, a_declined_call_goes_to_the_rule, 0, 3);
    tcase_add_test(tests, the_choice_of_kernels_is_kept_to);
    tcase_add_test(tests, a_device_without_doubles_says_so);
    tcase_add_test(tests, staging_moves_each_distinct_element_once);
    tcase_add_test(tests, another_devices_memory_is_refused);
    tcase_add_loop_test(tests, only_tracing_prints, 0, 2);
}
