/* The dispatcher checks a call, stages its host operands, and runs a fused kernel or the composite rule.
 * It knows an op only through its xg_operation. */
#ifndef XG_RUNTIME_DISPATCH_H
#define XG_RUNTIME_DISPATCH_H

#include "runtime/dispatch/plan.h"

typedef struct xg_operation xg_operation;
typedef struct xg_scope xg_scope;

/* One call of an op. The tensors are in the order of the op's signature, and NULL where absent. */
typedef struct xg_request {
    const xg_operation *operation;
    const xg_tensor *tensors[XG_MAX_OPERANDS];
    xg_attributes attributes;
    bool asynchronous; /* Host memory may stay in use after the call returns. */

    /* The op's check reads this struct of the app's into the attributes. If it is NULL they stay as they
     * are, so a tape can repeat those of an earlier call. */
    const void *options;

    /* The dispatcher sets these. */
    xg_dtype dtype;   /* of the data; in a list, of its first entry */
    uint32_t outputs; /* Bit i is set if operand i is an output that is present. */
    bool wide;        /* The operands with the trait XG_WIDE are float32, and the call's dtype is not. */

    /* If a kernel declines part of a list, the rule skips the entries of these dtypes, which are written.
     */
    uint64_t finished_dtypes;
} xg_request;

struct xg_operation {
    const xg_signature *signature;

    /* Checks shapes and attributes, and may normalise the latter. Each view is valid by then, and has
     * the right dtype. */
    xg_status (*check)(xg_request *request, xg_error *error);

    /* `fused` plans and launches the backend's kernel, and `rule` spells the op in primitives. Both get
     * operands that the device can reach. If a kernel declines, `fused` must remove from the request any
     * output that it has already written, and `rule` then does the rest. Only copy has no rule. */
    void (*fused)(xg_frame *frame, xg_request *request);
    void (*rule)(xg_scope *s, const xg_request *request);

    xg_explain *explain; /* It words the op's deferred error, and is NULL if the op has none. */

    bool ordered;         /* The result depends on the order of the elements along the axis. */
    bool stages_operands; /* The op moves host operands itself, as it must if it takes a list. */
};

/* Runs the request's composite rule, in a scope of its own. */
void xg_run_rule(xg_frame *frame, const xg_request *request);

/* Returns a view of the deferred record, for a call of `operation` that is about to be queued. */
static inline xg_tensor xg_arm_record(xg_frame *frame, const xg_operation *operation)
{
    return xg_deferred_arm(frame->context, operation->signature->op, operation->explain);
}

/* Returns whether the request is wide and the device has no kernel for that. The op's `fused` may then
 * widen the 16-bit operands, and launch the float32 kernel. */
static inline bool xg_lacks_wide_kernel(const xg_frame *frame, const xg_request *request)
{
    return request->wide &&
           !xg_find_wide_kernel(frame->context->device, request->operation->signature->op, request->dtype);
}

/* Does all the work of an op's public function. */
xg_status xg_dispatch(xg_context *context, xg_request *request);

/* Acts as xg_dispatch for a caller that holds the context's lock, and does not publish a failure. */
xg_status xg_dispatch_locked(xg_context *context, xg_request *request);

/* Checks the operands one by one and against each other, and fills in the rest of the request. */
xg_status xg_check_request(xg_context *context, xg_request *request);

/* Returns whether the context has a fused kernel or a rule that it may use for the op in this dtype. */
bool xg_can_run(const xg_context *context, const xg_operation *operation, xg_dtype dtype);

/* Writes the trace's line for a call that has ended. The frame's `kernel` is NULL if the call was
 * refused. */
void xg_trace(const xg_frame *frame, const xg_request *request);

/* Returns the request with entry `index` of each list in that list's place. */
xg_request xg_request_entry(const xg_request *request, size_t index);

static inline bool xg_has_trait(const xg_parameter *parameter, int trait)
{
    return (parameter->traits & trait) == trait;
}

#endif
