/* A context's lock, and what a fork does with it.
 *
 * A cpu context stays usable in a forked child, so fork must take the locks of all cpu contexts. A callback
 * can use or create one context while its thread holds another's lock, so no order of taking them is safe.
 * Instead, fork tries them all, and releases them all if one is busy. Meanwhile new calls are held back, so
 * that busy threads can't starve it. Other contexts are refused in the child, and fork ignores them.
 */
#include "runtime/context/context.h"

#include <stdatomic.h>

/* A call is held back for a limited time, since a callback in progress may be waiting for its thread. */
enum { POLL_MICROSECONDS = 200, MAX_POLLS_HELD_BACK = 2000 };

static xg_lock list_lock = XG_LOCK_INIT;
static xg_context *watched;
static xg_once installed = XG_ONCE_INIT;
static bool have_handlers;
static atomic_int pending_forks;
static _Thread_local int locks_held;

void xg_context_lock(xg_context *context)
{
    int *held = &locks_held;
    if (atomic_load_explicit(&context->holder, memory_order_relaxed) == held) {
        context->nested_calls++;
        return;
    }
    for (int polls = 0; pending_forks && !*held && polls < MAX_POLLS_HELD_BACK; polls++)
        xg_thread_sleep(POLL_MICROSECONDS);
    xg_lock_acquire(&context->lock);
    ++*held;
    atomic_store_explicit(&context->holder, held, memory_order_relaxed);
}

void xg_context_unlock(xg_context *context)
{
    if (context->nested_calls) {
        context->nested_calls--;
        return;
    }
    --*atomic_load_explicit(&context->holder, memory_order_relaxed);
    atomic_store_explicit(&context->holder, NULL, memory_order_relaxed);
    xg_lock_release(&context->lock);
}

/* If a callback forks, its call goes on in both processes, and releases the lock in each. */
static bool is_held_by_this_thread(const xg_context *context)
{
    return context->holder == &locks_held;
}

static void unlock_until(const xg_context *end)
{
    for (xg_context *context = watched; context != end; context = context->next)
        if (!is_held_by_this_thread(context))
            xg_lock_release(&context->lock);
    xg_lock_release(&list_lock);
}

static bool try_lock_all(void)
{
    xg_lock_acquire(&list_lock);
    for (xg_context *context = watched; context; context = context->next) {
        if (!is_held_by_this_thread(context) && !xg_lock_try(&context->lock)) {
            unlock_until(context);
            return false;
        }
    }
    return true;
}

static void before_fork(void)
{
    pending_forks++;
    while (!try_lock_all())
        xg_thread_sleep(POLL_MICROSECONDS);
}

static void resume_in_parent(void)
{
    pending_forks--;
    unlock_until(NULL);
}

static void resume_in_child(void)
{
    pending_forks = 0;
    unlock_until(NULL);
}

static void install_handlers(void)
{
    have_handlers = xg_on_fork(before_fork, resume_in_parent, resume_in_child);
}

bool xg_fork_watch(xg_context *context)
{
    xg_run_once(&installed, install_handlers);
    if (!have_handlers)
        return false;
    xg_lock_acquire(&list_lock);
    context->next = watched;
    context->link = &watched;
    if (watched)
        watched->link = &context->next;
    watched = context;
    xg_lock_release(&list_lock);
    return true;
}

void xg_fork_unwatch(xg_context *context)
{
    xg_lock_acquire(&list_lock);
    *context->link = context->next;
    if (context->next)
        context->next->link = context->link;
    xg_lock_release(&list_lock);
}
