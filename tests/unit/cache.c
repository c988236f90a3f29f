/* The caching allocator. */
#include "tests/unit/support.h"

#include <stdlib.h>

static const int64_t MIB = 1 << 20;

static xg_status allocate(xg_context *context, int64_t bytes, xg_tensor *tensor)
{
    return xg_tensor_alloc(context, XG_UINT8, 1, &bytes, tensor);
}

static void allocate_and_free(xg_context *context, int64_t bytes)
{
    xg_tensor tensor;
    assert_ok(allocate(context, bytes, &tensor));
    xg_tensor_free(context, &tensor);
}

START_TEST(freed_memory_is_reused_without_a_wait)
{
    xg_context *context = open_mock((xg_context_options){0});
    xg_tensor a, b;
    assert_ok(allocate(context, MIB, &a));
    ck_assert(a.size == (uint64_t)MIB && a.device == xg_context_device(context));
    void *first = a.data;
    xg_tensor view = xg_tensor_slice(&a, 0, 5, 9, 1);
    xg_tensor_free(context, &view);
    ck_assert(!view.data && !view.dtype);
    assert_ok(allocate(context, MIB - 1000, &b));
    ck_assert(b.data == first && mock.waits == 0);
    allocate_and_free(context, 2 * MIB);

    xg_memory_stats stats = stats_of(context);
    ck_assert(stats.in_use == 1U << 20 && stats.cached == 2U << 20 && stats.peak == 3U << 20);
    ck_assert_uint_eq(stats.allocations, 2);
    long blocks = mock.blocks;
    assert_ok(xg_memory_trim(context));
    ck_assert(mock.waits == 1 && mock.blocks == blocks - 1 && stats_of(context).cached == 0);
    xg_context_destroy(context);
    ck_assert_int_eq(mock.blocks, 0);
}
END_TEST

START_TEST(rounding_wastes_at_most_an_eighth)
{
    xg_context *context = open_mock((xg_context_options){0});
    for (int64_t bytes = 2049; bytes < 8 * MIB; bytes += bytes / 37) {
        xg_tensor tensor;
        assert_ok(allocate(context, bytes, &tensor));
        int64_t held = (int64_t)stats_of(context).in_use;
        ck_assert(held >= bytes && held <= bytes + bytes / 8);
        xg_tensor_free(context, &tensor);
    }
    xg_context_destroy(context);
}
END_TEST

/* Memory runs out by the context's limit in the first round, and by the device's capacity in the second. */
START_TEST(the_cache_is_emptied_before_memory_runs_out)
{
    uint64_t room = 9 * MIB / 2 - 4096;
    xg_context *context = open_mock((xg_context_options){.memory_limit = _i ? room : 0});
    mock.capacity = _i ? 0 : mock.used + room;
    allocate_and_free(context, 3 * MIB);
    xg_tensor all, more;
    assert_ok(allocate(context, (int64_t)room, &all));
    assert_fails(allocate(context, 1, &more), XG_ERROR_OUT_OF_MEMORY,
                 _i ? "the limit is" : "the mock is full");
    ck_assert_ptr_null(more.data);
    xg_tensor_free(context, &all);
    allocate_and_free(context, 1);
    xg_context_destroy(context);
}
END_TEST

START_TEST(growing_sizes_do_not_pile_up)
{
    xg_context *context = open_mock((xg_context_options){0});
    for (int64_t bytes = MIB; bytes <= 96 * MIB; bytes += bytes / 8) {
        allocate_and_free(context, bytes);
        xg_memory_stats stats = stats_of(context);
        ck_assert_uint_le(stats.cached, 3 * stats.peak + 256 * MIB);
    }
    xg_context_destroy(context);
}
END_TEST

START_TEST(many_tensors_are_told_apart)
{
    xg_context *context = open_mock((xg_context_options){0}), *other = open_device("mock:0");
    static xg_tensor tensors[3000];
    for (int i = 0; i < COUNT_OF(tensors); i++)
        assert_ok(allocate(context, 256, &tensors[i]));
    xg_tensor stale = tensors[0], foreign = tensors[1];
    for (int i = 0; i < COUNT_OF(tensors); i += 2)
        xg_tensor_free(context, &tensors[i]);
    xg_tensor_free(context, &tensors[0]);
    xg_tensor_free(context, NULL);
    ck_assert_str_eq(xg_last_error(), "");
    xg_tensor_free(context, &stale);
    assert_contains(xg_last_error(), "already freed");
    xg_tensor_free(other, &foreign);
    ck_assert_uint_eq(stats_of(context).in_use, (uint64_t)COUNT_OF(tensors) / 2 * 256);
    xg_context_destroy(context);
    xg_context_destroy(other);
    ck_assert_int_eq(mock.blocks, 0);
}
END_TEST

static void *app_allocate(void *user, uint64_t size, uint64_t alignment, void *native_queue)
{
    ck_assert(!native_queue && alignment >= 16);
    if (size > (uint64_t)MIB)
        return NULL;
    *(uint64_t *)user += size;
    return aligned_alloc(alignment, size);
}

static void app_release(void *user, void *data, uint64_t size, void *native_queue)
{
    ck_assert(!native_queue);
    *(uint64_t *)user -= size;
    free(data);
}

START_TEST(the_apps_allocator_is_under_the_cache)
{
    uint64_t lent = 0;
    xg_context_options options = {
        .struct_size = sizeof options, .device = "cpu", .allocator = {app_allocate, NULL, &lent}};
    xg_context *context;
    assert_refused(xg_context_create(&options, &context), "both allocate and release");
    options.allocator.release = app_release;
    context = open_context(options);
    allocate_and_free(context, 4096);
    allocate_and_free(context, 4096);
    ck_assert_uint_eq(lent, 4096);
    xg_tensor tensor;
    assert_fails(allocate(context, 2 * MIB, &tensor), XG_ERROR_OUT_OF_MEMORY, "the app's allocator");
    assert_ok(allocate(context, 512, &tensor));
    xg_context_destroy(context);
    ck_assert_uint_eq(lent, 0);
}
END_TEST

START_TEST(without_the_cache_memory_goes_back_after_a_wait)
{
    xg_context *context = open_mock((xg_context_options){.cache = -1});
    long blocks = mock.blocks;
    allocate_and_free(context, 4096);
    xg_memory_stats stats = stats_of(context);
    ck_assert(mock.blocks == blocks && mock.waits == 1 && stats.in_use == 0 && stats.cached == 0);
    xg_context_destroy(context);
}
END_TEST

/* The second round is in a capture. */
START_TEST(without_the_cache_the_apps_allocator_gets_memory_back_at_once)
{
    uint64_t lent = 0;
    xg_context *context =
        open_mock((xg_context_options){.cache = -1, .allocator = {app_allocate, app_release, &lent}});
    mock.capture_id = (uint64_t)_i;
    allocate_and_free(context, 4096);
    ck_assert(lent == 0 && mock.waits == 0 && stats_of(context).in_use == 0);
    mock.capture_id = 0;
    xg_context_destroy(context);
}
END_TEST

START_TEST(shared_memory_is_never_reused)
{
    xg_context *context = open_mock((xg_context_options){0});
    long blocks = mock.blocks;
    xg_tensor tensor;
    assert_ok(allocate(context, 4096, &tensor));
    xg_tensor_free_shared(context, &tensor);
    ck_assert(!tensor.data && mock.blocks == blocks && mock.waits == 1 && stats_of(context).in_use == 0);

    assert_ok(allocate(context, 4096, &tensor));
    mock.capture_id = 1;
    xg_tensor_free_shared(context, &tensor);
    allocate_and_free(context, 4096);
    ck_assert_uint_eq(stats_of(context).allocations, 3);
    mock.capture_id = 0;
    xg_context_destroy(context);
    ck_assert_int_eq(mock.blocks, 0);
}
END_TEST

START_TEST(memory_from_a_capture_serves_only_that_capture)
{
    xg_context *context = open_mock((xg_context_options){0});
    allocate_and_free(context, 4096);
    for (uint64_t capture = 1; capture <= 2; capture++) {
        mock.capture_id = capture;
        allocate_and_free(context, 4096);
        allocate_and_free(context, 4096);
        ck_assert_uint_eq(stats_of(context).allocations, capture);
    }
    assert_refused(xg_memory_trim(context), "captured");
    mock.capture_id = 0;
    assert_ok(xg_memory_trim(context));
    allocate_and_free(context, 4096);
    ck_assert(stats_of(context).allocations == 3 && stats_of(context).in_use == 8192);
    xg_context_destroy(context);
    ck_assert_int_eq(mock.blocks, 0);
}
END_TEST

START_TEST(odd_requests_are_answered)
{
    xg_context *context = open_mock((xg_context_options){0});
    xg_tensor tensor;
    assert_ok(allocate(context, 0, &tensor));
    ck_assert(tensor.dtype == XG_UINT8 && stats_of(context).allocations == 0);
    assert_ok(xg_tensor_alloc_pinned(context, XG_INT32, SHAPE(10), &tensor));
    ck_assert(!tensor.device && tensor.size == 40 && stats_of(context).in_use == 0);
    xg_tensor_free(context, &tensor);
    ck_assert_int_eq(mock.waits, 1);
    assert_fails(xg_tensor_alloc(context, XG_INT64, SHAPE(INT64_MAX), &tensor), XG_ERROR_OUT_OF_MEMORY,
                 "bytes");
    assert_refused(xg_tensor_alloc(context, 99, SHAPE(1), &tensor), "dtype 99");
    assert_refused(allocate(context, 1, NULL), "tensor is NULL");

    xg_memory_stats older = {.struct_size = offsetof(xg_memory_stats, cached), .in_use = 7, .cached = 7};
    assert_ok(xg_memory_get_stats(context, &older));
    ck_assert(older.in_use == 0 && older.cached == 7);
    assert_refused(xg_memory_get_stats(context, &(xg_memory_stats){0}), "struct_size");
    xg_context_destroy(context);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, freed_memory_is_reused_without_a_wait);
    tcase_add_test(tests, rounding_wastes_at_most_an_eighth);
    tcase_add_loop_test(tests, the_cache_is_emptied_before_memory_runs_out, 0, 2);
    tcase_add_test(tests, growing_sizes_do_not_pile_up);
    tcase_add_test(tests, many_tensors_are_told_apart);
    tcase_add_test(tests, the_apps_allocator_is_under_the_cache);
    tcase_add_test(tests, without_the_cache_memory_goes_back_after_a_wait);
    tcase_add_loop_test(tests, without_the_cache_the_apps_allocator_gets_memory_back_at_once, 0, 2);
    tcase_add_test(tests, shared_memory_is_never_reused);
    tcase_add_test(tests, memory_from_a_capture_serves_only_that_capture);
    tcase_add_test(tests, odd_requests_are_answered);
}
