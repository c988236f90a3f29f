/* The dispatcher: checks a call, stages its host operands, and runs a fused kernel or the composite rule.
 * What an op means reaches it as an xg_operation. */
#ifndef XG_RUNTIME_DISPATCH_H
#define XG_RUNTIME_DISPATCH_H

#include "runtime/dispatch/plan.h"

enum {
    XG_OUTPUT = 1,
    XG_OPTIONAL = 2,
    XG_GRADIENT = 4 | XG_OUTPUT, /* may accumulate */
    XG_BY_VALUE = 8,             /* as a host scalar, may have any dtype */
    XG_CONVERTED = 16,           /* may have any dtype */
    XG_UNSTAGED = 32,            /* reaches the op even in host memory */
    XG_MIRRORED = 64,            /* on one input and one output: they may be the same view */
};

typedef struct xg_parameter {
    const char *name;
    int traits;
    xg_dtype dtype; /* 0 for a data operand: those share the call's dtype */
} xg_parameter;

typedef struct xg_operation xg_operation;
typedef struct xg_scope xg_scope;

typedef struct xg_request {
    const xg_operation *operation;
    const xg_tensor *tensors[XG_MOST_OPERANDS];
    int axis;
    uint32_t flags;
    double p;
    bool asynchronous;

    /* Set by the dispatcher. */
    xg_dtype dtype;
    uint32_t outputs; /* bit i for each output that is present */
} xg_request;

struct xg_operation {
    xg_op op;
    const char *function;
    uint64_t dtypes;
    xg_parameter parameters[XG_MOST_OPERANDS];

    /* Checks shapes and attributes. Each view is valid by then, and has the right dtype. */
    xg_status (*check)(xg_request *request, xg_error *error);

    /* Both get staged operands. If fused fails the frame with XG_DECLINED, it has taken out of the request
     * any output that it already wrote. A primitive has no rule. */
    void (*fused)(xg_frame *frame, xg_request *request);
    void (*rule)(xg_scope *s, const xg_request *request);

    bool ordered; /* its result depends on the order of the elements */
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

static inline int xg_first_output(const xg_operation *operation)
{
    int index = 0;
    while (!xg_has_trait(&operation->parameters[index], XG_OUTPUT))
        index++;
    return index;
}

#endif
