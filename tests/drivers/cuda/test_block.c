/* The stand-in's own barriers and shuffles, on which every verdict about a kernel rests. */
#include "tests/drivers/cuda/block.h"
#include "tests/unit/support.h"

enum { BLOCKS = 3 };

static unsigned sums[BLOCKS];

void call_kernel(xg_symbol kernel, void *const *buffers, const void *arguments)
{
    (void)buffers, (void)arguments;
    kernel();
}

static void add_up_thread_numbers(void)
{
    static unsigned warp_sums[BLOCK_SIZE / WARP_SIZE];
    unsigned sum = threadIdx.x + blockIdx.x;
    for (unsigned distance = 1; distance < WARP_SIZE; distance *= 2)
        sum += shuffle(0xffffffff, sum, threadIdx.x ^ distance);
    warp_sums[threadIdx.x / WARP_SIZE] = sum;
    wait_at_barrier();
    for (unsigned warp = 0; threadIdx.x == 0 && warp < BLOCK_SIZE / WARP_SIZE; warp++)
        sums[blockIdx.x] += warp_sums[warp];
}

static void skip_a_barrier_in_one_thread(void)
{
    if (threadIdx.x != 77)
        wait_at_barrier();
}

static void skip_a_barrier_in_one_warp(void)
{
    if (threadIdx.x >= WARP_SIZE)
        wait_at_barrier();
}

static void shuffle_half_a_warp(void)
{
    shuffle(0xffff, 0, 0);
}

START_TEST(a_block_wide_sum_is_right)
{
    ck_assert_ptr_null(run_grid(add_up_thread_numbers, BLOCKS, NULL, NULL));
    for (unsigned block = 0; block < BLOCKS; block++)
        ck_assert_uint_eq(sums[block], BLOCK_SIZE * (BLOCK_SIZE - 1) / 2 + BLOCK_SIZE * block);
}
END_TEST

START_TEST(divergence_is_reported)
{
    xg_symbol kernels[] = {skip_a_barrier_in_one_thread, skip_a_barrier_in_one_warp, shuffle_half_a_warp};
    ck_assert_ptr_nonnull(run_grid(kernels[_i], 1, NULL, NULL));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_block_wide_sum_is_right);
    tcase_add_loop_test(tests, divergence_is_reported, 0, 3);
}
