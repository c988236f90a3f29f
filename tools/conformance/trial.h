/* A trial is one run of one case. It owns everything that the case acquires, so a failed check can jump
 * straight out of the case without leaking. */
#ifndef CONFORMANCE_TRIAL_H
#define CONFORMANCE_TRIAL_H

#include "tools/conformance/random.h"

#include <crossgrad/backend.h>
#include <crossgrad/crossgrad.h>
#include <crossgrad/tape.h>
#include <math.h>
#include <setjmp.h>
#include <string.h>

enum verdict { PASSED, FAILED, SKIPPED, VERDICTS };

#define NO_KERNEL "the device has no such kernel"

struct trial {
    xg_context *context;
    const xg_context_options *options; /* the options that `context` was created with */
    xg_context *cpu;                   /* a cpu context to compare with, on another number of threads */
    bool on_cpu;
    const xg_backend *backend; /* the table of the device's backend, or NULL if it is hidden */
    uint64_t complete_dtypes;  /* those in which the device has every primitive that a rule may use */
    struct random random;

    enum verdict verdict;
    double worst;       /* the largest ratio so far of an error to its bound */
    char message[1024]; /* why the case failed or was skipped */
    char notes[2048];   /* lines that describe the operands */

    struct cleanup *cleanups;
    jmp_buf exit;
};

static inline bool is_cpu(const xg_context *context)
{
    return strcmp(xg_device_id(xg_context_device(context)), "cpu") == 0;
}

/* Runs body(trial, argument), sets the verdict, and releases everything that the body acquired. */
void trial_run(struct trial *trial, void (*body)(struct trial *, void *), void *argument);

/* These end the trial with a message. */
XG_PRINTF(2, 3)
_Noreturn void trial_fail(struct trial *trial, const char *format, ...);
_Noreturn void trial_skip(struct trial *trial, const char *reason);

/* Appends to the notes, which are shown if the case fails. */
XG_PRINTF(2, 3)
void trial_note(struct trial *trial, const char *format, ...);

/* Records the `ratio` of an error to its bound, and returns whether it is allowed. A NaN is not. */
static inline bool trial_within(struct trial *trial, double ratio)
{
    if (ratio > trial->worst && isfinite(ratio))
        trial->worst = ratio;
    return ratio <= 1;
}

/* Fails the trial with the library's message unless `status` is XG_OK. */
void trial_check(struct trial *trial, xg_status status);

static inline bool trial_has_dtype(const struct trial *trial, xg_dtype dtype)
{
    return xg_supports(trial->context, XG_OP_COPY, dtype);
}

/* Skips the case unless the device has `dtype`, and fails it if the device lacks any required dtype. */
void trial_need_dtype(struct trial *trial, xg_dtype dtype);

/* Does the same, and also skips the case if the context is limited to fused kernels and has none for `op`.
 * It fails the case if the op's rule would lack a primitive. */
void trial_need(struct trial *trial, xg_op op, xg_dtype dtype);

/* Arranges for release(object) to be called when the trial ends. The last one deferred runs first. */
void trial_defer(struct trial *trial, void (*release)(void *), void *object);

/* Returns `count` zeroed elements of `size` bytes, aligned to a cache line. The size is not rounded up, so
 * that a sanitizer sees any access past the end. */
void *trial_allocate(struct trial *trial, int64_t count, size_t size);

/* These create an object that is destroyed when the trial ends. */
xg_tensor trial_tensor(struct trial *trial, xg_context *context, xg_dtype dtype, int rank,
                       const int64_t *shape);
xg_tape *trial_tape(struct trial *trial, xg_context *context);
xg_event *trial_event(struct trial *trial, xg_context *context);
xg_context *trial_context(struct trial *trial, const xg_context_options *options);

#endif
