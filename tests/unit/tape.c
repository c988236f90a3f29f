/* The tape's bookkeeping: errors, memory, and which kernels run. The conformance suite checks its calculus.
 */
#include "runtime/autodiff/tape.h"
#include "tests/unit/tape_support.h"

START_TEST(a_cube_has_its_three_derivatives)
{
    xg_value *x = DOUBLES(0, -2), *y = xg_tape_pow(t, x, xg_tape_scalar(t, XG_FLOAT64, 3));
    ASSERT_VALUES(y = gradient(y, x, XG_GRADIENT_RECORD), 0, 12);
    ASSERT_VALUES(y = gradient(y, x, XG_GRADIENT_RECORD), 0, -12);
    ASSERT_VALUES(y = gradient(y, x, XG_GRADIENT_RECORD), 6, 6);
    ASSERT_VALUES(gradient(y, x, 0), 0, 0);
}
END_TEST

START_TEST(any_value_can_be_an_input)
{
    xg_value *x = DOUBLES(1, 2), *square = xg_tape_multiply(t, x, x), *unused = DOUBLES(5);
    xg_value *result = xg_tape_add(t, xg_tape_multiply(t, square, xg_tape_detach(t, x)), x), *gradients[4];
    for (int again = 0; again < 2; again++) {
        assert_ok(xg_tape_gradient(t, result, DOUBLES(1, 10), 4, (xg_value *[]){x, square, unused, result},
                                   0, gradients));
        ASSERT_VALUES(gradients[0], 3, 90);
        ASSERT_VALUES(gradients[1], 1, 20);
        ASSERT_VALUES(gradients[2], 0);
        ASSERT_VALUES(gradients[3], 1, 10);
    }
}
END_TEST

START_TEST(results_keep_their_operands_dtype)
{
    xg_value *x = xg_tape_cast(t, DOUBLES(100, -3), XG_BFLOAT16), *whole = xg_tape_cast(t, x, XG_INT8);
    xg_value *sum = xg_tape_sum(t, xg_tape_multiply(t, x, x), 0);
    ck_assert_int_eq(xg_tape_tensor(t, sum).dtype, XG_BFLOAT16);
    ck_assert_int_eq(xg_tape_tensor(t, gradient(sum, x, 0)).dtype, XG_BFLOAT16);
    ASSERT_VALUES(gradient(sum, x, 0), 200, -6);
    ASSERT_VALUES(xg_tape_add(t, whole, xg_tape_abs(t, whole)), -56, 0);
    ASSERT_VALUES(xg_tape_sign(t, whole), 1, -1);
    xg_value *zero = xg_tape_scalar(t, XG_BFLOAT16, 0);
    ASSERT_VALUES(xg_tape_masked_fill(t, x, xg_tape_less(t, x, zero), xg_tape_scalar(t, XG_INT32, 7)), 100,
                  7);
    ASSERT_VALUES(gradient(xg_tape_cast(t, whole, XG_FLOAT64), x, 0), 0, 0);
}
END_TEST

START_TEST(the_masked_ops_keep_only_the_mask)
{
    enum { COUNT = 4096 };
    static float numbers[COUNT];
    static bool flags[COUNT] = {[1] = true};
    xg_value *x = input(VECTOR(numbers, XG_FLOAT32)), *value = input(VECTOR(numbers, XG_FLOAT32));
    xg_value *mask = input(VECTOR(flags, XG_BOOL)), *filled = xg_tape_masked_fill(t, x, mask, value);
    xg_value *picked = xg_tape_masked_select(t, filled, mask);
    xg_value *done[] = {x, value, mask, filled};
    for (int i = 0; i < COUNT_OF(done); i++)
        xg_tape_release(t, done[i]);
    ck_assert_uint_eq(stats_of(context).in_use, COUNT + 256);

    long kernels = mock.kernels;
    xg_value *value_grad = gradient(picked, value, 0);
    ck_assert_int_eq(mock.last_call.op, XG_OP_MASKED_FILL_GRAD);
    ck_assert_msg(mock.kernels - kernels == 3, "one kernel for the seed, and one for each op");
    ck_assert_uint_eq(stats_of(context).in_use, COUNT + 256 + sizeof numbers);
    ASSERT_VALUES(xg_tape_sum(t, value_grad, XG_ALL_AXES), 1);
}
END_TEST

START_TEST(a_view_outlives_the_value_it_came_from)
{
    xg_value *x = DOUBLES(1, 2), *same = xg_tape_reshape(t, x, SHAPE(-1));
    ck_assert_ptr_ne(same, x);
    xg_tape_release(t, x);
    ASSERT_VALUES(xg_tape_add(t, same, DOUBLES(10, 20)), 11, 22);
    ck_assert_ptr_null(xg_tape_exp(t, x));
    assert_refused(xg_tape_status(t), "xg_tape_exp: the value [2] was released");
}
END_TEST

START_TEST(an_unrecorded_gradient_is_no_silent_constant)
{
    xg_value *x = DOUBLES(3), *slope = gradient(xg_tape_multiply(t, x, x), x, 0),
             *next = xg_tape_subtract(t, x, slope);
    xg_value *square = xg_tape_multiply(t, next, next);
    ASSERT_VALUES(gradient(square, next, 0), -6);
    ck_assert_ptr_null(gradient(square, x, 0));
    assert_refused(xg_tape_status(t), "XG_GRADIENT_RECORD");
}
END_TEST

START_TEST(a_permutation_copies_nothing_and_its_gradient_undoes_it)
{
    xg_value *x = xg_tape_reshape(t, DOUBLES(1, 2, 3, 4, 5, 6), SHAPE(2, 1, 3));
    long kernels = mock.kernels;
    xg_value *permuted = xg_tape_permute(t, x, (int[]){-1, 0, 1});
    xg_tensor view = xg_tape_tensor(t, permuted);
    ck_assert(view.data == xg_tape_tensor(t, x).data && mock.kernels == kernels);
    ck_assert(view.shape[0] == 3 && view.shape[1] == 2 && view.shape[2] == 1);
    ASSERT_VALUES(permuted, 1, 4, 2, 5, 3, 6);
    xg_value *weights = xg_tape_reshape(t, DOUBLES(10, 20, 30, 40, 50, 60), SHAPE(3, 2, 1));
    ASSERT_VALUES(gradient(xg_tape_multiply(t, permuted, weights), x, 0), 10, 30, 50, 20, 40, 60);
    ASSERT_VALUES(xg_tape_permute(t, xg_tape_scalar(t, XG_FLOAT64, 7), NULL), 7);
}
END_TEST

START_TEST(the_app_fills_an_allocated_value)
{
    xg_value *x = xg_tape_alloc(t, XG_FLOAT64, SHAPE(2, 2));
    xg_tensor view = xg_tape_tensor(t, x), row = VECTOR(((double[]){3, 4}), XG_FLOAT64);
    ck_assert(view.device == xg_context_device(context) && view.strides[0] == 2 && view.strides[1] == 1);
    assert_ok(xg_copy(context, &row, &view));
    ASSERT_VALUES(x, 3, 4, 3, 4);
    xg_value *unused = xg_tape_alloc(t, XG_INT8, 0, NULL);
    ck_assert_uint_eq(stats_of(context).in_use, 512);
    xg_tape_release(t, unused);
    ck_assert_uint_eq(stats_of(context).in_use, 256);
    ck_assert_ptr_nonnull(xg_tape_alloc(t, XG_BOOL, SHAPE(0, 5)));

    mock.capacity = 1 << 20;
    ck_assert_ptr_null(xg_tape_alloc(t, XG_FLOAT32, SHAPE(1 << 20)));
    assert_fails(xg_tape_status(t), XG_ERROR_OUT_OF_MEMORY, "xg_tape_alloc");
}
END_TEST

START_TEST(the_loss_of_16_bit_logits_is_float32)
{
    xg_value *x = xg_tape_cast(t, DOUBLES(-60000, 60000), XG_FLOAT16);
    xg_value *loss = xg_tape_cross_entropy(t, x, xg_tape_scalar(t, XG_INT32, 0), 0, NULL);
    ASSERT_VALUES(loss, 120000);
    xg_value *x_grad = gradient(loss, x, _i ? XG_GRADIENT_RECORD : 0);
    ck_assert_int_eq(xg_tape_tensor(t, x_grad).dtype, XG_FLOAT16);
    ASSERT_VALUES(x_grad, -1, 1);
}
END_TEST

enum { TRACE_SIZE = 1024 };

static void append_line(void *trace, xg_log_level level, const char *message)
{
    size_t length = strlen(trace);
    if (level == XG_LOG_TRACE)
        snprintf((char *)trace + length, TRACE_SIZE - length, "%s\n", message);
}

/* The primitives within an op's composite rule belong to that op's one line. */
START_TEST(the_trace_has_a_line_for_each_op_and_for_arithmetic)
{
    static char trace[TRACE_SIZE];
    close_tape();
    context = open_mock((xg_context_options){
        .kernels = XG_KERNELS_COMPOSITE, .trace = 1, .log = append_line, .log_user = trace});
    assert_ok(xg_tape_create(context, &t));
    xg_value *x = DOUBLES(1, 2, 3);
    xg_tape_sum(t, xg_tape_softmax(t, xg_tape_multiply(t, x, x), 0), 0);
    char expected[TRACE_SIZE];
    const char *variant = xg_context_variant(context);
    snprintf(expected, sizeof expected,
             "crossgrad: mock:0 map.multiply float64 loops[3] kernel=primitive variant=%s staged=0\n"
             "crossgrad: mock:0 softmax float64 x[3] out[3] kernel=composite variant=%s staged=0\n"
             "crossgrad: mock:0 reduce.add float64 loops[3] kernel=primitive variant=%s staged=0\n",
             variant, variant, variant);
    ck_assert_str_eq(trace, expected);

    mock.fail_at = mock.calls + 1;
    ck_assert_ptr_null(xg_tape_exp(t, x));
    assert_contains(trace, "map.exp float64 loops[3]");
    assert_contains(trace, "status=XG_ERROR_DEVICE");
}
END_TEST

static const char *make_mistake(int number, xg_value *x)
{
    xg_value *whole = xg_tape_cast(t, x, XG_INT32), *complex = xg_tape_cast(t, x, XG_COMPLEX64), *out;
    switch (number) {
    case 0:
        return xg_tape_add(t, x, DOUBLES(1, 2, 3)), "xg_tape_add: a [2] and b [3] do not broadcast";
    case 1:
        return xg_tape_less(t, x, whole), "a has dtype float64, but b has int32";
    case 2:
        return xg_tape_log(t, whole), "real floats, not int32";
    case 3:
        return xg_tape_sum(t, complex, 0), "real numbers, not complex64";
    case 4:
        return xg_tape_cast(t, complex, XG_FLOAT32), "does not convert";
    case 5:
        return xg_tape_scalar(t, 0, 1), "0 is no dtype";
    case 6:
        return xg_tape_reshape(t, x, SHAPE(3)), "the 2 elements";
    case 7:
        return xg_tape_p_norm(t, x, 2, 1), "xg_tape_p_norm: axis 1";
    case 8:
        return xg_tape_logcumsumexp(t, x, 0, 8), "flags";
    case 9:
        return xg_tape_masked_select(t, x, x), "must be bool";
    case 10:
        return xg_tape_masked_fill(t, x, xg_tape_equal(t, x, x), DOUBLES(1, 2, 3)), "do not broadcast";
    case 11:
        return xg_tape_softmax(t, NULL, 0), "a value is NULL";
    case 12:
        return xg_tape_input(t, NULL), "tensor is NULL";
    case 13:
        return gradient(whole, x, 0), "result is int32";
    case 14:
        return gradient(x, whole, 0), "input 0 is int32";
    case 15:
        return gradient(x, x, 2), "flags is 0x2";
    case 16:
        return xg_tape_gradient(t, x, DOUBLES(1), 1, &x, 0, &out), "seed is float64 [1]";
    case 17:
        return xg_tape_permute(t, x, NULL), "xg_tape_permute: axes is NULL";
    case 18:
        return xg_tape_permute(t, x, (int[]){1}), "axis 1";
    case 19:
        return xg_tape_permute(t, xg_tape_reshape(t, x, SHAPE(1, 2)), (int[]){1, -1}), "axis 1 twice";
    case 20:
        return xg_tape_alloc(t, 99, SHAPE(1)), "xg_tape_alloc: 99 is no dtype";
    case 21:
        return xg_tape_alloc(t, XG_INT8, SHAPE(2, -1)), "negative";
    case 22:
        return xg_tape_alloc(t, XG_INT8, 1, NULL), "NULL";
    case 23:
        return xg_tape_alloc(t, XG_INT8, XG_MAX_RANK + 1, (int64_t[XG_MAX_RANK + 1]){0}), "rank";
    case 24:
        return xg_tape_masked_scatter(t, x, xg_tape_equal(t, x, x), whole), "source has dtype int32";
    case 25:
        return xg_tape_masked_softmax(t, x, NULL, 0, 0, NULL), "scale is 0";
    case 26:
        return xg_tape_cross_entropy(t, x, whole, 0, NULL), "labels is [2]";
    default:
        return xg_tape_gradient(t, x, NULL, 1, &x, 0, NULL), "gradients is NULL";
    }
}

START_TEST(the_first_mistake_is_kept)
{
    xg_value *x = DOUBLES(1, 2);
    const char *words = make_mistake(_i, x);
    ck_assert_ptr_null(xg_tape_exp(t, x));
    ck_assert_int_eq(xg_tape_tensor(t, x).dtype, 0);
    assert_refused(xg_copy(context, NULL, NULL), "source");
    ck_assert_int_ne(xg_tape_status(t), XG_OK);
    assert_contains(xg_last_error(), words);
}
END_TEST

START_TEST(a_value_belongs_to_its_tape)
{
    xg_tape *other;
    assert_ok(xg_tape_create(context, &other));
    ck_assert_ptr_null(xg_tape_abs(other, DOUBLES(1)));
    assert_refused(xg_tape_status(other), "another tape");
    assert_ok(xg_tape_status(t));
    xg_tape_destroy(other);
    ck_assert_ptr_null(xg_tape_scalar(NULL, XG_FLOAT32, 1));
    assert_refused(xg_tape_status(NULL), "tape is NULL");
    assert_refused(xg_tape_create(context, NULL), "tape is NULL");
}
END_TEST

/* The values from before each step are cut out of the tape's list, so a backward pass that walked further
 * back than the step would crash. With _i, each step's weight comes from the last; otherwise all steps
 * share the first. */
START_TEST(a_gradient_at_each_step_does_the_same_work)
{
    xg_value *w = DOUBLES(1, 2), *rate = DOUBLES(0.25), *head = &t->scope.head;
    long first_launches = 0;
    double scale = 1;
    for (int step = 0; step < 20; step++) {
        xg_value *cut = t->scope.last, *previous = cut->previous, *oldest = head->next, *w_grad;
        long launches = mock.kernels;
        cut->previous = head->next = NULL;
        xg_value *loss = xg_tape_sum(t, xg_tape_multiply(t, w, w), 0);
        assert_ok(xg_tape_gradient(t, loss, NULL, 1, &w, 0, &w_grad));
        cut->previous = previous;
        head->next = oldest;
        launches = mock.kernels - launches;
        first_launches = step ? first_launches : launches;
        ck_assert_int_eq(launches, first_launches);
        ASSERT_VALUES(w_grad, 2 * scale, 4 * scale);
        if (_i) {
            w = xg_tape_subtract(t, w, xg_tape_multiply(t, rate, w_grad));
            scale /= 2;
        }
    }
}
END_TEST

START_TEST(a_backward_pass_leaves_nothing_for_the_next)
{
    xg_value *x = DOUBLES(3), *square = xg_tape_multiply(t, x, x), *cube = xg_tape_multiply(t, square, x);
    xg_value *y = xg_tape_multiply(t, cube, square), *later = xg_tape_exp(t, y);
    for (int round = 0; round < 2; round++) {
        xg_value *in_and_out[] = {cube, later, cube};
        assert_ok(xg_tape_gradient(t, y, NULL, 3, in_and_out, 0, in_and_out));
        ASSERT_VALUES(in_and_out[0], 9);
        ASSERT_VALUES(in_and_out[1], 0);
        ASSERT_VALUES(in_and_out[2], 9);
        ASSERT_VALUES(gradient(y, cube, 0), 9);
        ASSERT_VALUES(gradient(y, square, 0), 54);
        ASSERT_VALUES(gradient(y, x, 0), 405);
        ASSERT_VALUES(gradient(x, x, 0), 1);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, open_tape, close_tape);
    tcase_add_test(tests, a_cube_has_its_three_derivatives);
    tcase_add_test(tests, any_value_can_be_an_input);
    tcase_add_loop_test(tests, a_gradient_at_each_step_does_the_same_work, 0, 2);
    tcase_add_test(tests, a_backward_pass_leaves_nothing_for_the_next);
    tcase_add_test(tests, results_keep_their_operands_dtype);
    tcase_add_test(tests, the_masked_ops_keep_only_the_mask);
    tcase_add_test(tests, a_view_outlives_the_value_it_came_from);
    tcase_add_test(tests, an_unrecorded_gradient_is_no_silent_constant);
    tcase_add_test(tests, a_permutation_copies_nothing_and_its_gradient_undoes_it);
    tcase_add_test(tests, the_app_fills_an_allocated_value);
    tcase_add_loop_test(tests, the_loss_of_16_bit_logits_is_float32, 0, 2);
    tcase_add_test(tests, the_trace_has_a_line_for_each_op_and_for_arithmetic);
    tcase_add_loop_test(tests, the_first_mistake_is_kept, 0, 28);
    tcase_add_test(tests, a_value_belongs_to_its_tape);
}
