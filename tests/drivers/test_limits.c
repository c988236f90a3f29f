/* Tests that no thread gets more than its share on a device that limits loops. The driver here has no
 * memory and runs nothing, so the tensors can be huge. */
#include "backends/gpu/job.h"
#include "include/internal/signatures.h"
#include "tests/unit/steps.h"
#include "tests/unit/support.h"

static xg_gpu_queue gpu;
static uint64_t most_elements, most_partials;

static bool is_in(const xg_gpu_launch *launch, const char *families)
{
    char word[32];
    (void)snprintf(word, sizeof word, " %s ", launch->build.family);
    return strstr(families, word) != NULL;
}

/* Returns the elements that a group loops over. */
static uint64_t group_share(const xg_gpu_launch *launch)
{
    const xg_gpu_elementwise_arguments *elementwise = launch->arguments;
    const xg_gpu_sum_arguments *sum = launch->arguments;
    const xg_gpu_select_arguments *select = launch->arguments;
    const xg_gpu_list_arguments *list = launch->arguments;
    const xg_gpu_label_arguments *labels = launch->arguments;
    const xg_gpu_slice_arguments *slices = launch->arguments;
    if (is_in(launch, " move convert map scale_add "))
        return elementwise->block;
    if (is_in(launch, " sum "))
        return sum->block_rows * sum->block_columns;
    if (is_in(launch, " mask_bits select "))
        return xg_gpu_max(select->chunk, strstr(launch->kernel, "compress") ? select->tail_share : 0);
    if (is_in(launch, " lists "))
        return list->block;
    if (is_in(launch, " labels "))
        return labels->block;
    if (slices->flags & XG_GPU_COMBINE && !is_in(launch, " scan logcumsumexp logcumsumexp_grad "))
        most_partials = xg_gpu_max(most_partials, slices->segments / slices->lanes);
    return (uint64_t)slices->segment_tiles * slices->span * slices->rounds << slices->team_shift;
}

static xg_status measure(xg_queue *queue, const xg_gpu_launch *launch)
{
    (void)queue;
    most_elements = xg_gpu_max(most_elements, group_share(launch) / launch->build.group_size);
    return XG_OK;
}

static xg_status open_queue(xg_queue *queue, int index, const xg_context_options *options)
{
    (void)index, (void)options;
    queue->state = &gpu;
    return XG_OK;
}

static void close_queue(xg_queue *queue)
{
    (void)queue;
}

static xg_status allocate(xg_queue *queue, uint64_t size, void **data)
{
    static uintptr_t handles;
    (void)queue, (void)size;
    *data = (void *)(handles += 256);
    return XG_OK;
}

static void release(xg_queue *queue, void *data)
{
    (void)queue, (void)data;
}

static xg_status write_nothing(xg_queue *queue, void *data, uint64_t offset, const void *host,
                               uint64_t size)
{
    (void)queue, (void)data, (void)offset, (void)host, (void)size;
    return XG_OK;
}

static xg_context *open_limited(uint32_t threads, bool limits_loops, xg_kernel_choice kernels)
{
    static xg_backend table;
    table = *mock_backend();
    table.kernels = xg_gpu_kernels;
    table.open = open_queue;
    table.close = close_queue;
    table.allocate = allocate;
    table.release = release;
    table.write = write_nothing;
    gpu = (xg_gpu_queue){
        threads, threads, threads, .multiprocessors = 8, .limits_loops = limits_loops, .launch = measure};
    assert_ok(xg_backend_register(&table));
    return open_context((xg_context_options){.device = "mock:0", .kernels = kernels});
}

static xg_tensor tensor(xg_context *context, xg_dtype dtype, int rank, const int64_t *shape)
{
    xg_tensor made;
    assert_ok(xg_tensor_alloc(context, dtype, rank, shape, &made));
    return made;
}

static void take_every_step(xg_context *context)
{
    const int64_t shapes[][2] = {{3, 1 << 28}, {3 << 27, 2}, {3 << 13, 1 << 14}};
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        operands huge = {
            tensor(context, XG_FLOAT32, 2, shapes[i]), tensor(context, XG_FLOAT32, 2, shapes[i]),
            tensor(context, XG_BOOL, 2, shapes[i]),    tensor(context, XG_BOOL, 2, shapes[i]),
            tensor(context, XG_INT32, 1, shapes[i]),   tensor(context, XG_FLOAT32, 0, NULL),
            tensor(context, XG_FLOAT32, 2, shapes[i]), tensor(context, XG_FLOAT32, 0, NULL),
            tensor(context, XG_INT64, 0, NULL),
        };
        for (int step = 0; step < step_count; step++)
            assert_ok(take_step(context, step, &huge));

        /* Almost all of this output is a tail to clear. */
        xg_tensor x = tensor(context, XG_FLOAT32, SHAPE(2)), mask = tensor(context, XG_BOOL, SHAPE(2));
        assert_ok(xg_masked_select(context, &x, &mask, &huge.out, &huge.count));
    }
}

START_TEST(no_thread_exceeds_its_share)
{
    xg_context *context = open_limited(_i & 1 ? XG_GPU_GROUP_SIZE : XG_GPU_LIMITED_THREADS, true,
                                       _i & 2 ? XG_KERNELS_COMPOSITE : XG_KERNELS_AUTO);
    take_every_step(context);
    ck_assert_uint_le(most_elements, XG_GPU_LIMITED_SHARE);
    ck_assert_uint_le(most_partials, 4 * (uint64_t)XG_GPU_LIMITED_SHARE);
    xg_context_destroy(context);
}
END_TEST

START_TEST(the_same_calls_exceed_it_on_another_device)
{
    xg_context *context = open_limited(XG_GPU_GROUP_SIZE, false, XG_KERNELS_AUTO);
    take_every_step(context);
    ck_assert_uint_gt(most_elements, 65535);
    xg_context_destroy(context);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, no_thread_exceeds_its_share, 0, 4);
    tcase_add_test(tests, the_same_calls_exceed_it_on_another_device);
}
