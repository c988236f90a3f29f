/* What the library holds of the process, over time: threads, descriptors, memory and processor time. */
#include "tests/guest/workload.h"
#include "tests/unit/support.h"

#include <dirent.h>
#include <malloc.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int count_entries(const char *path)
{
    DIR *folder = opendir(path);
    ck_assert_ptr_nonnull(folder);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

static int thread_count(void)
{
    return count_entries("/proc/self/task");
}

static int64_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd);
}

/* The allocator's own per-thread caches move the figure a little. */
enum { HEAP_NOISE = 32 << 10 };

static void use_briefly(const char *device)
{
    xg_context *context = open_device(device);
    xg_tensor x = upload(context, VECTOR(((float[]){1, 2, 3}), XG_FLOAT32));
    xg_event *event;
    assert_ok(xg_softmax(context, &x, 0, &x));
    assert_ok(xg_event_create(context, &event));
    assert_ok(xg_event_record(event));
    xg_context_destroy(context);
}

static const char *const devices[] = {"cpu", "opencl", "cuda"};

START_TEST(a_thousand_contexts_leave_nothing)
{
    xg_context_destroy(open_or_skip(devices[_i]));
    for (int round = 0; round < 20; round++)
        use_briefly(devices[_i]);
    int threads = thread_count(), descriptors = count_entries("/proc/self/fd");
    int64_t heap = heap_bytes();
    for (int round = 0; round < 1000; round++)
        use_briefly(devices[_i]);
    ck_assert_int_le(heap_bytes() - heap, HEAP_NOISE);
    ck_assert_int_eq(thread_count(), threads);
    ck_assert_int_eq(count_entries("/proc/self/fd"), descriptors);
}
END_TEST

static double processor_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

START_TEST(contexts_share_one_pool_that_sleeps)
{
    xg_context *contexts[4];
    int before = thread_count();
    for (int i = 0; i < COUNT_OF(contexts); i++) {
        contexts[i] = open_context((xg_context_options){.device = "cpu", .threads = 3});
        ck_assert_int_eq(thread_count(), i ? before + 2 : before);
        ck_assert_uint_ne(workload_digest(contexts[i], MANY_ROWS), 0);
    }
    /* Workers that went on spinning would use up all of the second sleep, and more. */
    usleep(100000);
    double start = processor_seconds();
    usleep(300000);
    ck_assert_double_lt(processor_seconds() - start, 0.03);
    for (int i = 0; i < COUNT_OF(contexts); i++)
        xg_context_destroy(contexts[i]);
}
END_TEST

static void run_backwards(void *user, size_t count, void (*task)(void *job, size_t index), void *job)
{
    ++*(int *)user;
    while (count > 0)
        task(job, --count);
}

START_TEST(the_apps_pool_replaces_ours)
{
    int calls = 0, before = thread_count();
    xg_context *alone = open_context((xg_context_options){.device = "cpu", .threads = 1});
    xg_context *context = open_context((xg_context_options){
        .device = "cpu", .threads = 4, .parallel_for = run_backwards, .parallel_for_user = &calls});
    ck_assert_uint_eq(workload_digest(context, MANY_ROWS), workload_digest(alone, MANY_ROWS));
    ck_assert(calls > 10 && thread_count() == before);
    xg_context_destroy(context);
    xg_context_destroy(alone);
}
END_TEST

static xg_status call_at_random(xg_context *context, struct random *random)
{
    static float numbers[400];
    static bool flags[400] = {true};
    int64_t shape[2], selected;
    shape[0] = 1 + random_below(random, 20);
    shape[1] = 1 + random_below(random, 20);
    xg_tensor x = xg_host_tensor(numbers, XG_FLOAT32, 2, shape),
              mask = xg_host_tensor(flags, XG_BOOL, 2, shape), y;
    xg_tensor count = xg_host_tensor(&selected, XG_INT64, 0, NULL), row = xg_tensor_slice(&x, 0, 0, 1, 1);
    xg_status status = xg_tensor_alloc(context, XG_FLOAT32, 2, shape, &y);
    int op = (int)random_below(random, 5);
    if (status == XG_OK)
        status = op == 0   ? xg_masked_fill_grad(context, &mask, &x, &y, NULL)
                 : op == 1 ? xg_masked_select_grad(context, &mask, &x, &y, &count)
                 : op == 2 ? xg_softmax(context, &x, 1, &y)
                 : op == 3 ? xg_logcumsumexp_grad(context, &x, &x, 0, 0, &y)
                           : xg_p_norm_grad(context, &x, NULL, &row, 2, 0, &y);
    xg_tensor_free(context, &y);
    return status;
}

START_TEST(a_million_calls_leave_memory_flat)
{
    xg_context *contexts[] = {open_device("cpu"), open_mock((xg_context_options){0}),
                              open_mock((xg_context_options){.kernels = XG_KERNELS_COMPOSITE})};
    struct random random = {1};
    int64_t settled = 0, failures = 0;
    for (int call = 0; call < 1000000; call++) {
        failures += call_at_random(contexts[call % 50 ? call % 2 : 2], &random) != XG_OK;
        if (call == 200000)
            settled = heap_bytes();
    }
    ck_assert_int_eq(failures, 0);
    ck_assert_int_le(heap_bytes() - settled, HEAP_NOISE);
    for (int i = 0; i < COUNT_OF(contexts); i++)
        xg_context_destroy(contexts[i]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_thousand_contexts_leave_nothing, 0, COUNT_OF(devices));
    tcase_add_test(tests, contexts_share_one_pool_that_sleeps);
    tcase_add_test(tests, the_apps_pool_replaces_ours);
    tcase_add_test(tests, a_million_calls_leave_memory_flat);
}
