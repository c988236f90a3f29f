/* Tests an app that uses OpenCL itself, on the first OpenCL device. */
#include "tests/drivers/sheet.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <crossgrad/opencl.h>
#include <stdlib.h>

#define assert_cl(call) ck_assert_int_eq(call, CL_SUCCESS)

/* The app makes these before each test. */
static cl_device_id device;
static cl_context app_context;
static cl_command_queue queue, other_queue;
static cl_mem buffer;
static sheet *data;

static cl_command_queue create_queue(cl_context context, cl_device_id on,
                                     cl_command_queue_properties properties)
{
    cl_command_queue made = clCreateCommandQueue(context, on, properties, NULL);
    ck_assert_ptr_nonnull(made);
    return made;
}

static cl_mem create_buffer(cl_context context, size_t size)
{
    cl_mem made = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, NULL);
    ck_assert_ptr_nonnull(made);
    return made;
}

static void start_app(void)
{
    xg_context *context = open_device("opencl");
    assert_ok(xg_opencl_get_device(context, &device));
    xg_context_destroy(context);
    app_context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    ck_assert_ptr_nonnull(app_context);
    queue = create_queue(app_context, device, 0);
    other_queue = create_queue(app_context, device, CL_QUEUE_PROFILING_ENABLE);
    buffer = create_buffer(app_context, sizeof(sheet));
    data = new_sheet(1);
}

/* Checks that the objects that the library borrowed still work, and releases them. */
static void end_app(void)
{
    assert_cl(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof(sheet), data, 0, NULL, NULL));
    assert_cl(clFinish(other_queue));
    assert_cl(clReleaseMemObject(buffer));
    assert_cl(clReleaseCommandQueue(queue));
    assert_cl(clReleaseCommandQueue(other_queue));
    assert_cl(clReleaseContext(app_context));
    free(data);
}

static xg_context *open_on(cl_command_queue on)
{
    xg_context *context;
    assert_ok(xg_opencl_context_create(NULL, on, &context));
    return context;
}

static xg_status run_in_app_memory(xg_context *context, int step)
{
    xg_tensor memory = xg_opencl_tensor(context, buffer, XG_UINT8, 1, (int64_t[]){sizeof(sheet)});
    return run_step(context, step, &memory);
}

/* Queues the sheet's upload on `on`, behind the event that it returns. A call that waits for that queue
 * before open_gate never returns. */
static cl_event send_behind_gate(cl_command_queue on)
{
    cl_event gate = clCreateUserEvent(app_context, NULL);
    assert_cl(clEnqueueWriteBuffer(on, buffer, CL_FALSE, 0, sizeof(sheet), data, 1, &gate, NULL));
    return gate;
}

static void open_gate(cl_event gate)
{
    assert_cl(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_cl(clReleaseEvent(gate));
}

static void fetch_and_check(cl_command_queue on, int step)
{
    assert_cl(clEnqueueReadBuffer(on, buffer, CL_TRUE, 0, sizeof(sheet), data, 0, NULL, NULL));
    check_sheet(data, step, 1);
}

START_TEST(work_goes_on_the_apps_queue_without_a_wait)
{
    cl_event gate = send_behind_gate(queue);
    xg_context *context = open_on(queue);
    cl_command_queue found_queue;
    cl_context found_context;
    assert_ok(xg_opencl_get_queue(context, &found_queue));
    assert_ok(xg_opencl_get_context(context, &found_context));
    ck_assert_ptr_eq(found_queue, queue);
    ck_assert_ptr_eq(found_context, app_context);

    xg_tensor pinned;
    assert_ok(xg_tensor_alloc_pinned(context, XG_UINT8, 0, NULL, &pinned));
    assert_ok(run_in_app_memory(context, STEP_SELECT));
    open_gate(gate);
    fetch_and_check(queue, STEP_SELECT);
    xg_context_destroy(context);
}
END_TEST

START_TEST(a_new_queue_follows_the_old_one_without_a_wait)
{
    xg_context *context = open_on(queue);
    cl_event gate = send_behind_gate(queue);
    assert_ok(xg_opencl_set_queue(context, other_queue));
    assert_ok(run_in_app_memory(context, STEP_FILL_GRAD));

    xg_event *done;
    bool reached;
    assert_ok(xg_event_create(context, &done));
    assert_ok(xg_event_record(done));
    assert_ok(xg_event_query(done, &reached));
    ck_assert(!reached);
    open_gate(gate);
    fetch_and_check(other_queue, STEP_FILL_GRAD);
    xg_context_destroy(context);
}
END_TEST

START_TEST(an_event_orders_two_queues_without_a_wait)
{
    xg_context *first = open_on(queue), *second = open_on(other_queue);
    cl_event gate = send_behind_gate(queue);
    xg_event *sent;
    assert_ok(xg_event_create(first, &sent));
    assert_ok(xg_event_record(sent));
    assert_ok(xg_context_wait_event(second, sent));
    assert_ok(run_in_app_memory(second, STEP_FILL_GRAD));
    open_gate(gate);
    fetch_and_check(other_queue, STEP_FILL_GRAD);
    xg_context_destroy(first);
    xg_context_destroy(second);
}
END_TEST

START_TEST(the_app_can_use_a_contexts_own_queue_and_memory)
{
    xg_context *context = open_device("opencl");
    cl_context native;
    cl_command_queue own;
    assert_ok(xg_opencl_get_context(context, &native));
    assert_ok(xg_opencl_get_queue(context, &own));
    xg_tensor memory = alloc_sheet(context);
    assert_cl(clEnqueueWriteBuffer(own, xg_opencl_buffer(&memory), CL_FALSE, 0, sizeof(sheet), data, 0,
                                   NULL, NULL));

    cl_command_queue visited = create_queue(native, device, 0);
    assert_ok(xg_opencl_set_queue(context, visited));
    assert_cl(clReleaseCommandQueue(visited));
    assert_ok(run_step(context, STEP_FILL_GRAD, &memory));
    assert_ok(xg_opencl_set_queue(context, own));
    download_and_check(context, &memory, STEP_FILL_GRAD, 1);
    xg_context_destroy(context);
}
END_TEST

START_TEST(a_queue_that_is_null_or_out_of_order_is_refused)
{
    xg_context *context = open_on(queue), *refused;
    cl_command_queue unordered = create_queue(app_context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    assert_refused(xg_opencl_context_create(NULL, unordered, &refused), "out-of-order");
    assert_refused(xg_opencl_set_queue(context, unordered), "out-of-order");
    assert_refused(xg_opencl_context_create(NULL, NULL, &refused), "NULL");
    assert_refused(xg_opencl_set_queue(context, NULL), "NULL");
    check_context_works(context);
    assert_cl(clReleaseCommandQueue(unordered));
    xg_context_destroy(context);
}
END_TEST

START_TEST(two_cl_contexts_share_nothing_but_copies_and_events)
{
    xg_context *apps = open_on(queue), *own = open_device("opencl");
    xg_tensor theirs = device_sheet(apps, buffer), ours = alloc_sheet(own);
    assert_refused(run_step(own, STEP_FILL, &theirs), "xg_masked_fill: x");
    assert_refused(run_step(apps, STEP_FILL, &ours), "xg_masked_fill: x");
    assert_refused(xg_opencl_set_queue(own, queue), "another cl_context");

    upload_sheet(apps, &theirs, 1);
    assert_ok(run_step(apps, STEP_FILL_GRAD, &theirs));
    xg_event *done;
    bool reached;
    assert_ok(xg_event_create(apps, &done));
    assert_ok(xg_event_record(done));
    assert_ok(xg_context_wait_event(own, done));
    assert_ok(xg_event_query(done, &reached));
    ck_assert(reached);

    assert_ok(xg_copy_between(apps, &theirs, own, &ours));
    download_and_check(own, &ours, STEP_FILL_GRAD, 1);
    xg_context_destroy(apps);
    xg_context_destroy(own);
}
END_TEST

START_TEST(timing_needs_a_queue_that_profiles)
{
    xg_context *context = open_on(queue);
    xg_event *event;
    double seconds;
    assert_ok(xg_event_create(context, &event));
    assert_ok(xg_event_record(event));
    assert_fails(xg_event_elapsed(event, event, &seconds), XG_ERROR_UNSUPPORTED,
                 "CL_QUEUE_PROFILING_ENABLE");
    assert_ok(xg_opencl_set_queue(context, other_queue));
    assert_ok(xg_event_record(event));
    assert_ok(xg_event_elapsed(event, event, &seconds));
    ck_assert_double_eq(seconds, 0);
    xg_context_destroy(context);
}
END_TEST

static void *allocate_for_library(void *user, uint64_t size, uint64_t alignment, void *native_queue)
{
    (void)alignment;
    ck_assert_ptr_eq(native_queue, queue);
    *(uint64_t *)user += size;
    return create_buffer(app_context, size);
}

static void release_for_library(void *user, void *memory, uint64_t size, void *native_queue)
{
    ck_assert_ptr_eq(native_queue, queue);
    assert_cl(clReleaseMemObject(memory));
    *(uint64_t *)user -= size;
}

START_TEST(the_apps_allocator_gets_the_queue)
{
    uint64_t held = 0;
    xg_context *context;
    xg_context_options options = {.allocator = {allocate_for_library, release_for_library, &held}};
    assert_ok(xg_opencl_context_create(&options, queue, &context));
    check_context_works(context);
    ck_assert_uint_ge(held, sizeof(sheet));
    xg_context_destroy(context);
    ck_assert_uint_eq(held, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start_app, end_app);
    tcase_add_test(tests, work_goes_on_the_apps_queue_without_a_wait);
    tcase_add_test(tests, a_new_queue_follows_the_old_one_without_a_wait);
    tcase_add_test(tests, an_event_orders_two_queues_without_a_wait);
    tcase_add_test(tests, the_app_can_use_a_contexts_own_queue_and_memory);
    tcase_add_test(tests, a_queue_that_is_null_or_out_of_order_is_refused);
    tcase_add_test(tests, two_cl_contexts_share_nothing_but_copies_and_events);
    tcase_add_test(tests, timing_needs_a_queue_that_profiles);
    tcase_add_test(tests, the_apps_allocator_gets_the_queue);
}
