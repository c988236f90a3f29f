/* Fails the Nth host allocation, thread creation and backend call, for every N. The linker routes the
 * library's calls through the __wrap_ functions here. */
#include "tests/guest/workload.h"
#include "tests/unit/support.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static atomic_long allocations, fail_allocation_at, outstanding, threads, fail_thread_at;

static bool allocation_fails(void)
{
    return ++allocations == fail_allocation_at;
}

static void *counted(void *memory)
{
    outstanding += memory != NULL;
    return memory;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are the linker's */
#define WRAP(type, name, ...)                                                                              \
    type __real_##name(__VA_ARGS__);                                                                       \
    type __wrap_##name(__VA_ARGS__);                                                                       \
    type __wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t size)
{
    return allocation_fails() ? NULL : counted(__real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return allocation_fails() ? NULL : counted(__real_calloc(count, size));
}

WRAP(void *, realloc, void *old, size_t size)
{
    void *memory = allocation_fails() ? NULL : __real_realloc(old, size);
    return old ? memory : counted(memory);
}

WRAP(char *, strndup, const char *text, size_t length)
{
    return allocation_fails() ? NULL : counted(__real_strndup(text, length));
}

WRAP(int, posix_memalign, void **memory, size_t alignment, size_t size)
{
    int error = allocation_fails() ? ENOMEM : __real_posix_memalign(memory, alignment, size);
    outstanding += !error;
    return error;
}

WRAP(void, free, void *memory)
{
    outstanding -= memory != NULL;
    __real_free(memory);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *),
     void *argument)
{
    return ++threads >= fail_thread_at && fail_thread_at
               ? EAGAIN
               : __real_pthread_create(thread, attributes, function, argument);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static const struct scenario {
    const char *device;
    xg_kernel_choice kernels;
    bool backend_fails; /* The fault is in the backend, and not in the host's allocator. */
} scenarios[] = {
    {"cpu", XG_KERNELS_AUTO, false},    {"cpu", XG_KERNELS_COMPOSITE, false},
    {"mock:0", XG_KERNELS_AUTO, false}, {"mock:0", XG_KERNELS_COMPOSITE, false},
    {"mock:0", XG_KERNELS_AUTO, true},  {"mock:0", XG_KERNELS_COMPOSITE, true},
    {"opencl", XG_KERNELS_AUTO, false}, {"cuda", XG_KERNELS_AUTO, false},
};

typedef struct outcome {
    bool struck;
    xg_status status, next_status;
    long leaked;
    uint64_t left_in_use;
} outcome;

/* This uses no Check assertion, since those allocate too. */
static outcome run_with_fault(const struct scenario *scenario, long nth, workload *work)
{
    xg_context_options options = {sizeof options, .device = scenario->device, .kernels = scenario->kernels};
    long before = outstanding;
    mock.fail_at = scenario->backend_fails ? mock.calls + nth : 0;
    fail_allocation_at = scenario->backend_fails ? 0 : allocations + nth;
    xg_context *context;
    outcome result = {.status = xg_context_create(&options, &context)};
    if (result.status == XG_OK)
        result.status = workload_run(work, context);
    result.struck =
        scenario->backend_fails ? mock.calls >= mock.fail_at : allocations >= fail_allocation_at;
    fail_allocation_at = mock.fail_at = 0;

    result.next_status = context ? XG_OK : xg_context_create(&options, &context);
    xg_memory_stats stats = {.struct_size = sizeof stats};
    xg_memory_get_stats(context, &stats);
    result.left_in_use = stats.in_use;
    if (result.next_status == XG_OK)
        result.next_status = workload_run(work, context);
    xg_context_destroy(context);
    result.leaked = outstanding - before;
    return result;
}

START_TEST(every_failure_is_reported_and_survived)
{
    const struct scenario *scenario = &scenarios[_i];
    assert_ok(xg_backend_register(mock_backend()));
    xg_context_destroy(open_or_skip(scenario->device));
    xg_context *context =
        open_context((xg_context_options){.device = scenario->device, .kernels = scenario->kernels});
    uint64_t expected = workload_digest(context, FEW_ROWS);
    xg_context_destroy(context);
    workload work = workload_create(FEW_ROWS);
    long nth = 1, reported = 0;
    for (outcome result; (result = run_with_fault(scenario, nth, &work)).struck; nth++) {
        ck_assert_msg(result.leaked == 0 && result.left_in_use == 0, "fault %ld leaked", nth);
        ck_assert_msg(result.next_status == XG_OK && work.digest == expected, "fault %ld did lasting harm",
                      nth);
        /* Device memory is asked for twice, so a single refusal of it is made good. */
        if (result.status == XG_OK && !scenario->backend_fails)
            continue;
        ck_assert_int_eq(result.status, scenario->backend_fails ? XG_ERROR_DEVICE : XG_ERROR_OUT_OF_MEMORY);
        assert_contains(xg_last_error(), scenario->backend_fails ? "told to fail" : " ");
        ck_assert_int_eq(strncmp(xg_last_error(), "xg_", 3), 0);
        reported++;
    }
    ck_assert_int_gt(reported, 200);
    workload_destroy(&work);
}
END_TEST

START_TEST(first_use_can_be_tried_again)
{
    setenv("CROSSGRAD_PLUGINS", EXAMPLE_PLUGIN, 1);
    int count;
    fail_allocation_at = allocations + _i;
    xg_status status = xg_device_count("example", &count);
    fail_allocation_at = 0;
    assert_fails(status, XG_ERROR_OUT_OF_MEMORY, "out of memory");
    assert_ok(xg_device_count("example", &count));
}
END_TEST

START_TEST(work_gets_done_without_threads)
{
    xg_context *alone = open_context((xg_context_options){.device = "cpu", .threads = 1});
    xg_context *shared = open_context((xg_context_options){.device = "cpu", .threads = 4});
    fail_thread_at = _i;
    ck_assert_uint_eq(workload_digest(shared, MANY_ROWS), workload_digest(alone, MANY_ROWS));
    ck_assert_int_ge(threads, _i);
    ck_assert_str_eq(xg_last_error(), "");
    xg_context_destroy(alone);
    xg_context_destroy(shared);
}
END_TEST

START_TEST(a_small_call_allocates_nothing)
{
    xg_context *context = open_device("cpu");
    float g[100] = {0}, sum;
    bool flags[100] = {true};
    xg_tensor mask = VECTOR(flags, XG_BOOL), out_grad = VECTOR(g, XG_FLOAT32);
    xg_tensor value_grad = xg_host_tensor(&sum, XG_FLOAT32, 0, NULL);
    long before = allocations;
    xg_status status = xg_masked_fill_grad(context, &mask, &out_grad, &out_grad, &value_grad);
    long made = allocations - before;
    ck_assert(status == XG_OK && made == 0 && threads == 0);
    xg_context_destroy(context);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_failure_is_reported_and_survived, 0, COUNT_OF(scenarios));
    tcase_add_loop_test(tests, first_use_can_be_tried_again, 1, 4);
    tcase_add_loop_test(tests, work_gets_done_without_threads, 1, 4);
    tcase_add_test(tests, a_small_call_allocates_nothing);
}
