/* Tests an app that uses the CUDA driver API itself. They run on any libcuda.so.1. */
#include "tests/drivers/sheet.h"

#include <crossgrad/cuda.h>
#include <cuda.h>
#include <stdlib.h>

#define assert_cuda(call) ck_assert_int_eq(call, CUDA_SUCCESS)

/* The app makes these before each test and destroys them after it. That fails if the library has destroyed
 * any of them. */
static CUdevice device;
static CUcontext primary;
static CUstream stream, other_stream;
static CUdeviceptr address;
static sheet *pinned;

static void start_app(void)
{
    assert_cuda(cuInit(0));
    assert_cuda(cuDeviceGet(&device, 0));
    assert_cuda(cuDevicePrimaryCtxRetain(&primary, device));
    assert_cuda(cuCtxPushCurrent(primary));
    assert_cuda(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    assert_cuda(cuStreamCreate(&other_stream, CU_STREAM_NON_BLOCKING));
    assert_cuda(cuMemAlloc(&address, sizeof(sheet)));
    assert_cuda(cuMemHostAlloc((void **)&pinned, sizeof(sheet), 0));
}

static void end_app(void)
{
    CUcontext popped;
    assert_cuda(cuMemFreeHost(pinned));
    assert_cuda(cuMemFree(address));
    assert_cuda(cuStreamDestroy(stream));
    assert_cuda(cuStreamDestroy(other_stream));
    assert_cuda(cuCtxPopCurrent(&popped));
    ck_assert_ptr_eq(popped, primary);
    assert_cuda(cuDevicePrimaryCtxRelease(device));
}

static CUcontext current_context(void)
{
    CUcontext context;
    assert_cuda(cuCtxGetCurrent(&context));
    return context;
}

static CUcontext create_current_context(void)
{
    CUcontext context;
#if CUDA_VERSION >= 13000
    assert_cuda(cuCtxCreate(&context, NULL, 0, device));
#else
    assert_cuda(cuCtxCreate(&context, 0, device));
#endif
    return context;
}

static xg_context *open_on(CUstream on, xg_kernel_choice kernels)
{
    xg_context *context;
    assert_ok(xg_cuda_context_create(&(xg_context_options){.kernels = kernels}, on, &context));
    return context;
}

static xg_status run_in_app_memory(xg_context *context, int step)
{
    xg_tensor memory = xg_cuda_tensor(context, address, XG_UINT8, 1, (int64_t[]){sizeof(sheet)});
    return run_step(context, step, &memory);
}

/* Queues the upload of the sheet for `seed` into the app's memory, on the stream `on`. */
static void send(CUstream on, unsigned seed)
{
    fill_sheet(pinned, seed);
    assert_cuda(cuMemcpyHtoDAsync(address, pinned, sizeof(sheet), on));
}

static void fetch_and_check(CUstream on, int step, unsigned seed)
{
    assert_cuda(cuMemcpyDtoHAsync(pinned, address, sizeof(sheet), on));
    assert_cuda(cuStreamSynchronize(on));
    check_sheet(pinned, step, seed);
}

static void begin_capture(CUstream on)
{
    assert_cuda(cuStreamBeginCapture(on, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static CUgraphExec end_capture(CUstream on)
{
    CUgraph graph;
    CUgraphExec executable;
    assert_cuda(cuStreamEndCapture(on, &graph));
    assert_cuda(cuGraphInstantiate(&executable, graph, 0));
    assert_cuda(cuGraphDestroy(graph));
    return executable;
}

static void replay_and_check(CUgraphExec graph, CUstream on, int step, unsigned seed)
{
    send(on, seed);
    assert_cuda(cuGraphLaunch(graph, on));
    fetch_and_check(on, step, seed);
}

START_TEST(work_goes_on_the_apps_stream)
{
    CUstream on = (CUstream[]){stream, NULL, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD}[_i], found;
    xg_context *context = open_on(on, 0);
    assert_ok(xg_cuda_get_stream(context, &found));
    ck_assert_ptr_eq(found, on);
    send(on, 1);
    assert_ok(run_in_app_memory(context, STEP_SELECT));
    fetch_and_check(on, STEP_SELECT, 1);
    xg_context_destroy(context);
}
END_TEST

START_TEST(the_app_can_use_a_contexts_own_stream_and_memory)
{
    xg_context *context = open_device("cuda:0");
    CUstream own;
    CUcontext native;
    CUdevice native_device;
    assert_ok(xg_cuda_get_stream(context, &own));
    assert_ok(xg_cuda_get_context(context, &native));
    assert_ok(xg_cuda_get_device(context, &native_device));
    ck_assert_ptr_nonnull(own);
    ck_assert_ptr_eq(native, primary);
    ck_assert_int_eq(native_device, device);

    xg_tensor memory = alloc_sheet(context);
    fill_sheet(pinned, 1);
    assert_cuda(cuMemcpyHtoDAsync(xg_cuda_address(&memory), pinned, sizeof(sheet), own));
    assert_ok(run_step(context, STEP_FILL, &memory));
    download_and_check(context, &memory, STEP_FILL, 1);
    xg_context_destroy(context);
}
END_TEST

START_TEST(the_current_context_is_left_alone)
{
    CUcontext popped;
    assert_cuda(cuCtxPopCurrent(&popped));
    CUcontext apps = _i ? create_current_context() : NULL;

    xg_context *context = open_device("cuda");
    ck_assert_ptr_eq(current_context(), apps);
    check_context_works(context);
    xg_event *event;
    xg_tensor tensor;
    assert_ok(xg_event_create(context, &event));
    assert_ok(xg_event_record(event));
    assert_ok(xg_event_synchronize(event));
    assert_ok(xg_tensor_alloc_pinned(context, XG_UINT8, 0, NULL, &tensor));
    assert_ok(xg_cuda_set_stream(context, stream));
    assert_ok(xg_memory_trim(context));
    ck_assert_ptr_eq(current_context(), apps);
    xg_context_destroy(context);
    ck_assert_ptr_eq(current_context(), apps);

    if (apps)
        assert_cuda(cuCtxDestroy(apps));
    assert_cuda(cuCtxPushCurrent(primary));
}
END_TEST

START_TEST(a_stream_may_live_in_a_cuda_context_of_the_apps)
{
    xg_context *in_primary = open_on(stream, 0);
    CUcontext apps = create_current_context(), found;
    CUstream on = NULL;
    if (_i)
        assert_cuda(cuStreamCreate(&on, CU_STREAM_NON_BLOCKING));

    xg_context *context = open_on(on, 0);
    assert_ok(xg_cuda_get_context(context, &found));
    ck_assert_ptr_eq(found, apps);
    check_context_works(context);
    check_context_works(in_primary);
    assert_refused(xg_cuda_set_stream(context, stream), "another CUDA context");
    check_context_works(context);

    xg_context_destroy(context);
    xg_context_destroy(in_primary);
    if (on)
        assert_cuda(cuStreamDestroy(on));
    assert_cuda(cuCtxDestroy(apps));
}
END_TEST

START_TEST(a_new_stream_follows_the_old_one)
{
    xg_context *context = open_on(stream, 0);
    send(stream, 1);
    assert_ok(xg_cuda_set_stream(context, other_stream));
    assert_ok(run_in_app_memory(context, STEP_FILL_GRAD));
    assert_ok(xg_cuda_set_stream(context, NULL));
    fetch_and_check(NULL, STEP_FILL_GRAD, 1);
    xg_context_destroy(context);
}
END_TEST

START_TEST(a_host_pointer_is_no_device_memory)
{
    xg_context *context = open_on(stream, 0);
    sheet *data = new_sheet(1);
    xg_tensor memory = device_sheet(context, data);
    assert_refused(run_step(context, STEP_FILL, &memory), "xg_masked_fill: x");
    check_context_works(context);
    xg_context_destroy(context);
    free(data);
}
END_TEST

static void *allocate_for_library(void *user, uint64_t size, uint64_t alignment, void *native_queue)
{
    CUdeviceptr memory;
    ck_assert_ptr_eq(native_queue, stream);
    assert_cuda(cuMemAlloc(&memory, size));
    ck_assert_uint_eq(memory % alignment, 0);
    *(uint64_t *)user += size;
    return (void *)(uintptr_t)memory;
}

static void release_for_library(void *user, void *data, uint64_t size, void *native_queue)
{
    ck_assert_ptr_eq(native_queue, stream);
    assert_cuda(cuMemFree((uintptr_t)data));
    *(uint64_t *)user -= size;
}

START_TEST(the_apps_allocator_gets_the_stream)
{
    uint64_t held = 0;
    xg_context *context;
    xg_context_options options = {.allocator = {allocate_for_library, release_for_library, &held}};
    assert_ok(xg_cuda_context_create(&options, stream, &context));
    check_context_works(context);
    ck_assert_uint_ge(held, sizeof(sheet));
    xg_context_destroy(context);
    ck_assert_uint_eq(held, 0);
}
END_TEST

/* Nothing has run before the capture, so modules load and scratch memory is allocated during it. */
START_TEST(every_op_can_be_captured_and_replayed)
{
    xg_context *context = open_on(stream, _i ? XG_KERNELS_COMPOSITE : XG_KERNELS_AUTO);
    for (int step = 0; step < step_count; step++) {
        begin_capture(stream);
        assert_ok(run_in_app_memory(context, step));
        CUgraphExec graph = end_capture(stream);
        replay_and_check(graph, stream, step, 1);
        assert_ok(xg_memory_trim(context));
        replay_and_check(graph, stream, step, 2);
        assert_cuda(cuGraphExecDestroy(graph));
    }
    xg_context_destroy(context);
}
END_TEST

START_TEST(a_graphs_scratch_is_never_handed_out_again)
{
    xg_context *context = open_on(stream, XG_KERNELS_COMPOSITE);
    send(stream, 1);
    assert_ok(run_in_app_memory(context, STEP_FILL_GRAD));
    fetch_and_check(stream, STEP_FILL_GRAD, 1);
    begin_capture(stream);
    assert_ok(run_in_app_memory(context, STEP_FILL_GRAD));
    CUgraphExec graph = end_capture(stream);

    /* These tensors have the size of the rule's temporaries, so they would get any that had gone back to
     * the cache. */
    enum { LATER = 8 };
    xg_tensor later[LATER], marker = xg_host_tensor(&(float){42}, XG_FLOAT32, 0, NULL);
    for (int i = 0; i < LATER; i++) {
        assert_ok(xg_tensor_alloc(context, XG_FLOAT32, 1, (int64_t[]){ELEMENTS}, &later[i]));
        assert_ok(xg_copy(context, &marker, &later[i]));
    }
    replay_and_check(graph, stream, STEP_FILL_GRAD, 2);

    xg_tensor found = xg_host_tensor(pinned->out, XG_FLOAT32, 1, (int64_t[]){ELEMENTS});
    for (int i = 0; i < LATER; i++) {
        assert_ok(xg_copy(context, &later[i], &found));
        int intact = 0;
        for (int j = 0; j < ELEMENTS; j++)
            intact += pinned->out[j] == 42;
        ck_assert_int_eq(intact, ELEMENTS);
    }
    assert_cuda(cuGraphExecDestroy(graph));
    xg_context_destroy(context);
}
END_TEST

START_TEST(a_replay_reports_a_wrong_length)
{
    xg_context *context = open_on(stream, 0);
    const int64_t four[] = {4}, two[] = {2};
    xg_tensor x, mask, out, bytes = xg_host_tensor((uint8_t[]){1, 0, 1, 0}, XG_BOOL, 1, four);
    assert_ok(xg_tensor_alloc(context, XG_FLOAT32, 1, four, &x));
    assert_ok(xg_tensor_alloc(context, XG_BOOL, 1, four, &mask));
    assert_ok(xg_tensor_alloc(context, XG_FLOAT32, 1, two, &out));
    begin_capture(stream);
    assert_ok(xg_masked_select(context, &x, &mask, &out, NULL));
    CUgraphExec graph = end_capture(stream);

    assert_ok(xg_copy(context, &bytes, &mask));
    assert_cuda(cuGraphLaunch(graph, stream));
    assert_ok(xg_synchronize(context));
    ((uint8_t *)bytes.data)[1] = 1;
    assert_ok(xg_copy(context, &bytes, &mask));
    assert_cuda(cuGraphLaunch(graph, stream));
    assert_refused(xg_synchronize(context), "xg_masked_select");
    assert_ok(xg_synchronize(context));
    assert_cuda(cuGraphExecDestroy(graph));
    xg_context_destroy(context);
}
END_TEST

START_TEST(what_must_wait_is_refused_and_the_capture_survives)
{
    xg_context *context = open_on(stream, 0), *second;
    sheet *data = new_sheet(1);
    xg_tensor on_host = host_sheet(data);
    begin_capture(stream);
    assert_refused(run_step(context, STEP_FILL, &on_host), "captur");
    assert_refused(xg_synchronize(context), "captur");
    assert_refused(xg_memory_trim(context), "captur");
    assert_refused(xg_cuda_context_create(NULL, stream, &second), "captur");
    assert_ok(run_in_app_memory(context, STEP_FILL));
    CUgraphExec graph = end_capture(stream);
    replay_and_check(graph, stream, STEP_FILL, 2);
    assert_cuda(cuGraphExecDestroy(graph));
    xg_context_destroy(context);
    free(data);
}
END_TEST

START_TEST(events_order_contexts_within_a_capture_and_never_across_its_edge)
{
    xg_context *context = open_on(stream, 0), *branch = open_on(other_stream, 0);
    xg_event *start, *end;
    bool reached;
    assert_ok(xg_event_create(context, &start));
    assert_ok(xg_event_create(branch, &end));
    assert_ok(xg_event_record(end));

    begin_capture(stream);
    assert_refused(xg_context_wait_event(context, end), "outside that capture");
    assert_ok(xg_event_record(start));
    assert_refused(xg_event_query(start, &reached), "captur");
    assert_ok(xg_context_wait_event(branch, start));
    assert_ok(run_in_app_memory(branch, STEP_SELECT));
    assert_ok(xg_event_record(end));
    assert_ok(xg_context_wait_event(context, end));
    CUgraphExec graph = end_capture(stream);
    assert_refused(xg_event_synchronize(start), "during a capture");

    replay_and_check(graph, stream, STEP_SELECT, 1);
    assert_cuda(cuGraphExecDestroy(graph));
    xg_context_destroy(context);
    xg_context_destroy(branch);
}
END_TEST

START_TEST(asynchronous_copies_can_be_captured)
{
    xg_context *context = open_on(stream, 0);
    xg_tensor on_host = host_sheet(pinned), memory = alloc_sheet(context);
    begin_capture(stream);
    assert_ok(xg_copy_async(context, &on_host, &memory));
    assert_ok(run_step(context, STEP_SELECT, &memory));
    assert_ok(xg_copy_async(context, &memory, &on_host));
    xg_tensor_free(context, &memory);
    CUgraphExec graph = end_capture(stream);

    assert_ok(xg_memory_trim(context));
    fill_sheet(pinned, 1);
    assert_cuda(cuGraphLaunch(graph, stream));
    assert_ok(xg_synchronize(context));
    check_sheet(pinned, STEP_SELECT, 1);
    assert_cuda(cuGraphExecDestroy(graph));
    xg_context_destroy(context);
}
END_TEST

START_TEST(another_context_can_come_and_go_during_a_capture)
{
    xg_context *context = open_on(stream, 0);
    begin_capture(stream);
    assert_ok(run_in_app_memory(context, STEP_FILL));
    xg_context *other = open_device("cuda");
    check_context_works(other);
    xg_context_destroy(other);
    CUgraphExec graph = end_capture(stream);
    replay_and_check(graph, stream, STEP_FILL, 1);
    assert_cuda(cuGraphExecDestroy(graph));
    xg_context_destroy(context);
}
END_TEST

/* Frameworks do this, since they capture on a side stream. */
START_TEST(order_is_kept_across_a_move_into_a_capture)
{
    xg_context *context = open_on(stream, 0);
    send(stream, 1);
    assert_ok(run_in_app_memory(context, STEP_SELECT));

    begin_capture(other_stream);
    assert_ok(xg_cuda_set_stream(context, other_stream));
    assert_ok(run_in_app_memory(context, STEP_FILL_GRAD));
    if (_i) {
        assert_ok(xg_cuda_set_stream(context, stream));
        assert_ok(xg_cuda_set_stream(context, other_stream));
    }
    CUgraphExec graph = end_capture(other_stream);

    xg_tensor memory = device_sheet(context, (void *)(uintptr_t)address);
    download_and_check(context, &memory, STEP_SELECT, 1);
    replay_and_check(graph, other_stream, STEP_FILL_GRAD, 2);
    assert_cuda(cuGraphExecDestroy(graph));
    xg_context_destroy(context);
}
END_TEST

START_TEST(a_context_can_move_between_branches_of_a_capture)
{
    xg_context *context = open_on(stream, 0);
    CUevent fork;
    assert_cuda(cuEventCreate(&fork, CU_EVENT_DISABLE_TIMING));
    begin_capture(stream);
    assert_cuda(cuEventRecord(fork, stream));
    assert_cuda(cuStreamWaitEvent(other_stream, fork, 0));
    assert_ok(xg_cuda_set_stream(context, other_stream));
    assert_ok(run_in_app_memory(context, STEP_SELECT));
    assert_ok(xg_cuda_set_stream(context, stream)); /* The capture can end only if this joins the branch. */
    CUgraphExec graph = end_capture(stream);
    replay_and_check(graph, stream, STEP_SELECT, 1);
    assert_cuda(cuGraphExecDestroy(graph));
    assert_cuda(cuEventDestroy(fork));
    xg_context_destroy(context);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start_app, end_app);
    tcase_add_loop_test(tests, work_goes_on_the_apps_stream, 0, 4);
    tcase_add_test(tests, the_app_can_use_a_contexts_own_stream_and_memory);
    tcase_add_loop_test(tests, the_current_context_is_left_alone, 0, 2);
    tcase_add_loop_test(tests, a_stream_may_live_in_a_cuda_context_of_the_apps, 0, 2);
    tcase_add_test(tests, a_new_stream_follows_the_old_one);
    tcase_add_test(tests, a_host_pointer_is_no_device_memory);
    tcase_add_test(tests, the_apps_allocator_gets_the_stream);
    tcase_add_loop_test(tests, every_op_can_be_captured_and_replayed, 0, 2);
    tcase_add_test(tests, a_graphs_scratch_is_never_handed_out_again);
    tcase_add_test(tests, a_replay_reports_a_wrong_length);
    tcase_add_test(tests, what_must_wait_is_refused_and_the_capture_survives);
    tcase_add_test(tests, events_order_contexts_within_a_capture_and_never_across_its_edge);
    tcase_add_test(tests, asynchronous_copies_can_be_captured);
    tcase_add_test(tests, another_context_can_come_and_go_during_a_capture);
    tcase_add_loop_test(tests, order_is_kept_across_a_move_into_a_capture, 0, 2);
    tcase_add_test(tests, a_context_can_move_between_branches_of_a_capture);
}
