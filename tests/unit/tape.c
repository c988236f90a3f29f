/* The tape's bookkeeping: errors, memory, and which kernels run. The conformance suite checks its calculus.
 */
#include "tests/unit/support.h"

#include <crossgrad/tape.h>

static xg_context *context;
static xg_tape *t;

static void open_tape(void)
{
    context = open_mock((xg_context_options){0});
    assert_ok(xg_tape_create(context, &t));
}

static void close_tape(void)
{
    xg_tape_destroy(t);
    ck_assert_uint_eq(stats_of(context).in_use, 0);
    xg_context_destroy(context);
}

static xg_value *input(xg_tensor tensor)
{
    return xg_tape_input(t, &tensor);
}

#define DOUBLES(...) input(VECTOR(((double[]){__VA_ARGS__}), XG_FLOAT64))

static xg_value *gradient(xg_value *result, xg_value *x, uint32_t flags)
{
    xg_value *x_grad;
    xg_tape_gradient(t, result, NULL, 1, &x, flags, &x_grad);
    return x_grad;
}

static void assert_values(xg_value *value, int count, const double *expected)
{
    double got[8] = {0};
    xg_tensor target = xg_host_tensor(got, XG_FLOAT64, SHAPE(count));
    assert_ok(xg_tape_read(t, xg_tape_reshape(t, value, SHAPE(count)), &target));
    for (int i = 0; i < count; i++)
        ck_assert_double_eq_tol(got[i], expected[i], 1e-12);
}

#define ASSERT_VALUES(value, ...)                                                                          \
    assert_values(value, COUNT_OF(((double[]){__VA_ARGS__})), (double[]){__VA_ARGS__})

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

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, open_tape, close_tape);
    tcase_add_test(tests, a_cube_has_its_three_derivatives);
    tcase_add_test(tests, any_value_can_be_an_input);
    tcase_add_test(tests, results_keep_their_operands_dtype);
    tcase_add_test(tests, the_masked_ops_keep_only_the_mask);
    tcase_add_test(tests, a_view_outlives_the_value_it_came_from);
    tcase_add_test(tests, an_unrecorded_gradient_is_no_silent_constant);
    tcase_add_loop_test(tests, the_first_mistake_is_kept, 0, 18);
    tcase_add_test(tests, a_value_belongs_to_its_tape);
}
