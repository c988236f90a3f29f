/* Events and copies between contexts, where the backend has no events of its own. */
#include "tests/unit/support.h"

START_TEST(recording_waits_and_reads_the_clock)
{
    xg_context *context = open_mock((xg_context_options){0}), *other = open_device("cpu");
    xg_event *start, *end, *foreign;
    assert_ok(xg_event_create(context, &start));
    assert_ok(xg_event_create(context, &end));
    assert_ok(xg_event_create(other, &foreign));
    bool reached = false;
    double seconds = -1;
    assert_ok(xg_event_query(start, &reached));
    ck_assert(reached);
    assert_ok(xg_event_record(start));
    assert_refused(xg_event_elapsed(start, end, &seconds), "end was never recorded");
    assert_ok(xg_event_record(end));
    ck_assert_int_eq(mock.waits, 2);
    assert_ok(xg_event_elapsed(start, end, &seconds));
    ck_assert(seconds >= 0);
    assert_ok(xg_context_wait_event(other, end));
    assert_ok(xg_context_wait_event(context, end));
    assert_refused(xg_event_elapsed(start, foreign, &seconds), "different contexts");
    assert_refused(xg_event_elapsed(start, end, NULL), "seconds is NULL");
    assert_refused(xg_event_record(NULL), "event is NULL");
    assert_refused(xg_event_query(start, NULL), "reached is NULL");
    assert_refused(xg_event_create(context, NULL), "event is NULL");
    assert_refused(xg_context_wait_event(NULL, end), "context is NULL");
    xg_event_destroy(end);
    xg_event_destroy(NULL);
    xg_context_destroy(context);
    xg_context_destroy(other);
}
END_TEST

static const char *const devices[] = {"cpu", "mock:0", "mock:1"};

START_TEST(copies_cross_between_any_two_contexts)
{
    xg_context *from = open_mock((xg_context_options){.device = devices[_i / 3]}),
               *to = open_device(devices[_i % 3]);
    float got[2][3] = {{0}};
    xg_tensor source = upload(from, VECTOR(((int16_t[]){7, -8, 9}), XG_INT16));
    xg_tensor host = xg_host_tensor(got, XG_FLOAT32, SHAPE(2, 3)), target = upload(to, host);
    assert_ok(xg_copy_between(from, &source, to, &target));
    assert_ok(xg_copy(to, &target, &host));
    for (int row = 0; row < 2; row++)
        ck_assert(got[row][0] == 7 && got[row][1] == -8 && got[row][2] == 9);
    assert_refused(xg_copy_between(to, &target, from, &source), "does not broadcast");
    assert_contains(xg_last_error(), "xg_copy_between: ");
    assert_refused(xg_copy_between(from, NULL, to, &target), "source is NULL");
    assert_refused(xg_copy_between(from, &source, NULL, &target), "target_context is NULL");
    xg_context_destroy(from);
    xg_context_destroy(to);
}
END_TEST

START_TEST(an_asynchronous_copy_does_not_wait)
{
    xg_context *context = open_mock((xg_context_options){0});
    float got[4] = {0};
    xg_tensor source = VECTOR(((int32_t[]){1, 2, 3, 4}), XG_INT32), target = VECTOR(got, XG_FLOAT32),
              middle;
    assert_ok(xg_tensor_alloc(context, XG_INT32, SHAPE(4), &middle));
    assert_ok(xg_copy_async(context, &source, &middle));
    assert_ok(xg_copy_async(context, &middle, &target));
    ck_assert_int_eq(mock.waits, 0);
    assert_ok(xg_synchronize(context));
    ck_assert_float_eq(got[3], 4);
    source = xg_tensor_slice(&source, 0, 3, -1, -1);
    assert_refused(xg_copy_async(context, &source, &middle), "xg_copy_async: source [4] is in host memory");
    xg_context_destroy(context);
}
END_TEST

START_TEST(the_cpu_has_no_native_queue)
{
    xg_context *context = open_device("cpu");
    void *handle;
    assert_fails(xg_context_native(context, XG_NATIVE_QUEUE, &handle), XG_ERROR_UNSUPPORTED,
                 "no native queue");
    assert_fails(xg_context_set_native_queue(context, NULL), XG_ERROR_UNSUPPORTED, "no native queue");
    assert_refused(xg_context_native(context, 0, &handle), "kind 0");
    assert_refused(xg_context_native(context, XG_NATIVE_QUEUE, NULL), "handle is NULL");
    xg_context_destroy(context);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, recording_waits_and_reads_the_clock);
    tcase_add_loop_test(tests, copies_cross_between_any_two_contexts, 0, 9);
    tcase_add_test(tests, an_asynchronous_copy_does_not_wait);
    tcase_add_test(tests, the_cpu_has_no_native_queue);
}
