/* Tests the ops on more than 2^31 elements, and on offsets past 4 GiB. One bfloat16 tensor holds all the
 * data, and the other operands repeat one row or one number. */
#include "tests/unit/support.h"

#include <math.h>

enum { COLUMNS = 1024, ROWS = (1 << 21) + 2 };
static const int64_t COUNT = (int64_t)ROWS * COLUMNS;

static xg_context *context;
static xg_tensor big;

static void open_big(void)
{
    context = open_or_skip(DEVICE);
    if (xg_tensor_alloc(context, XG_BFLOAT16, SHAPE(ROWS, COLUMNS), &big) != XG_OK)
        skip_test(xg_last_error());
}

static xg_tensor repeated(xg_dtype dtype, double number, int rank, const int64_t *shape)
{
    xg_tensor one, source = xg_host_tensor(&number, XG_FLOAT64, 0, NULL);
    assert_ok(xg_tensor_alloc(context, dtype, 0, NULL, &one));
    assert_ok(xg_copy(context, &source, &one));
    return xg_tensor_broadcast(&one, rank, shape);
}

/* Checks the element `back` places before the last, to within bfloat16's precision. */
static void assert_near_end(const xg_tensor *tensor, int64_t back, double expected)
{
    xg_tensor flat = xg_tensor_reshape(tensor, SHAPE(-1));
    xg_tensor element = xg_tensor_slice(&flat, 0, flat.shape[0] - 1 - back, flat.shape[0] - back, 1);
    float got[1] = {0};
    xg_tensor target = VECTOR(got, XG_FLOAT32);
    assert_ok(xg_copy(context, &element, &target));
    ck_assert_msg(fabs(got[0] - expected) <= fabs(expected) / 128, "%g, not %g", got[0], expected);
}

START_TEST(the_masked_ops_reach_the_end)
{
    open_big();
    static bool flags[COLUMNS];
    static int8_t steps[COLUMNS];
    for (int i = 0; i < COLUMNS; i++) {
        flags[i] = i % 4 == 3;
        steps[i] = (int8_t)(i % 100);
    }
    xg_tensor mask = upload(context, VECTOR(flags, XG_BOOL)), row = upload(context, VECTOR(steps, XG_INT8));
    xg_tensor half = repeated(XG_BFLOAT16, 0.5, 0, NULL), sum = repeated(XG_BFLOAT16, 0, 0, NULL);
    assert_ok(xg_copy(context, &row, &big));
    assert_near_end(&big, 0, 23);
    assert_ok(xg_masked_fill(context, &big, &mask, &half, &big));
    assert_near_end(&big, 0, 0.5);
    assert_ok(xg_masked_fill_grad(context, &mask, &big, &big, &sum));
    assert_near_end(&big, 0, 0);
    assert_near_end(&big, 1, 22);
    assert_near_end(&sum, 0, (double)COUNT / 8);

    /* The same memory now serves as two int8 tensors, the second of which ends past 4 GiB. */
    xg_tensor spread = big, packed;
    spread.dtype = XG_INT8;
    packed = spread;
    packed.offset += (uint64_t)COUNT;
    xg_tensor all = repeated(XG_BOOL, 1, SHAPE(ROWS, COLUMNS)), count = repeated(XG_INT64, 0, 0, NULL);
    assert_ok(xg_masked_select(context, &row, &all, &packed, &count));
    assert_near_end(&count, 0, (double)COUNT);
    assert_near_end(&packed, 0, 23);
    assert_ok(xg_masked_select_grad(context, &all, &packed, &spread, NULL));
    assert_near_end(&spread, 2, 21);
    xg_context_destroy(context);
}
END_TEST

/* The first round works along rows, and the second takes the tensor as one sequence. */
START_TEST(the_other_ops_reach_the_end)
{
    open_big();
    int axis = _i ? XG_ALL_AXES : 1;
    double length = _i ? (double)COUNT : COLUMNS;
    xg_tensor zeros = repeated(XG_BFLOAT16, 0, SHAPE(ROWS, COLUMNS)),
              twos = repeated(XG_BFLOAT16, 2, SHAPE(ROWS, COLUMNS));
    xg_tensor norm;
    assert_ok(xg_tensor_alloc(context, XG_BFLOAT16, SHAPE(_i ? 1 : ROWS, 1), &norm));

    assert_ok(xg_softmax(context, &zeros, axis, &big));
    assert_near_end(&big, 0, 1 / length);
    assert_ok(xg_softmax_grad(context, &twos, &big, axis, &big));
    assert_near_end(&big, 0, 2 * (1 / length - 2));
    assert_ok(xg_p_norm(context, &big, 2, axis, &norm));
    assert_near_end(&norm, 0, 4 * sqrt(length));
    assert_ok(xg_p_norm_grad(context, &twos, NULL, &norm, 2, axis, &big));
    assert_near_end(&big, 0, 4);
    assert_ok(xg_logcumsumexp_grad(context, &zeros, &big, axis, 0, &big));
    assert_near_end(&big, 1, 4 / length + 4 / (length - 1));
    assert_ok(xg_logcumsumexp(context, &zeros, axis, 0, &big));
    assert_near_end(&big, 0, log(length));
    xg_context_destroy(context);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_set_timeout(tests, 1800);
    tcase_add_test(tests, the_masked_ops_reach_the_end);
    tcase_add_loop_test(tests, the_other_ops_reach_the_end, 0, 2);
}
