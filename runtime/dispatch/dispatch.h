/* The dispatcher: checks a call, stages its host operands, and runs a fused kernel or the composite rule.
 * What an op means reaches it as an xg_operation. */
#ifndef XG_RUNTIME_DISPATCH_H
#define XG_RUNTIME_DISPATCH_H

#include "runtime/dispatch/plan.h"

typedef struct xg_operation xg_operation;
typedef struct xg_scope xg_scope;

typedef struct xg_request {
    const xg_operation *operation;
    const xg_tensor *tensors[XG_MAX_OPERANDS];
    int axis;
    uint32_t flags;
    double p;
    bool asynchronous;

    /* Set by the dispatcher. */
    xg_dtype dtype;
    uint32_t outputs; /* bit i for each output that is present */
} xg_request;

struct xg_operation {
    const xg_signature *signature;

    /* Checks shapes and attributes. Each view is valid by then, and has the right dtype. */
    xg_status (*check)(xg_request *request, xg_error *error);

    /* Both get staged operands. If fused fails the frame with XG_DECLINED, it has taken out of the request
     * any output that it already wrote. A primitive has no rule. */
    void (*fused)(xg_frame *frame, xg_request *request);
    void (*rule)(xg_scope *s, const xg_request *request);

    bool ordered;         /* its result depends on the order of the elements */
    bool stages_operands; /* the op gets its operands even in host memory */
};

/* Supplied by the ops: runs a request's rule in a scope of its own. */
void xg_run_rule(xg_frame *frame, const xg_request *request);

/* The body of a public function. */
xg_status xg_dispatch(xg_context *context, xg_request *request);

/* The same for a caller that has the context's turn. A failure is not published. */
xg_status xg_dispatch_in_turn(xg_context *context, xg_request *request);

/* Checks the operands one by one and against each other, and fills in the rest of the request. */
xg_status xg_check_request(xg_context *context, xg_request *request);

bool xg_can_run(const xg_context *context, const xg_operation *operation, xg_dtype dtype);

/* Writes the line for a call that ran this kernel, or was refused if kernel is NULL. */
void xg_trace(const xg_frame *frame, const xg_request *request, const char *kernel);

static inline bool xg_has_trait(const xg_parameter *parameter, int trait)
{
    return (parameter->traits & trait) == trait;
}

#endif
