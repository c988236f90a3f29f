/* The caller takes tasks as the pool's threads do, and waits only for those that a thread has begun. So a
 * job finishes even if no thread could be started, or if all are busy with other jobs. */
#include "backends/cpu/threads/pool.h"

#include "include/internal/platform.h"

#include <stdatomic.h>

/* A thread spins this long before it sleeps. That bridges the passes of an op and back-to-back calls, and
 * is short beside a time slice. */
static const double SPIN_SECONDS = 50e-6;

/* Every call wakes every thread, so threads beyond the processors slow down all later calls: a thousand on
 * two cores add milliseconds to each. The pool therefore stops at one thread for each processor, or at this
 * number if that is more, and takes any further tasks in turn. */
enum { HARMLESS_THREADS = 16 };

/* A batch is the tasks of one call. It lives on the caller's stack, and is in the pool's list while it has
 * tasks left to claim. */
typedef struct batch {
    struct batch *next;
    void (*task)(void *job, size_t index);
    void *job;
    size_t count, claimed;
    atomic_size_t unfinished;
} batch;

static struct {
    /* The lock guards every change. The atomic counters are also read without it, while a thread spins. */
    xg_lock lock;
    xg_condition posted, finished;
    batch *batches;          /* oldest first */
    size_t workers;          /* threads that have been started */
    atomic_size_t unclaimed; /* tasks, in all the batches */
} pool = {.lock = XG_LOCK_INIT, .posted = XG_CONDITION_INIT, .finished = XG_CONDITION_INIT};

/* This counts the caller's thread. It stays 0 if the fork handler can't be put in place, and then no thread
 * is started. */
static size_t max_threads;

/* The child of a fork has none of the threads that were working, waiting or holding the lock. */
static void forget_threads(void)
{
    pool.lock = (xg_lock)XG_LOCK_INIT;
    pool.posted = (xg_condition)XG_CONDITION_INIT;
    pool.finished = (xg_condition)XG_CONDITION_INIT;
    pool.batches = NULL;
    pool.workers = 0;
    pool.unclaimed = 0;
}

static void prepare_pool(void)
{
    size_t processors = (size_t)xg_usable_processors();
    if (xg_on_fork(NULL, NULL, forget_threads))
        max_threads = processors > HARMLESS_THREADS ? processors : HARMLESS_THREADS;
}

/* Waits until `*counter` is zero if `zero` is set, and otherwise until it is not. The lock is held on entry
 * and on return. */
static void await(xg_condition *condition, atomic_size_t *counter, bool zero)
{
    if ((*counter == 0) == zero)
        return;
    xg_lock_release(&pool.lock);
    double end = xg_clock() + SPIN_SECONDS;
    while ((*counter == 0) != zero && xg_clock() < end)
        xg_thread_yield();
    xg_lock_acquire(&pool.lock);
    while ((*counter == 0) != zero)
        xg_condition_wait(condition, &pool.lock);
}

/* Returns the link that points to `target`, which is the end of the list if `target` is NULL. */
static batch **link_to(const batch *target)
{
    batch **link = &pool.batches;
    while (*link != target)
        link = &(*link)->next;
    return link;
}

/* Claims and runs the next task of `from`. The lock is held on entry and on return, but not while the task
 * runs. */
static void run_next_task(batch *from)
{
    size_t index = from->claimed++;
    pool.unclaimed--;
    if (from->claimed == from->count)
        *link_to(from) = from->next;
    xg_lock_release(&pool.lock);
    from->task(from->job, index);
    xg_lock_acquire(&pool.lock);
    if (--from->unfinished == 0)
        xg_condition_wake_all(&pool.finished);
}

static void *work(void *unused)
{
    xg_lock_acquire(&pool.lock);
    for (;;) {
        await(&pool.posted, &pool.unclaimed, false);
        run_next_task(pool.batches);
    }
    return unused;
}

void xg_cpu_pool_run(void *user, size_t count, void (*task)(void *job, size_t index), void *job)
{
    (void)user;
    static xg_once once = XG_ONCE_INIT;
    xg_run_once(&once, prepare_pool);
    size_t threads = count < max_threads ? count : max_threads;
    if (threads < 2) {
        for (size_t index = 0; index < count; index++)
            task(job, index);
        return;
    }

    batch own = {.task = task, .job = job, .count = count, .unfinished = count};
    xg_lock_acquire(&pool.lock);
    while (pool.workers < threads - 1 && xg_thread_start(work, NULL))
        pool.workers++;
    *link_to(NULL) = &own;
    pool.unclaimed += count;
    xg_condition_wake_all(&pool.posted);
    while (own.claimed < count)
        run_next_task(&own);
    await(&pool.finished, &own.unfinished, true);
    xg_lock_release(&pool.lock);
}
