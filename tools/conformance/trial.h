/* One run of one case. A trial owns all that the case acquires, so a failed check simply ends it. */
#ifndef CONFORMANCE_TRIAL_H
#define CONFORMANCE_TRIAL_H

#include "tools/conformance/random.h"

#include <crossgrad/crossgrad.h>
#include <math.h>
#include <setjmp.h>
#include <string.h>

enum verdict { PASSED, FAILED, SKIPPED, VERDICTS };

struct trial {
    xg_context *context;
    const xg_context_options *options; /* what opens another context like it */
    xg_context *cpu;                   /* a second opinion, with another number of threads */
    bool on_cpu;
    struct random random;

    enum verdict verdict;
    double worst;       /* the largest error so far, as a share of its bound */
    char message[1024]; /* why it failed or was skipped */
    char notes[2048];   /* lines that describe the operands */

    struct cleanup *cleanups;
    jmp_buf exit;
};

static inline bool is_cpu(const xg_context *context)
{
    return strcmp(xg_device_id(xg_context_device(context)), "cpu") == 0;
}

/* Runs body(trial, argument), sets the verdict and releases everything. */
void trial_run(struct trial *trial, void (*body)(struct trial *, const void *), const void *argument);

XG_PRINTF(2, 3)
_Noreturn void trial_fail(struct trial *trial, const char *format, ...);

XG_PRINTF(2, 3)
void trial_note(struct trial *trial, const char *format, ...);

/* Notes an error, as a share of its bound, and says whether that is allowed. NaN is not. */
static inline bool trial_within(struct trial *trial, double share)
{
    if (share > trial->worst && isfinite(share))
        trial->worst = share;
    return share <= 1;
}

/* Fails with the library's message unless the status is XG_OK. */
void trial_check(struct trial *trial, xg_status status);

/* Skips the case unless the context has this op in this dtype. */
void trial_need(struct trial *trial, xg_op op, xg_dtype dtype);

/* Has release(object) called when the trial ends, last first. */
void trial_defer(struct trial *trial, void (*release)(void *), void *object);

/* Zeroed host memory that starts on a cache line, and that ends exactly where a sanitizer thinks. */
void *trial_allocate(struct trial *trial, int64_t count, size_t size);

xg_tensor trial_tensor(struct trial *trial, xg_context *context, xg_dtype dtype, int rank,
                       const int64_t *shape);
xg_event *trial_event(struct trial *trial, xg_context *context);
xg_context *trial_context(struct trial *trial, const xg_context_options *options);

#endif
