/* Tests OpenCL drivers that start, but compute wrongly, have small limits or tell of failures late. The
 * argument is the path of the stand-in. */
#include "backends/opencl/loader.h"
#include "tests/drivers/controls.h"
#include "tests/drivers/sheet.h"

#include <dlfcn.h>

enum { STEP_SOFTMAX = XG_OP_SOFTMAX - 1, MIB = 1 << 20 };

static driver_controls *controls;

static void load_stand_in(void)
{
    void *library = dlopen(test_arguments[1], RTLD_NOW | RTLD_LOCAL);
    ck_assert_msg(library, "%s", dlerror());
    controls = dlsym(library, "fake_controls");
}

static void check_step(xg_context *context, int step, const xg_tensor *memory)
{
    upload_sheet(context, memory, 1);
    assert_ok(run_step(context, step, memory));
    download_and_check(context, memory, step, 1);
}

START_TEST(a_device_that_fails_its_first_test_is_named_with_its_driver)
{
    setenv("FAKE_OPENCL_FAULT", "lost_writes", 1);
    const xg_device *device;
    assert_ok(xg_device_get("opencl", 0, &device));
    xg_context *context;
    xg_context_options options = {sizeof options, .device = "opencl:0"};
    assert_fails(xg_context_create(&options, &context), XG_ERROR_DEVICE, xg_device_name(device));
    assert_contains(xg_last_error(), xg_device_driver(device));
    ck_assert_int_eq(controls->objects, 0);
}
END_TEST

/* An idle mask_bits has no answer of its own, and shows in that of the kernel after it. */
START_TEST(a_later_kernel_that_is_wrong_never_answers)
{
    const struct {
        const char *kernel, *blamed;
        int step;
    } cases[] = {
        {"softmax", "kernel softmax", STEP_SOFTMAX},
        {"sum", "kernel sum", STEP_FILL_GRAD},
        {"mask_bits", "kernel compress_elements", STEP_SELECT},
    };
    setenv("FAKE_OPENCL_KERNEL", cases[_i].kernel, 1);
    setenv("FAKE_OPENCL_IDLE", "1", 1);
    xg_context *context = open_device("opencl");
    xg_tensor memory = alloc_sheet(context);
    upload_sheet(context, &memory, 1);
    for (int round = 0; round < 2; round++)
        assert_fails(run_step(context, cases[_i].step, &memory), XG_ERROR_DEVICE, cases[_i].blamed);
    check_step(context, STEP_FILL, &memory);
    xg_context_destroy(context);
}
END_TEST

START_TEST(a_kernel_is_tested_once_for_all_contexts)
{
    xg_context *first = open_device("opencl");
    xg_tensor memory = alloc_sheet(first);
    check_step(first, STEP_SOFTMAX, &memory);
    xg_context *second = open_device("opencl");
    long allocations = controls->allocations;
    assert_ok(run_step(second, STEP_SOFTMAX, &memory));
    ck_assert_int_eq(controls->allocations, allocations);
    xg_context_destroy(second);
    xg_context_destroy(first);
}
END_TEST

START_TEST(only_a_kernel_that_needs_smaller_groups_gets_them)
{
    const char *kernels[] = {"softmax", "sum"};
    const int steps[] = {STEP_SOFTMAX, STEP_FILL_GRAD};
    setenv("FAKE_OPENCL_GROUP_LIMIT", "256", 1);
    setenv("FAKE_OPENCL_KERNEL", kernels[_i], 1);
    setenv("FAKE_OPENCL_KERNEL_LIMIT", "192", 1);
    xg_context *context = open_device("opencl");
    xg_tensor memory = alloc_sheet(context);
    controls->largest_group = 0;
    check_step(context, steps[_i], &memory);
    ck_assert_int_eq(controls->largest_group, 128);
    check_step(context, STEP_FILL, &memory);
    ck_assert_int_eq(controls->largest_group, 256);
    xg_context_destroy(context);
}
END_TEST

START_TEST(a_cpu_that_limits_loops_gets_groups_of_several_threads)
{
    setenv("FAKE_OPENCL_FAULT", "short_loops", 1);
    xg_context *context = open_device("opencl");
    ck_assert_str_eq(xg_context_variant(context), "groups of 64, short loops");
    xg_context_destroy(context);
}
END_TEST

static xg_status upload_zeros(xg_context *context, const xg_tensor *target)
{
    void *zeros = calloc(target->shape[0], 1);
    xg_tensor source = xg_host_tensor(zeros, XG_UINT8, 1, target->shape);
    xg_status status = xg_copy(context, &source, target);
    free(zeros);
    return status;
}

/* Opens a device of 64 MiB, and leaves 40 in its cache. */
static xg_context *open_with_full_cache(bool tells_late)
{
    setenv("FAKE_OPENCL_MEMORY", "64", 1);
    if (tells_late)
        setenv("FAKE_OPENCL_FAULT", "late_memory", 1);
    xg_context *context = open_device("opencl");
    xg_tensor tensor;
    assert_ok(xg_tensor_alloc(context, XG_UINT8, SHAPE(40 * (int64_t)MIB), &tensor));
    assert_ok(upload_zeros(context, &tensor));
    xg_tensor_free(context, &tensor);
    return context;
}

START_TEST(the_cache_makes_room_for_memory_that_is_found_at_first_use)
{
    xg_context *context = open_with_full_cache(_i);
    xg_tensor tensor, refused;
    assert_ok(xg_tensor_alloc(context, XG_UINT8, SHAPE(30 * (int64_t)MIB), &tensor));
    assert_ok(upload_zeros(context, &tensor));
    assert_fails(xg_tensor_alloc(context, XG_UINT8, SHAPE(40 * (int64_t)MIB), &refused),
                 XG_ERROR_OUT_OF_MEMORY, "CL_MEM_OBJECT_ALLOCATION_FAILURE");
    assert_ok(xg_synchronize(context));
    xg_context_destroy(context);
}
END_TEST

START_TEST(a_call_that_finds_no_memory_for_the_apps_buffer_works_the_next_time)
{
    xg_context *context = open_with_full_cache(_i);
    void *native;
    assert_ok(xg_context_native(context, XG_NATIVE_CONTEXT, &native));
    cl_int result;
    cl_mem buffer = xg_opencl.clCreateBuffer(native, CL_MEM_READ_WRITE, 30 * (size_t)MIB, NULL, &result);
    xg_tensor tensor =
        xg_device_tensor(xg_context_device(context), buffer, XG_UINT8, SHAPE(30 * (int64_t)MIB));
    assert_fails(upload_zeros(context, &tensor), XG_ERROR_OUT_OF_MEMORY,
                 "CL_MEM_OBJECT_ALLOCATION_FAILURE");
    assert_ok(upload_zeros(context, &tensor));
    ck_assert_int_eq(xg_opencl.clReleaseMemObject(buffer), CL_SUCCESS);
    xg_context_destroy(context);
}
END_TEST

/* Returns a context whose last kernel has failed, although every call has succeeded. */
static xg_context *open_with_failed_kernel(xg_tensor *memory)
{
    xg_context *context = open_device("opencl");
    *memory = alloc_sheet(context);
    check_step(context, STEP_FILL, memory);
    controls->late_countdown = 1;
    assert_ok(run_step(context, STEP_FILL, memory));
    return context;
}

START_TEST(a_kernel_that_fails_after_it_was_queued_is_reported_once)
{
    xg_tensor memory, pinned;
    xg_context *context = open_with_failed_kernel(&memory);
    long objects = controls->objects;
    for (int i = 0; i < 200; i++) {
        assert_ok(run_step(context, STEP_FILL, &memory));
        void *queue;
        assert_ok(xg_context_native(context, XG_NATIVE_QUEUE, &queue));
        ck_assert_int_eq(xg_opencl.clFinish(queue), CL_SUCCESS);
    }
    ck_assert_msg(controls->objects < objects + 50, "the events of finished commands pile up");

    /* Freeing pinned memory waits, but has no status to return. */
    if (_i) {
        assert_ok(xg_tensor_alloc_pinned(context, XG_UINT8, 0, NULL, &pinned));
        xg_tensor_free(context, &pinned);
    }
    assert_fails(xg_synchronize(context), XG_ERROR_DEVICE,
                 "command, fill, failed with CL_OUT_OF_RESOURCES");
    assert_ok(xg_synchronize(context));
    check_step(context, STEP_FILL, &memory);
    xg_context_destroy(context);
}
END_TEST

START_TEST(an_event_after_a_failed_kernel_fails)
{
    xg_tensor memory;
    xg_context *context = open_with_failed_kernel(&memory);
    xg_event *event;
    bool reached;
    assert_ok(xg_event_create(context, &event));
    assert_ok(xg_event_record(event));
    assert_fails(xg_event_synchronize(event), XG_ERROR_DEVICE, "command, fill,");
    assert_fails(xg_event_query(event, &reached), XG_ERROR_DEVICE, "command, fill,");
    xg_context_destroy(context);
}
END_TEST

START_TEST(a_call_with_host_operands_reports_any_of_its_commands)
{
    xg_context *context = open_device("opencl");
    sheet *data = new_sheet(1);
    xg_tensor memory = host_sheet(data);
    assert_ok(run_step(context, STEP_FILL, &memory));
    long command = 0;
    for (xg_status status = XG_ERROR_DEVICE; status != XG_OK;) {
        controls->late_countdown = ++command;
        status = run_step(context, STEP_FILL, &memory);
        ck_assert_int_eq(status, controls->late_countdown ? XG_OK : XG_ERROR_DEVICE);
    }
    ck_assert_int_gt(command, 4); /* At least two writes, a kernel and a read have failed. */
    xg_context_destroy(context);
    free(data);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, load_stand_in, NULL);
    tcase_add_test(tests, a_device_that_fails_its_first_test_is_named_with_its_driver);
    tcase_add_loop_test(tests, a_later_kernel_that_is_wrong_never_answers, 0, 3);
    tcase_add_test(tests, a_kernel_is_tested_once_for_all_contexts);
    tcase_add_loop_test(tests, only_a_kernel_that_needs_smaller_groups_gets_them, 0, 2);
    tcase_add_test(tests, a_cpu_that_limits_loops_gets_groups_of_several_threads);
    tcase_add_loop_test(tests, the_cache_makes_room_for_memory_that_is_found_at_first_use, 0, 2);
    tcase_add_loop_test(tests, a_call_that_finds_no_memory_for_the_apps_buffer_works_the_next_time, 0, 2);
    tcase_add_loop_test(tests, a_kernel_that_fails_after_it_was_queued_is_reported_once, 0, 2);
    tcase_add_test(tests, an_event_after_a_failed_kernel_fails);
    tcase_add_test(tests, a_call_with_host_operands_reports_any_of_its_commands);
}
