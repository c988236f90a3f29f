/* Errors that only the device can see. Kernels leave the first in a small record in device memory, and
 * the host reads it when it has to wait anyway. */
#ifndef XG_RUNTIME_DEFERRED_H
#define XG_RUNTIME_DEFERRED_H

#include "include/internal/signatures.h"

enum { XG_RECORD_WORDS = 3 };

/* Turns a record that a kernel has set, whose first word is therefore not 0, into a message and a
 * status. */
typedef xg_status xg_explain(const int64_t record[XG_RECORD_WORDS], xg_error *error);

typedef struct xg_deferred {
    void *record;
    int64_t host_copy[XG_RECORD_WORDS];
    xg_explain *explain[XG_OP_END]; /* by the op, which is the record's first word */
    bool armed;                     /* Queued work may write the record. */
    bool captured;                  /* A captured graph may write it, at any time. */
} xg_deferred;

xg_status xg_deferred_open(xg_context *context);
void xg_deferred_close(xg_context *context);

/* Returns a view of the record, for a call of `op` that is about to be queued. `explain` will word its
 * error. */
xg_tensor xg_deferred_arm(xg_context *context, xg_op op, xg_explain *explain);

/* If the record is armed, this waits for the queue, and then returns and clears any error. */
xg_status xg_deferred_collect(xg_context *context);

#endif
