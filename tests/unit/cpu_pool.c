/* Tests the thread pool alone. tests/guest tests it across a fork, and when no thread can be started. */
#include "backends/cpu/threads/pool.h"
#include "include/internal/platform.h"
#include "tests/unit/support.h"

#include <stdatomic.h>

enum { MAX_TASKS = 9, CALLERS = 4, ROUNDS = 300 };

static void count_visit(void *visits, size_t index)
{
    ((int *)visits)[index]++;
}

/* Returns `failure` if some task ran twice or not at all, and otherwise NULL. */
static void *run_rounds(void *failure)
{
    for (size_t round = 0; round < ROUNDS; round++) {
        int visits[MAX_TASKS] = {0};
        size_t count = round % (MAX_TASKS + 1);
        xg_cpu_pool_run(NULL, count, count_visit, visits);
        for (size_t i = 0; i < MAX_TASKS; i++)
            if (visits[i] != (i < count))
                return failure;
    }
    return NULL;
}

START_TEST(each_task_runs_once_with_many_callers)
{
    pthread_t callers[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        ck_assert_int_eq(pthread_create(&callers[i], NULL, run_rounds, callers), 0);
    for (int i = 0; i < CALLERS; i++) {
        void *failure;
        ck_assert_int_eq(pthread_join(callers[i], &failure), 0);
        ck_assert_ptr_null(failure);
    }
}
END_TEST

static atomic_int held;
static atomic_bool released;

static void hold(void *job, size_t index)
{
    (void)job, (void)index;
    held++;
    while (!released)
        xg_thread_yield();
}

static void *occupy_every_worker(void *unused)
{
    xg_cpu_pool_run(NULL, MAX_TASKS, hold, NULL);
    return unused;
}

START_TEST(a_caller_does_not_wait_for_busy_workers)
{
    pthread_t other;
    ck_assert_int_eq(pthread_create(&other, NULL, occupy_every_worker, NULL), 0);
    while (held < MAX_TASKS)
        xg_thread_yield();
    ck_assert_ptr_null(run_rounds(&other));
    released = true;
    ck_assert_int_eq(pthread_join(other, NULL), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, each_task_runs_once_with_many_callers);
    tcase_add_test(tests, a_caller_does_not_wait_for_busy_workers);
}
