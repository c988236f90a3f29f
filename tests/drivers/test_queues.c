/* Tests what holds for the queue of any accelerator, through the public API alone. The argument names the
 * backend. */
#include "tests/drivers/sheet.h"

#include <pthread.h>
#include <stdlib.h>

static const char *backend;

static xg_event *record_new_event(xg_context *context)
{
    xg_event *event;
    assert_ok(xg_event_create(context, &event));
    assert_ok(xg_event_record(event));
    return event;
}

static xg_tensor alloc_pinned_sheet(xg_context *context, unsigned seed)
{
    xg_tensor pinned;
    assert_ok(xg_tensor_alloc_pinned(context, XG_UINT8, 1, (int64_t[]){sizeof(sheet)}, &pinned));
    fill_sheet(pinned.data, seed);
    return pinned;
}

START_TEST(an_event_says_when_an_asynchronous_copy_has_arrived)
{
    xg_context *context = open_device(backend);
    xg_tensor memory = alloc_sheet(context);
    xg_tensor there = alloc_pinned_sheet(context, 1), back = alloc_pinned_sheet(context, 2);

    xg_event *start = record_new_event(context);
    assert_ok(xg_copy_async(context, &there, &memory));
    assert_ok(run_step(context, STEP_SELECT, &memory));
    assert_ok(xg_copy_async(context, &memory, &back));
    xg_event *end = record_new_event(context);

    bool reached = false;
    xg_status status = XG_OK;
    while (status == XG_OK && !reached)
        status = xg_event_query(end, &reached);
    assert_ok(status);
    check_sheet(back.data, STEP_SELECT, 1);

    double seconds = -1;
    assert_ok(xg_event_elapsed(start, end, &seconds));
    ck_assert_double_ge(seconds, 0);
    xg_tensor_free(context, &there);
    xg_context_destroy(context);
}
END_TEST

START_TEST(an_event_orders_two_contexts_that_share_a_tensor)
{
    xg_context *producer = open_device(backend), *consumer = open_device(backend);
    xg_tensor memory = alloc_sheet(producer);
    upload_sheet(producer, &memory, 1);
    assert_ok(run_step(producer, STEP_FILL_GRAD, &memory));
    xg_event *done = record_new_event(producer);
    assert_ok(xg_context_wait_event(consumer, done));
    xg_event_destroy(done);
    download_and_check(consumer, &memory, STEP_FILL_GRAD, 1);
    xg_context_destroy(producer);
    check_context_works(consumer);
    xg_context_destroy(consumer);
}
END_TEST

START_TEST(a_cpu_context_can_wait_for_an_event)
{
    xg_context *context = open_device(backend), *cpu = open_device("cpu");
    xg_tensor memory = alloc_sheet(context), back = alloc_pinned_sheet(context, 2);
    upload_sheet(context, &memory, 1);
    assert_ok(run_step(context, STEP_FILL, &memory));
    assert_ok(xg_copy_async(context, &memory, &back));
    assert_ok(xg_context_wait_event(cpu, record_new_event(context)));
    assert_ok(xg_synchronize(cpu));
    check_sheet(back.data, STEP_FILL, 1);
    xg_context_destroy(cpu);
    xg_context_destroy(context);
}
END_TEST

START_TEST(a_copy_between_contexts_keeps_the_order_of_both)
{
    const char *devices[][2] = {{backend, backend}, {backend, "cpu"}, {"cpu", backend}};
    xg_context *from = open_device(devices[_i][0]);
    xg_context *to = open_device(devices[_i][1]);
    xg_tensor source = alloc_sheet(from), target = alloc_sheet(to);
    upload_sheet(from, &source, 1);
    upload_sheet(to, &target, 2);

    assert_ok(run_step(from, STEP_FILL_GRAD, &source));
    assert_ok(run_step(to, STEP_COPY, &target));
    assert_ok(xg_copy_between(from, &source, to, &target));
    upload_sheet(from, &source, 3);
    download_and_check(to, &target, STEP_FILL_GRAD, 1);
    xg_context_destroy(from);
    xg_context_destroy(to);
}
END_TEST

START_TEST(memory_that_one_context_frees_stays_out_of_the_hands_of_another)
{
    xg_context *first = open_device(backend), *second = open_device(backend);
    xg_tensor freed = alloc_sheet(first), kept = alloc_sheet(first);
    upload_sheet(first, &freed, 1);
    assert_ok(run_step(first, STEP_FILL, &freed));
    assert_ok(xg_copy(first, &freed, &kept));
    xg_tensor_free(first, &freed);

    xg_tensor other = alloc_sheet(second);
    upload_sheet(second, &other, 2);
    download_and_check(first, &kept, STEP_FILL, 1);
    xg_context_destroy(first);
    xg_context_destroy(second);
}
END_TEST

START_TEST(an_allocation_beyond_the_device_leaves_the_context_usable)
{
    xg_context *context = open_device(backend);
    xg_tensor tensor;
    assert_fails(xg_tensor_alloc(context, XG_UINT8, 1, (int64_t[]){INT64_C(1) << 50}, &tensor),
                 XG_ERROR_OUT_OF_MEMORY, "out of memory");
    check_context_works(context);
    xg_context_destroy(context);
}
END_TEST

typedef struct worker {
    pthread_t thread;
    xg_context *shared; /* NULL if the worker creates its own context */
    sheet *data;
    xg_status status;
} worker;

static void *work(void *argument)
{
    worker *self = argument;
    xg_context *own = NULL;
    xg_tensor memory = host_sheet(self->data);
    if (!self->shared)
        self->status =
            xg_context_create(&(xg_context_options){sizeof(xg_context_options), .device = backend}, &own);
    for (int i = 0; i < 10 && self->status == XG_OK; i++)
        self->status = run_step(own ? own : self->shared, STEP_FILL_GRAD, &memory);
    xg_context_destroy(own);
    return NULL;
}

/* Without a shared context, the threads race to load the driver and to build the kernels. */
START_TEST(threads_with_small_stacks_work_at_once)
{
    enum { WORKERS = 4 };
    worker workers[WORKERS];
    xg_context *shared = _i ? open_device(backend) : NULL;
    pthread_attr_t attributes;
    ck_assert_int_eq(pthread_attr_init(&attributes), 0);
    ck_assert_int_eq(pthread_attr_setstacksize(&attributes, 128 << 10), 0);
    for (int i = 0; i < WORKERS; i++) {
        workers[i] = (worker){.shared = shared, .data = new_sheet(i)};
        ck_assert_int_eq(pthread_create(&workers[i].thread, &attributes, work, &workers[i]), 0);
    }
    for (int i = 0; i < WORKERS; i++) {
        ck_assert_int_eq(pthread_join(workers[i].thread, NULL), 0);
        ck_assert_int_eq(workers[i].status, XG_OK);
        check_sheet(workers[i].data, STEP_FILL_GRAD, i);
        free(workers[i].data);
    }
    pthread_attr_destroy(&attributes);
    xg_context_destroy(shared);
}
END_TEST

void add_tests(TCase *tests)
{
    backend = test_arguments[1];
    tcase_add_loop_test(tests, threads_with_small_stacks_work_at_once, 0, 2);
    tcase_add_test(tests, an_event_says_when_an_asynchronous_copy_has_arrived);
    tcase_add_test(tests, an_event_orders_two_contexts_that_share_a_tensor);
    tcase_add_test(tests, a_cpu_context_can_wait_for_an_event);
    tcase_add_loop_test(tests, a_copy_between_contexts_keeps_the_order_of_both, 0, 3);
    tcase_add_test(tests, memory_that_one_context_frees_stays_out_of_the_hands_of_another);
    tcase_add_test(tests, an_allocation_beyond_the_device_leaves_the_context_usable);
}
