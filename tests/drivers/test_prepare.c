/* Tests xg_prepare on the mock, whose table has nothing that the first release lacked. */
#include "include/internal/signatures.h"
#include "tests/unit/support.h"

static const xg_op softmax[] = {XG_OP_SOFTMAX};
static const xg_dtype float32[] = {XG_FLOAT32};

/* Each rehearsal is a call that its op accepts, in every mix of dtypes. */
START_TEST(every_op_runs_and_leaves_nothing_behind)
{
    const xg_dtype dtypes[] = {XG_INT64, XG_BFLOAT16, XG_FLOAT32, XG_COMPLEX128};
    /* The limit leaves out the rules' long rows, which are slow. */
    xg_context *context = open_mock(
        (xg_context_options){.kernels = _i, .memory_limit = _i == XG_KERNELS_COMPOSITE ? 1 << 20 : 0});
    for (xg_op op = 1; op < XG_OP_END; op++) {
        long kernels = mock.kernels;
        assert_ok(xg_prepare(context, 1, &op, COUNT_OF(dtypes), dtypes));
        ck_assert_int_gt(mock.kernels, kernels);
        ck_assert_uint_eq(stats_of(context).in_use, 0);
    }
    assert_ok(xg_synchronize(context));
    xg_context_destroy(context);
}
END_TEST

START_TEST(a_mistake_is_named_before_anything_runs)
{
    xg_context *context = open_mock((xg_context_options){.device = "mock:1"});
    assert_refused(xg_prepare(NULL, 1, softmax, 1, float32), "xg_prepare: context is NULL");
    assert_refused(xg_prepare(context, 1, NULL, 1, float32), "ops is NULL");
    assert_refused(xg_prepare(context, 1, softmax, 1, NULL), "dtypes is NULL");
    assert_refused(xg_prepare(context, 2, (xg_op[]){XG_OP_COPY, XG_OP_MAP}, 1, float32), "ops[1] is -1");
    assert_refused(xg_prepare(context, 1, softmax, 2, (xg_dtype[]){XG_FLOAT32, 99}), "dtypes[1] is 99");
    assert_fails(xg_prepare(context, 1, softmax, 1, (xg_dtype[]){XG_INT32}), XG_ERROR_UNSUPPORTED,
                 "softmax takes none");
    assert_fails(xg_prepare(context, 1, softmax, 2, (xg_dtype[]){XG_FLOAT32, XG_FLOAT64}),
                 XG_ERROR_UNSUPPORTED, "softmax in float64");
    mock.capture_id = 1;
    assert_refused(xg_prepare(context, 1, softmax, 1, float32), "captured");
    mock.capture_id = 0;
    assert_ok(xg_prepare(context, 0, NULL, 1, float32));
    assert_ok(xg_prepare(context, 1, softmax, 0, NULL));
    ck_assert_int_eq(mock.kernels, 0);
    xg_context_destroy(context);
}
END_TEST

START_TEST(any_failure_of_the_backend_is_reported)
{
    xg_context *context = open_mock((xg_context_options){0});
    long failures = 0;
    for (xg_status status = XG_ERROR_DEVICE; status != XG_OK; failures++) {
        assert_ok(xg_memory_trim(context));
        mock.fail_at = mock.calls + failures + 1;
        status = xg_prepare(context, 1, softmax, 1, float32);
        ck_assert_int_eq(status, mock.calls < mock.fail_at ? XG_OK : XG_ERROR_DEVICE);
        ck_assert_uint_eq(stats_of(context).in_use, 0);
    }
    ck_assert_int_gt(failures, 10);
    xg_context_destroy(context);
}
END_TEST

START_TEST(the_apps_deferred_error_is_kept)
{
    xg_context *context = open_mock((xg_context_options){0});
    float values[2] = {0};
    bool selected[2] = {true, false};
    xg_tensor x = upload(context, VECTOR(values, XG_FLOAT32)),
              out = upload(context, VECTOR(values, XG_FLOAT32));
    xg_tensor mask = upload(context, VECTOR(selected, XG_BOOL));
    assert_ok(xg_masked_select(context, &x, &mask, &out, NULL));
    assert_ok(xg_prepare(context, 2, (xg_op[]){XG_OP_MASKED_SELECT, XG_OP_CROSS_ENTROPY}, 1, float32));
    assert_refused(xg_synchronize(context), "xg_masked_select");
    xg_context_destroy(context);
}
END_TEST

START_TEST(the_cpu_has_nothing_to_prepare)
{
    xg_context *context = open_device("cpu");
    assert_ok(xg_prepare(context, 1, softmax, 1, float32));
    ck_assert_uint_eq(stats_of(context).allocations, 0);
    xg_context_destroy(context);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_op_runs_and_leaves_nothing_behind, XG_KERNELS_FUSED,
                        XG_KERNELS_COMPOSITE + 1);
    tcase_add_test(tests, a_mistake_is_named_before_anything_runs);
    tcase_add_test(tests, any_failure_of_the_backend_is_reported);
    tcase_add_test(tests, the_apps_deferred_error_is_kept);
    tcase_add_test(tests, the_cpu_has_nothing_to_prepare);
}
