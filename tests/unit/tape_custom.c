/* The tape's custom nodes, and what their callbacks may do. */
#include "tests/unit/tape_support.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static int callbacks;

/* Returns a new value with the elements of `source`, as an app's own code would compute one. */
static xg_value *copy_of(xg_value *source)
{
    xg_tensor from = xg_tape_tensor(t, source);
    xg_value *copy = xg_tape_alloc(t, from.dtype, from.rank, from.shape);
    xg_tensor to = xg_tape_tensor(t, copy);
    xg_copy(context, &from, &to);
    return copy;
}

static xg_value *product(xg_value *a, xg_value *b);

static xg_value *product_gradient(void *user, xg_tape *tape, xg_value *const *inputs, size_t index,
                                  xg_value *out_grad)
{
    ck_assert(user == &callbacks && tape == t);
    callbacks++;
    return product(out_grad, inputs[1 - index]);
}

/* Multiplies two values of one shape in a custom node. */
static xg_value *product(xg_value *a, xg_value *b)
{
    return xg_tape_custom(t, copy_of(xg_tape_multiply(t, a, b)), 2, (xg_value *[]){a, b}, product_gradient,
                          &callbacks);
}

/* Returns a custom node that has the elements of its one input. */
static xg_value *identity(xg_value *x, xg_gradient_callback *callback, void *user)
{
    return xg_tape_custom(t, x, 1, &x, callback, user);
}

START_TEST(custom_nodes_have_derivatives_of_any_order)
{
    xg_value *x = DOUBLES(2, -3), *y = product(product(x, x), x);
    ASSERT_VALUES(y, 8, -27);
    ASSERT_VALUES(y = gradient(y, x, XG_GRADIENT_RECORD), 12, 27);
    ASSERT_VALUES(y = gradient(y, x, XG_GRADIENT_RECORD), 12, -18);
    ASSERT_VALUES(y = gradient(y, x, XG_GRADIENT_RECORD), 6, 6);
    ASSERT_VALUES(gradient(y, x, 0), 0, 0);
}
END_TEST

START_TEST(an_unrecorded_callback_is_no_silent_constant)
{
    xg_value *x = DOUBLES(2), *slope = gradient(product(x, x), x, 0);
    /* The steps that follow the callback's are recorded again. */
    ASSERT_VALUES(gradient(xg_tape_multiply(t, x, x), x, 0), 4);
    ck_assert_ptr_null(gradient(slope, x, 0));
    assert_refused(xg_tape_status(t), "XG_GRADIENT_RECORD");
}
END_TEST

START_TEST(the_callback_runs_only_for_inputs_that_need_it)
{
    xg_value *a = DOUBLES(2, 3), *b = DOUBLES(5, 7), *other = DOUBLES(1), *y = product(a, b), *both[2];
    ASSERT_VALUES(gradient(y, other, 0), 0);
    ck_assert_int_eq(callbacks, 0);
    ASSERT_VALUES(gradient(y, b, 0), 2, 3);
    ck_assert_int_eq(callbacks, 1);
    assert_ok(xg_tape_gradient(t, y, DOUBLES(1, 10), 2, (xg_value *[]){a, b}, 0, both));
    ck_assert_int_eq(callbacks, 3);
    ASSERT_VALUES(both[0], 5, 70);
    ASSERT_VALUES(both[1], 2, 30);
}
END_TEST

static xg_value *times_index(void *user, xg_tape *tape, xg_value *const *inputs, size_t index,
                             xg_value *out_grad)
{
    (void)user, (void)inputs;
    ck_assert_int_eq(xg_tape_tensor(tape, out_grad).strides[0], 1);
    return xg_tape_multiply(tape, out_grad, xg_tape_scalar(tape, XG_FLOAT64, (double)index));
}

/* The seed is a broadcast 1, which must reach the callback row-major. */
START_TEST(a_gradient_passes_through_the_callback_alone)
{
    xg_value *x = DOUBLES(1, 2), *mask = xg_tape_equal(t, x, x), *result = xg_tape_exp(t, x);
    xg_value *y = xg_tape_custom(t, result, 4, (xg_value *[]){mask, x, x, x}, times_index, NULL);
    ASSERT_VALUES(gradient(y, x, 0), 1 + 2 + 3, 1 + 2 + 3);
}
END_TEST

START_TEST(the_inputs_are_kept_and_the_callbacks_values_are_not)
{
    xg_value *a = DOUBLES(2, 3), *b = DOUBLES(5, 7), *y = product(a, b);
    uint64_t in_use = stats_of(context).in_use;
    xg_tape_release(t, a);
    xg_tape_release(t, b);
    ck_assert_uint_eq(stats_of(context).in_use, in_use);
    xg_value *a_grad = gradient(y, a, 0);
    ASSERT_VALUES(a_grad, 5, 7);
    ck_assert_uint_eq(stats_of(context).in_use, in_use + 256);
}
END_TEST

/* Returns the gradient of a square, which it takes on a tape of its own. */
static xg_value *from_another_tape(void *user, xg_tape *tape, xg_value *const *inputs, size_t index,
                                   xg_value *out_grad)
{
    (void)user;
    xg_tape *inner;
    assert_ok(xg_tape_create(context, &inner));
    xg_tensor x_view = xg_tape_tensor(tape, inputs[index]), seed_view = xg_tape_tensor(tape, out_grad);
    xg_value *x = xg_tape_input(inner, &x_view), *x_grad,
             *result = xg_tape_alloc(tape, x_view.dtype, x_view.rank, x_view.shape);
    xg_tape_gradient(inner, xg_tape_multiply(inner, x, x), xg_tape_input(inner, &seed_view), 1, &x, 0,
                     &x_grad);
    xg_tensor target = xg_tape_tensor(tape, result);
    assert_ok(xg_tape_read(inner, x_grad, &target));
    xg_tape_destroy(inner);
    return result;
}

START_TEST(a_callback_may_use_another_tape)
{
    xg_value *x = DOUBLES(3, 4);
    ASSERT_VALUES(gradient(identity(x, from_another_tape, NULL), x, 0), 6, 8);
}
END_TEST

static pthread_t rival;
static atomic_bool rival_got_in;

static void *use_context(void *unused)
{
    rival_got_in = xg_synchronize(context) == XG_OK;
    return unused;
}

static xg_value *start_rival(void *user, xg_tape *tape, xg_value *const *inputs, size_t index,
                             xg_value *out_grad)
{
    (void)user, (void)tape, (void)inputs, (void)index;
    ck_assert_int_eq(pthread_create(&rival, NULL, use_context, NULL), 0);
    assert_ok(xg_synchronize(context));
    usleep(50000);
    ck_assert(!rival_got_in);
    return out_grad;
}

START_TEST(a_callbacks_own_calls_do_not_unlock_the_context)
{
    xg_value *x = DOUBLES(1);
    ASSERT_VALUES(gradient(identity(x, start_rival, NULL), x, 0), 1);
    ck_assert_int_eq(pthread_join(rival, NULL), 0);
    ck_assert(rival_got_in);
}
END_TEST

static const struct {
    xg_status status;
    const char *words;
} failures[] = {
    {XG_ERROR_INVALID_ARGUMENT, "xg_tape_gradient: a gradient callback returned NULL for input 0"},
    {XG_ERROR_INVALID_ARGUMENT, "returned float64 [] for input 0, which is float64 [2]"},
    {XG_ERROR_INVALID_ARGUMENT, "returned float32 [2] for input 0"},
    {XG_ERROR_INVALID_ARGUMENT, "the value [2] was released"},
    {XG_ERROR_INVALID_ARGUMENT, "is of another tape"},
    {XG_ERROR_INVALID_ARGUMENT, "can't take a gradient of its own tape"},
    {XG_ERROR_DEVICE, "xg_tape_gradient: in a gradient callback, xg_tape_exp: the mock was told to fail"},
};

static xg_tape *other_tape;

/* `user` points to an index of `failures`. */
static xg_value *misbehave(void *user, xg_tape *tape, xg_value *const *inputs, size_t index,
                           xg_value *out_grad)
{
    callbacks++;
    switch (*(int *)user) {
    case 0:
        return NULL;
    case 1:
        return xg_tape_sum(tape, out_grad, 0);
    case 2:
        return xg_tape_cast(tape, out_grad, XG_FLOAT32);
    case 3:
        xg_tape_release(tape, out_grad);
        return out_grad;
    case 4:
        return xg_tape_alloc(other_tape, XG_FLOAT64, SHAPE(2));
    case 5:
        return gradient(out_grad, inputs[index], 0);
    default:
        /* A later failure on the context must not replace the tape's, nor a good value hide it. */
        mock.fail_at = mock.calls + 1;
        xg_tape_exp(tape, out_grad);
        xg_copy(context, NULL, NULL);
        return out_grad;
    }
}

START_TEST(a_failing_callback_fails_the_tape_and_ends_the_pass)
{
    assert_ok(xg_tape_create(context, &other_tape));
    xg_value *x = DOUBLES(1, 2), *x_grad = x, *y = identity(identity(x, misbehave, &_i), misbehave, &_i);
    assert_fails(xg_tape_gradient(t, y, NULL, 1, &x, 0, &x_grad), failures[_i].status, failures[_i].words);
    ck_assert(x_grad == NULL && callbacks == 1);
    assert_fails(xg_tape_status(t), failures[_i].status, failures[_i].words);
    xg_tape_destroy(other_tape);

    /* Another thread can use the context, so every lock has been released. */
    ck_assert(pthread_create(&rival, NULL, use_context, NULL) == 0 && pthread_join(rival, NULL) == 0);
    ck_assert(rival_got_in);
}
END_TEST

START_TEST(bad_arguments_are_named)
{
    xg_value *x = DOUBLES(1), *released = DOUBLES(2), *five[] = {x, x, x, x, x};
    xg_tape_release(t, released);
    const struct {
        xg_value *result;
        size_t count;
        xg_value *const *inputs;
        xg_gradient_callback *callback;
        const char *words;
    } calls[] = {
        {NULL, 1, five, times_index, "xg_tape_custom: a value is NULL"},
        {x, 0, five, times_index, "count is 0, and must be from 1 to 4"},
        {x, 5, five, times_index, "count is 5"},
        {x, 1, NULL, times_index, "inputs is NULL"},
        {x, 1, five, NULL, "gradient is NULL"},
        {x, 2, (xg_value *[]){x, NULL}, times_index, "a value is NULL"},
        {x, 1, &released, times_index, "was released"},
    };
    ck_assert_ptr_null(
        xg_tape_custom(t, calls[_i].result, calls[_i].count, calls[_i].inputs, calls[_i].callback, NULL));
    assert_refused(xg_tape_status(t), calls[_i].words);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, open_tape, close_tape);
    tcase_add_test(tests, custom_nodes_have_derivatives_of_any_order);
    tcase_add_test(tests, an_unrecorded_callback_is_no_silent_constant);
    tcase_add_test(tests, the_callback_runs_only_for_inputs_that_need_it);
    tcase_add_test(tests, a_gradient_passes_through_the_callback_alone);
    tcase_add_test(tests, the_inputs_are_kept_and_the_callbacks_values_are_not);
    tcase_add_test(tests, a_callback_may_use_another_tape);
    tcase_add_test(tests, a_callbacks_own_calls_do_not_unlock_the_context);
    tcase_add_loop_test(tests, a_failing_callback_fails_the_tape_and_ends_the_pass, 0, COUNT_OF(failures));
    tcase_add_loop_test(tests, bad_arguments_are_named, 0, 7);
}
