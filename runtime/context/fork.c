/* A fork waits for the calls in progress on cpu contexts, which can then go on being used in the child.
 * Other contexts are refused there, so nothing waits for them. */
#include "runtime/context/context.h"

static xg_lock list_lock = XG_LOCK_INIT;
static xg_context *watched;
static xg_once installed = XG_ONCE_INIT;
static bool have_handlers;

static void hold_all(void)
{
    xg_lock_acquire(&list_lock);
    for (xg_context *context = watched; context; context = context->next)
        xg_lock_acquire(&context->lock);
}

static void release_all(void)
{
    for (xg_context *context = watched; context; context = context->next)
        xg_lock_release(&context->lock);
    xg_lock_release(&list_lock);
}

static void install_handlers(void)
{
    have_handlers = xg_on_fork(hold_all, release_all, release_all);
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
