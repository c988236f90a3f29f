#include "tools/conformance/trial.h"
#include "include/internal/dtypes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct cleanup {
    struct cleanup *next;
    void (*release)(void *);
    void *object;
};

void trial_run(struct trial *trial, void (*body)(struct trial *, void *), void *argument)
{
    trial->verdict = PASSED;
    trial->worst = 0;
    trial->message[0] = trial->notes[0] = '\0';
    if (setjmp(trial->exit) == 0) {
        body(trial, argument);
        trial_check(trial, xg_synchronize(trial->context));
    } else {
        /* Work and errors that are still queued must not reach the next case. */
        (void)xg_synchronize(trial->context);
    }
    while (trial->cleanups) {
        struct cleanup *cleanup = trial->cleanups;
        trial->cleanups = cleanup->next;
        cleanup->release(cleanup->object);
        free(cleanup);
    }
}

void trial_fail(struct trial *trial, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(trial->message, sizeof trial->message, format, arguments);
    va_end(arguments);
    trial->verdict = FAILED;
    longjmp(trial->exit, 1);
}

void trial_skip(struct trial *trial, const char *reason)
{
    (void)snprintf(trial->message, sizeof trial->message, "%s", reason);
    trial->verdict = SKIPPED;
    longjmp(trial->exit, 1);
}

void trial_note(struct trial *trial, const char *format, ...)
{
    size_t used = strlen(trial->notes);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(trial->notes + used, sizeof trial->notes - used, format, arguments);
    va_end(arguments);
}

void trial_check(struct trial *trial, xg_status status)
{
    if (status != XG_OK)
        trial_fail(trial, "%s: %s", xg_status_name(status), xg_last_error());
}

void trial_need_dtype(struct trial *trial, xg_dtype dtype)
{
    static const struct {
        xg_dtype dtype;
        const char *use;
    } required[] = {{XG_BOOL, "masks"}, {XG_INT64, "counts and indices"}, {XG_FLOAT32, "arithmetic"}};
    for (int i = 0; i < COUNT_OF(required); i++)
        if (!trial_has_dtype(trial, required[i].dtype))
            trial_fail(trial,
                       "the device has no %s, which the ops need for %s: it must be among the device's "
                       "dtypes, and have a copy kernel",
                       xg_dtype_name(required[i].dtype), required[i].use);
    if (trial_has_dtype(trial, dtype))
        return;
    char reason[64];
    (void)snprintf(reason, sizeof reason, "the device has no %s", xg_dtype_name(dtype));
    trial_skip(trial, reason);
}

void trial_need(struct trial *trial, xg_op op, xg_dtype dtype)
{
    trial_need_dtype(trial, dtype);
    if (op == XG_OP_COPY)
        return;
    xg_dtype compute = xg_dtypes[dtype].compute;
    trial_need_dtype(trial, compute);
    if (!xg_dtype_in(dtype, trial->complete_dtypes))
        trial_fail(trial,
                   "the device has %s, but not the primitives to compute with it: the ops need map, gather "
                   "and scatter in that dtype, and map, reduce and scan in int64%s%s",
                   xg_dtype_name(dtype), compute == XG_INT64 ? "" : " and ",
                   compute == XG_INT64 ? "" : xg_dtype_name(compute));
    if (!xg_supports(trial->context, op, dtype))
        trial_skip(trial, NO_KERNEL);
}

void trial_defer(struct trial *trial, void (*release)(void *), void *object)
{
    struct cleanup *cleanup = malloc(sizeof *cleanup);
    if (!cleanup) {
        release(object);
        trial_fail(trial, "the suite ran out of host memory");
    }
    *cleanup = (struct cleanup){trial->cleanups, release, object};
    trial->cleanups = cleanup;
}

void *trial_allocate(struct trial *trial, int64_t count, size_t size)
{
    size_t bytes = count > 0 ? (size_t)count * size : 1;
    void *memory;
    if (posix_memalign(&memory, 64, bytes) != 0)
        trial_fail(trial, "there is no host memory for %zu bytes of operands", bytes);
    trial_defer(trial, free, memory);
    return memset(memory, 0, bytes);
}

struct owned_tensor {
    xg_context *context;
    xg_tensor tensor;
};

static void release_tensor(void *object)
{
    struct owned_tensor *owned = object;
    xg_tensor_free(owned->context, &owned->tensor);
}

xg_tensor trial_tensor(struct trial *trial, xg_context *context, xg_dtype dtype, int rank,
                       const int64_t *shape)
{
    struct owned_tensor *owned = trial_allocate(trial, 1, sizeof *owned);
    owned->context = context;
    trial_check(trial, xg_tensor_alloc(context, dtype, rank, shape, &owned->tensor));
    trial_defer(trial, release_tensor, owned);
    return owned->tensor;
}

static void release_tape(void *tape)
{
    xg_tape_destroy(tape);
}

xg_tape *trial_tape(struct trial *trial, xg_context *context)
{
    xg_tape *tape;
    trial_check(trial, xg_tape_create(context, &tape));
    trial_defer(trial, release_tape, tape);
    return tape;
}

static void release_event(void *event)
{
    xg_event_destroy(event);
}

xg_event *trial_event(struct trial *trial, xg_context *context)
{
    xg_event *event;
    trial_check(trial, xg_event_create(context, &event));
    trial_defer(trial, release_event, event);
    return event;
}

static void release_context(void *context)
{
    xg_context_destroy(context);
}

xg_context *trial_context(struct trial *trial, const xg_context_options *options)
{
    xg_context *context;
    trial_check(trial, xg_context_create(options, &context));
    trial_defer(trial, release_context, context);
    return context;
}
