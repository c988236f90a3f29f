/* Tests a driver whose calls fail. The arguments are the backend, the path of its stand-in, and optionally
 * "thorough", which sweeps every composite rule instead of one. */
#include "backends/gpu/gpu.h"
#include "include/internal/backends.h"
#include "tests/drivers/controls.h"
#include "tests/drivers/sheet.h"

#include <dlfcn.h>
#include <stdio.h>

static const char *backend, *stand_in;
static driver_controls *controls;
static bool thorough;

static bool is_cuda(void)
{
    return strcmp(backend, "cuda") == 0;
}

/* While the injected failure is a lack of memory, the library's own allocations count as driver calls
 * too. */
static bool host_memory_runs_out(void)
{
    return controls && controls->out_of_memory && countdown_ends(controls);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are the linker's */
void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size), *__wrap_realloc(void *memory, size_t size);

void *__wrap_malloc(size_t size)
{
    return host_memory_runs_out() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return host_memory_runs_out() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *memory, size_t size)
{
    return host_memory_runs_out() ? NULL : __real_realloc(memory, size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* Once the stand-in is loaded, the library's dlopen of the real driver's name finds it. */
static void load_stand_in(void)
{
    void *library = dlopen(stand_in, RTLD_NOW | RTLD_LOCAL);
    ck_assert_msg(library, "%s", dlerror());
    controls = dlsym(library, "fake_controls");
    ck_assert_ptr_nonnull(controls);
    setenv("FAKE_CUDA_DEVICES", "2", 1);
}

static xg_context *open_with(xg_kernel_choice kernels)
{
    return open_context((xg_context_options){.device = backend, .kernels = kernels});
}

/* Stops the countdown, checks the `status` and message of the calls that ran under it, and returns whether
 * the failure was reached. They may still have succeeded, since some failures are retried and some are of
 * optional checks. */
static bool disarm(xg_status status)
{
    bool reached = controls->countdown == 0;
    controls->countdown = 0;
    if (status != XG_OK) {
        const char *message = xg_last_error();
        ck_assert_msg(reached, "it failed unprovoked: %s", message);
        bool explained =
            strstr(message, " failed with C") || (controls->out_of_memory && strstr(message, "memory"));
        ck_assert_msg(strstr(message, "xg_") == message && explained, "%s", message);
        if (controls->out_of_memory)
            ck_assert_int_eq(status, XG_ERROR_OUT_OF_MEMORY);
        else
            ck_assert(status == XG_ERROR_DEVICE || status == XG_ERROR_UNAVAILABLE ||
                      status == XG_ERROR_OUT_OF_MEMORY);
    }
    return reached;
}

/* A scenario does some work in which driver call number `failing_call` fails, or none if that is 0. It sets
 * *reached to the result of disarm. */
typedef xg_status scenario(long failing_call, bool *reached);

/* Fails each driver call of `run` in turn, first with a device error and then for lack of memory, and
 * checks that nothing leaks. */
static void sweep(scenario *run)
{
    /* A first run makes what the backend keeps for the life of the process, which is not a leak. */
    bool reached;
    assert_ok(run(0, &reached));
    long objects = controls->objects;
    for (int way = 0; way < 2; way++) {
        controls->out_of_memory = way;
        int failures = 0;
        reached = true;
        for (long call = 1; reached; call++) {
            failures += run(call, &reached) != XG_OK;
            ck_assert_msg(controls->objects <= objects, "failing call %ld leaks", call);
        }
        ck_assert_int_gt(failures, 0);
    }
}

START_TEST(listing_devices)
{
    controls->out_of_memory = _i;
    int count = 0;
    long call = 0;
    xg_status status;
    do {
        controls->countdown = ++call;
        status = xg_device_count(backend, &count);
    } while (disarm(status) && status != XG_OK);
    ck_assert_int_gt(call, 5);
    ck_assert_int_gt(count, 0);
    xg_context *context = open_device(backend);
    check_context_works(context);
    xg_context_destroy(context);
}
END_TEST

static xg_status create_first_device(long failing_call, bool *reached, void *const *native_queue)
{
    char device[16];
    (void)snprintf(device, sizeof device, "%s:0", backend);
    xg_context *context;
    xg_context_options options = {sizeof options, .device = device, .native_queue = native_queue};
    controls->countdown = failing_call;
    xg_status status = xg_context_create(&options, &context);
    *reached = disarm(status);
    ck_assert((status == XG_OK) == (context != NULL));
    xg_context_destroy(context);
    return status;
}

static xg_status create_context(long failing_call, bool *reached)
{
    return create_first_device(failing_call, reached, NULL);
}

static xg_status create_on_app_queue(long failing_call, bool *reached)
{
    xg_context *lender = open_device(backend);
    void *queue;
    assert_ok(xg_context_native(lender, XG_NATIVE_QUEUE, &queue));
    xg_status status = create_first_device(failing_call, reached, &queue);
    check_context_works(lender);
    xg_context_destroy(lender);
    return status;
}

START_TEST(creating_the_first_context)
{
    int count;
    assert_ok(xg_device_count(backend, &count));
    controls->out_of_memory = _i;
    bool reached = true;
    long call = 1;
    while (create_context(call, &reached) != XG_OK)
        call++;
    ck_assert_int_gt(call, 3);
}
END_TEST

START_TEST(creating_a_context)
{
    sweep(_i ? create_on_app_queue : create_context);
}
END_TEST

static int step;
static xg_kernel_choice kernels;
static bool staged;

/* Each run has a new context, so that finding kernels and allocating scratch fail too. */
static xg_status run_op(long failing_call, bool *reached)
{
    xg_context *context = open_with(kernels);
    sheet *data = new_sheet(1);
    xg_tensor on_host = host_sheet(data), memory = staged ? on_host : alloc_sheet(context);
    if (!staged)
        upload_sheet(context, &memory, 1);

    controls->countdown = failing_call;
    xg_status status = run_step(context, step, &memory);
    if (status == XG_OK)
        status = xg_synchronize(context);
    *reached = disarm(status);
    if (status != XG_OK) {
        upload_sheet(context, &memory, 1);
        assert_ok(run_step(context, step, &memory));
    }
    download_and_check(context, &memory, step, 1);

    if (!staged)
        xg_tensor_free(context, &memory);
    ck_assert_uint_eq(stats_of(context).in_use, 0);
    xg_context_destroy(context);
    free(data);
    return status;
}

START_TEST(every_op)
{
    kernels = _i;
    for (step = 0; step < step_count; step++)
        if (thorough || kernels == XG_KERNELS_FUSED || step == STEP_FILL_GRAD)
            sweep(run_op);
}
END_TEST

START_TEST(staging_host_operands)
{
    staged = true;
    for (step = STEP_COPY; step <= STEP_SELECT; step++)
        sweep(run_op);
}
END_TEST

static xg_status pass_data_around(xg_context *from, xg_context *to, const xg_tensor *source,
                                  const xg_tensor *target)
{
    xg_event *event = NULL;
    xg_tensor pinned;
    void *queue = NULL;
    bool reached;
    double seconds;
    xg_status status = xg_tensor_alloc_pinned(from, XG_UINT8, 1, source->shape, &pinned);
    status = status ? status : xg_copy_async(from, source, &pinned);
    status = status ? status : xg_event_create(from, &event);
    status = status ? status : xg_event_record(event);
    status = status ? status : xg_event_query(event, &reached);
    status = status ? status : xg_context_wait_event(to, event);
    status = status ? status : xg_event_elapsed(event, event, &seconds);
    status = status ? status : xg_copy_between(from, source, to, target);
    status = status ? status : xg_context_native(to, XG_NATIVE_QUEUE, &queue);
    status = status ? status : xg_context_set_native_queue(from, queue);
    return status ? status : xg_memory_trim(from);
}

static xg_status use_two_contexts(long failing_call, bool *reached)
{
    xg_context *from = open_device(backend), *to = open_device(backend);
    xg_tensor source = alloc_sheet(from), target = alloc_sheet(to);
    upload_sheet(from, &source, 1);
    assert_ok(run_step(from, STEP_COPY, &source));
    controls->countdown = failing_call;
    xg_status status = pass_data_around(from, to, &source, &target);
    *reached = disarm(status);
    if (status != XG_OK)
        assert_ok(pass_data_around(from, to, &source, &target));
    download_and_check(to, &target, STEP_COPY, 1);
    xg_context_destroy(from);
    xg_context_destroy(to);
    return status;
}

START_TEST(events_pinned_memory_and_moving_queue)
{
    sweep(use_two_contexts);
}
END_TEST

START_TEST(destroying_a_context)
{
    long objects = 0;
    for (long call = 0, left = 0; left == 0; call++) {
        xg_context *context = open_device(backend);
        xg_tensor memory = alloc_sheet(context), pinned;
        assert_ok(xg_tensor_alloc_pinned(context, XG_UINT8, 1, memory.shape, &pinned));
        assert_ok(xg_copy_async(context, &memory, &pinned));
        controls->countdown = call;
        xg_context_destroy(context);
        left = controls->countdown;
        controls->countdown = 0;
        objects = call ? objects : controls->objects;
        ck_assert_int_le(controls->objects, objects);
    }
}
END_TEST

START_TEST(a_lost_device_harms_no_other_and_can_be_opened_again)
{
    const char *fault = is_cuda() ? "FAKE_CUDA_FAULT" : "FAKE_OPENCL_FAULT";
    xg_context *context = open_device(backend);
    xg_context *other = open_device(is_cuda() ? "cuda:1" : "cpu");
    xg_tensor memory = alloc_sheet(context);
    upload_sheet(context, &memory, 1);
    assert_ok(run_step(context, STEP_FILL, &memory));

    setenv(fault, "lost", 1);
    assert_fails(xg_synchronize(context), XG_ERROR_DEVICE, "failed with");
    if (is_cuda())
        unsetenv(fault); /* The fault now sticks to that CUcontext. */
    assert_fails(run_step(context, STEP_FILL, &memory), XG_ERROR_DEVICE, "xg_masked_fill");
    assert_fails(xg_synchronize(context), XG_ERROR_DEVICE, "failed with");
    check_context_works(other);
    xg_context_destroy(other);
    xg_context_destroy(context);
    ck_assert_int_eq(controls->objects, 0);

    unsetenv(fault);
    context = open_device(backend);
    check_context_works(context);
    xg_context_destroy(context);
}
END_TEST

START_TEST(a_warmed_up_op_neither_allocates_nor_waits)
{
    xg_context *context = open_with(_i);
    xg_tensor memory = alloc_sheet(context);
    upload_sheet(context, &memory, 1);
    /* OpenCL tests a new kernel, and touches a new buffer, on a queue of its own. */
    void *queue;
    assert_ok(xg_context_native(context, XG_NATIVE_QUEUE, &queue));
    controls->watched_queue = queue;
    long waits = controls->waits;
    for (step = 0; step < step_count; step++) {
        assert_ok(run_step(context, step, &memory));
        long allocations = controls->allocations;
        controls->watched_queue = NULL;
        assert_ok(run_step(context, step, &memory));
        controls->watched_queue = queue;
        ck_assert_msg(controls->allocations == allocations, "%s allocates", step_name(step));
        ck_assert_msg(controls->waits == waits, "%s waits", step_name(step));
    }
    xg_context_destroy(context);
}
END_TEST

START_TEST(a_stream_or_memory_of_another_cuda_device_is_told_apart)
{
    xg_context *first = open_device(backend), *second = open_device("cuda:1");
    void *stream;
    assert_ok(xg_context_native(second, XG_NATIVE_QUEUE, &stream));
    xg_context_options options = {sizeof options, .device = "cuda", .native_queue = &stream};
    xg_context *borrower = open_context(options);
    ck_assert_str_eq(xg_device_id(xg_context_device(borrower)), "cuda:1");
    xg_context_destroy(borrower);
    options.device = "cuda:0";
    assert_fails(xg_context_create(&options, &borrower), XG_ERROR_UNAVAILABLE, "another device's");

    xg_tensor mislabelled = device_sheet(first, alloc_sheet(second).data);
    assert_refused(run_step(first, STEP_FILL, &mislabelled), "xg_masked_fill: x");
    xg_context_destroy(first);
    xg_context_destroy(second);
}
END_TEST

/* A driver of CUDA 13 gives such a stream's CUcontext, and it is then like any stream in a context of the
 * app's. */
START_TEST(a_green_contexts_stream_is_refused_in_those_words_by_an_older_driver)
{
    xg_context *context = open_device(backend), *lender = open_device(backend), *refused;
    void *stream;
    assert_ok(xg_context_native(lender, XG_NATIVE_QUEUE, &stream));
    setenv("FAKE_CUDA_FAULT", "green", 1);
    xg_context_options options = {sizeof options, .device = "cuda", .native_queue = &stream};
    assert_fails(xg_context_create(&options, &refused), XG_ERROR_UNSUPPORTED, "a green context's");
    assert_fails(xg_context_set_native_queue(context, stream), XG_ERROR_UNSUPPORTED, "a green context's");
    check_context_works(context);
    xg_context_destroy(context);
    xg_context_destroy(lender);
}
END_TEST

/* OpenCL compiles slowly, so the usual run prepares only one op that has an axis, and one that selects. */
START_TEST(a_prepared_op_loads_no_kernel)
{
    xg_context *context = open_with(_i);
    xg_tensor memory = alloc_sheet(context);
    upload_sheet(context, &memory, 1);
    for (xg_op op = 1; xg_op_name(op); op++) {
        if (!thorough && op != XG_OP_SOFTMAX && op != XG_OP_MASKED_SELECT)
            continue;
        long before = controls->kernels;
        assert_ok(xg_prepare(context, 1, &op, 1, &(xg_dtype){XG_FLOAT32}));
        long after = controls->kernels;
        ck_assert(thorough || after > before);
        assert_ok(run_step(context, op - 1, &memory));
        ck_assert_msg(controls->kernels == after, "%s loads a kernel", xg_op_name(op));
    }
    xg_context_destroy(context);
}
END_TEST

START_TEST(a_later_opencl_build_carries_its_log_and_is_tried_again)
{
    xg_context *context = open_device(backend);
    xg_tensor memory = alloc_sheet(context);
    setenv("FAKE_OPENCL_FAULT", "build", 1);
    assert_fails(run_step(context, STEP_SELECT, &memory), XG_ERROR_DEVICE, "words from the compiler");
    unsetenv("FAKE_OPENCL_FAULT");
    upload_sheet(context, &memory, 1);
    assert_ok(run_step(context, STEP_SELECT, &memory));
    download_and_check(context, &memory, STEP_SELECT, 1);
    xg_context_destroy(context);
}
END_TEST

/* No op asks for such a family, so the test calls the driver as the launch logic would. */
START_TEST(an_unknown_kernel_family_is_an_error_that_names_it)
{
    const xg_backend *driver = is_cuda() ? &xg_cuda_backend : &xg_opencl_backend;
    xg_error error;
    xg_queue queue = {.error = &error};
    assert_ok(driver->describe_device(0, &(xg_device_info){.struct_size = sizeof(xg_device_info)}, &error));
    assert_ok(driver->open(&queue, 0, &(xg_context_options){.struct_size = sizeof(xg_context_options)}));

    const xg_gpu_queue *gpu = queue.state;
    xg_gpu_launch launch = {
        .build = {"no_such_family", XG_FLOAT32, .group_size = gpu->group_size,
                  .usual_size = gpu->group_size},
        .kernel = "no_such_kernel",
        .groups = 1,
        .arguments = &(xg_gpu_nest){.rank = 0},
        .arguments_size = sizeof(xg_gpu_nest),
    };
    ck_assert_int_eq(gpu->launch(&queue, &launch), XG_ERROR_UNSUPPORTED);
    ck_assert_ptr_nonnull(strstr(error.message, "no_such_family"));
    assert_ok(driver->wait(&queue));
    driver->close(&queue);
}
END_TEST

void add_tests(TCase *tests)
{
    backend = test_arguments[1];
    stand_in = test_arguments[2];
    thorough = test_arguments[3] != NULL;
    tcase_add_checked_fixture(tests, load_stand_in, NULL);
    tcase_add_loop_test(tests, listing_devices, 0, 2);
    tcase_add_loop_test(tests, creating_the_first_context, 0, 2);
    tcase_add_loop_test(tests, creating_a_context, 0, 2);
    tcase_add_loop_test(tests, every_op, XG_KERNELS_FUSED, XG_KERNELS_COMPOSITE + 1);
    tcase_add_test(tests, staging_host_operands);
    tcase_add_test(tests, events_pinned_memory_and_moving_queue);
    tcase_add_test(tests, destroying_a_context);
    tcase_add_test(tests, an_unknown_kernel_family_is_an_error_that_names_it);
    tcase_add_test(tests, a_lost_device_harms_no_other_and_can_be_opened_again);
    tcase_add_loop_test(tests, a_warmed_up_op_neither_allocates_nor_waits, XG_KERNELS_FUSED,
                        XG_KERNELS_COMPOSITE + 1);
    tcase_add_loop_test(tests, a_prepared_op_loads_no_kernel, XG_KERNELS_FUSED,
                        XG_KERNELS_COMPOSITE + thorough);
    if (is_cuda())
        tcase_add_test(tests, a_green_contexts_stream_is_refused_in_those_words_by_an_older_driver);
    tcase_add_test(tests, is_cuda() ? a_stream_or_memory_of_another_cuda_device_is_told_apart
                                    : a_later_opencl_build_carries_its_log_and_is_tried_again);
}
