/* Tests the stand-in's own barriers and shuffles, on which every verdict about a kernel rests. */
#include "tests/drivers/cuda/block.h"
#include "tests/unit/support.h"

enum { BLOCKS = 3, THREADS = 128 };

static unsigned sums[BLOCKS];

void call_kernel(xg_symbol kernel, void *const *buffers, const void *arguments)
{
    (void)buffers, (void)arguments;
    kernel();
}

static void add_up_thread_numbers(void)
{
    static unsigned warp_sums[THREADS / LANES];
    unsigned sum = threadIdx.x + blockIdx.x;
    for (unsigned distance = 1; distance < LANES; distance *= 2)
        sum += (unsigned)shuffle(0xffffffff, sum, threadIdx.x ^ distance);
    warp_sums[threadIdx.x / LANES] = sum;
    wait_at_barrier(false);
    for (unsigned warp = 0; threadIdx.x == 0 && warp < THREADS / LANES; warp++)
        sums[blockIdx.x] += warp_sums[warp];
}

static void count_votes(void)
{
    sums[0] += wait_at_barrier(threadIdx.x == 77);
    sums[1] += wait_at_barrier(false);
}

static void skip_a_barrier_in_one_thread(void)
{
    if (threadIdx.x != 77)
        wait_at_barrier(false);
}

static void skip_a_barrier_in_one_warp(void)
{
    if (threadIdx.x >= LANES)
        wait_at_barrier(false);
}

static void shuffle_half_a_warp(void)
{
    shuffle(0xffff, 0, 0);
}

START_TEST(a_block_wide_sum_is_right)
{
    ck_assert_ptr_null(run_grid((grid){add_up_thread_numbers, BLOCKS, .threads = THREADS}));
    for (unsigned block = 0; block < BLOCKS; block++)
        ck_assert_uint_eq(sums[block], THREADS * (THREADS - 1) / 2 + THREADS * block);
}
END_TEST

START_TEST(one_vote_reaches_every_thread_and_no_later_barrier)
{
    memset(sums, 0, sizeof sums);
    ck_assert_ptr_null(run_grid((grid){count_votes, 1, .threads = THREADS}));
    ck_assert_uint_eq(sums[0], THREADS);
    ck_assert_uint_eq(sums[1], 0);
}
END_TEST

START_TEST(divergence_is_reported)
{
    xg_symbol kernels[] = {skip_a_barrier_in_one_thread, skip_a_barrier_in_one_warp, shuffle_half_a_warp};
    ck_assert_ptr_nonnull(run_grid((grid){kernels[_i], 1, .threads = THREADS}));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_block_wide_sum_is_right);
    tcase_add_test(tests, one_vote_reaches_every_thread_and_no_later_barrier);
    tcase_add_loop_test(tests, divergence_is_reported, 0, 3);
}
