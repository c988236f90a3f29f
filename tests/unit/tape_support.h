/* What the tests of the tape share: a tape on the mock, which must leave no memory behind. */
#ifndef TESTS_UNIT_TAPE_SUPPORT_H
#define TESTS_UNIT_TAPE_SUPPORT_H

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

#endif
