/* Options, variables, and the choice of a device. */
#include "tests/unit/support.h"

#include <sched.h>
#include <stdlib.h>

static void assert_chooses(const char *backend, const char *id)
{
    setenv("CROSSGRAD_BACKEND", backend, 1);
    xg_context *context;
    assert_ok(xg_context_create(NULL, &context));
    ck_assert_str_eq(xg_device_id(xg_context_device(context)), id);
    xg_context_destroy(context);
}

static xg_status create(xg_context_options options)
{
    options.struct_size = sizeof options;
    xg_context *context;
    xg_status status = xg_context_create(&options, &context);
    ck_assert((status == XG_OK) == (context != NULL));
    xg_context_destroy(context);
    return status;
}

START_TEST(a_list_is_tried_in_order)
{
    assert_ok(xg_backend_register(mock_backend()));
    assert_chooses(" CPU\t", "cpu");
    assert_chooses("cpu:0", "cpu");
    assert_chooses("mock", "mock:0");
    assert_chooses("Mock:1 , cpu", "mock:1");
    assert_chooses("mock:2,cpu:1,cpu", "cpu");
    assert_chooses("", "mock:0");
    assert_chooses("mock:7,auto", "mock:0");
    mock.fail_at = mock.calls + 1;
    assert_chooses("auto", "mock:1");
    ck_assert_str_eq(xg_last_error(), "");
}
END_TEST

START_TEST(a_named_device_never_falls_back)
{
    assert_ok(xg_backend_register(mock_backend()));
    assert_fails(create((xg_context_options){.device = "mock:2"}), XG_ERROR_UNAVAILABLE,
                 "no device 2; mock has 2");
    assert_fails(create((xg_context_options){.device = "mock:2,cpu:5"}), XG_ERROR_UNAVAILABLE,
                 "; cpu can't start");
    mock.fail_at = mock.calls + 1;
    assert_fails(create((xg_context_options){.device = "mock:0"}), XG_ERROR_DEVICE, "told to fail");
}
END_TEST

static const struct {
    const char *name, *value, *words;
} nonsense[] = {
    {"CROSSGRAD_BACKEND", "gpu", "cpu, cuda, opencl"},
    {"CROSSGRAD_BACKEND", "cpu,gpu", "\"gpu\""},
    {"CROSSGRAD_BACKEND", "cpu,", "choices"},
    {"CROSSGRAD_BACKEND", "auto:0", "choices"},
    {"CROSSGRAD_BACKEND", "cpu:", "device number"},
    {"CROSSGRAD_BACKEND", "cpu:-1", "device number"},
    {"CROSSGRAD_BACKEND", "cpu:4294967296", "device number"},
    {"CROSSGRAD_THREADS", "0", "from 1 to"},
    {"CROSSGRAD_THREADS", "2.5", "from 1 to"},
    {"CROSSGRAD_THREADS", "99999999999999999999", "from 1 to"},
    {"CROSSGRAD_KERNELS", "fast", "auto, fused and composite"},
    {"CROSSGRAD_TRACE", "yes", "0 and 1"},
    {"CROSSGRAD_CPU_ISA", "sse9", "portable"},
    {"CROSSGRAD_PLUGINS", "missing.so", "missing.so"},
};

START_TEST(nonsense_is_refused_with_the_choices)
{
    setenv("CROSSGRAD_BACKEND", "cpu", 1);
    setenv(nonsense[_i].name, nonsense[_i].value, 1);
    assert_refused(create((xg_context_options){0}), nonsense[_i].words);
    assert_contains(xg_last_error(), nonsense[_i].name);
}
END_TEST

START_TEST(a_value_cut_for_length_is_refused)
{
    char value[2000];
    memset(value, ' ', sizeof value);
    memcpy(value + 500, "cpu", 3);
    value[sizeof value - 1] = '\0';
    assert_ok(create((xg_context_options){.device = value}));
    value[1500] = 'x';
    assert_refused(create((xg_context_options){.device = value}), "options.device");
}
END_TEST

START_TEST(options_override_variables)
{
    setenv("CROSSGRAD_BACKEND", "gpu", 1);
    setenv("CROSSGRAD_THREADS", " 5 ", 1);
    setenv("CROSSGRAD_CPU_ISA", "Portable", 1);
    xg_context *context = open_device("cpu");
    ck_assert_int_eq(xg_context_threads(context), 5);
    ck_assert_str_eq(xg_context_variant(context), "portable");
    xg_context_destroy(context);

    setenv("CROSSGRAD_CPU_ISA", "sse9", 1);
    setenv("CROSSGRAD_KERNELS", "fast", 1);
    context = open_context((xg_context_options){
        .device = "cpu", .threads = 3, .cpu_isa = "portable", .kernels = XG_KERNELS_FUSED});
    ck_assert_int_eq(xg_context_threads(context), 3);
    xg_context_destroy(context);
}
END_TEST

START_TEST(bad_options_are_refused)
{
    void *queue = NULL;
    assert_refused(create((xg_context_options){.threads = -1}), "options.threads");
    assert_refused(create((xg_context_options){.kernels = 4}), "options.kernels");
    assert_refused(create((xg_context_options){.native_queue = &queue}), "must name the backend");
    assert_refused(create((xg_context_options){.device = "cpu", .native_queue = &queue}), "native_queue");
    assert_refused(xg_context_create(NULL, NULL), "context is NULL");
    assert_refused(xg_synchronize(NULL), "context is NULL");
}
END_TEST

START_TEST(options_of_other_versions_work)
{
    /* Each shorter struct ends with its allocation, where AddressSanitizer sees a read past it. */
    const xg_context_options whole = {.device = "cpu"};
    xg_context *context;
    for (size_t size = offsetof(xg_context_options, cpu_isa); size <= sizeof whole;
         size += sizeof(void *)) {
        void *older = malloc(size);
        memcpy(older, &whole, size);
        memcpy(older, &size, sizeof size);
        assert_ok(xg_context_create(older, &context));
        xg_context_destroy(context);
        free(older);
    }
    struct {
        xg_context_options known;
        uint64_t later;
    } newer = {{.struct_size = sizeof newer, .device = "cpu"}, 0};
    assert_ok(xg_context_create(&newer.known, &context));
    xg_context_destroy(context);
    newer.later = 1;
    assert_refused(xg_context_create(&newer.known, &context), "this version lacks");
    assert_refused(xg_context_create(&whole, &context), "struct_size is 0");
}
END_TEST

START_TEST(threads_follow_the_affinity_mask)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    xg_context *context = open_device("cpu");
    ck_assert_int_eq(xg_context_threads(context), 1);
    xg_context_destroy(context);
}
END_TEST

START_TEST(devices_are_listed)
{
    assert_ok(xg_backend_register(mock_backend()));
    int count;
    assert_ok(xg_backend_count(&count));
    ck_assert_str_eq(xg_backend_name(0), "cpu");
    ck_assert_str_eq(xg_backend_name(count - 1), "mock");
    ck_assert(!xg_backend_name(count) && !xg_backend_name(-1));
    assert_ok(xg_device_count("mock", &count));
    ck_assert_int_eq(count, MOCK_DEVICES);
    const xg_device *device;
    assert_ok(xg_device_get("mock", 1, &device));
    ck_assert(xg_device_index(device) == 1 && xg_device_kind(device) == XG_DEVICE_ACCELERATOR);
    ck_assert_str_eq(xg_device_backend(device), "mock");
    ck_assert(xg_device_memory(NULL) > 0 && *xg_device_name(NULL) && xg_device_kind(NULL) == XG_DEVICE_CPU);
    assert_contains(xg_device_driver(NULL), "portable");
    assert_fails(xg_device_get("mock", -1, &device), XG_ERROR_UNAVAILABLE, "no device -1");
    assert_refused(xg_device_count("gpu", &count), "choices");
    assert_refused(xg_device_count(NULL, &count), "backend is NULL");
    assert_refused(xg_device_get("cpu", 0, NULL), "device is NULL");
    assert_refused(xg_backend_count(NULL), "count is NULL");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_list_is_tried_in_order);
    tcase_add_test(tests, a_named_device_never_falls_back);
    tcase_add_loop_test(tests, nonsense_is_refused_with_the_choices, 0, COUNT_OF(nonsense));
    tcase_add_test(tests, a_value_cut_for_length_is_refused);
    tcase_add_test(tests, options_override_variables);
    tcase_add_test(tests, bad_options_are_refused);
    tcase_add_test(tests, options_of_other_versions_work);
    tcase_add_test(tests, threads_follow_the_affinity_mask);
    tcase_add_test(tests, devices_are_listed);
}
