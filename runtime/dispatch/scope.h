/* Scopes and their values: what composite rules are written in.
 *
 * A scope owns every value made in it, and its frame keeps the first failure. After one, functions return a
 * harmless stand-in, never NULL, so a rule reads like its formula. A scope that records is a tape.
 */
#ifndef XG_OPS_SCOPE_H
#define XG_OPS_SCOPE_H

#include "runtime/dispatch/dispatch.h"

#include <crossgrad/tape.h>

enum { XG_MAX_INPUTS = 2, XG_MAX_SAVED = 2 };

/* A direction through a tensor. */
typedef struct xg_line {
    int axis;
    bool reverse;
} xg_line;

/* How a value came about. Only what is listed as saved keeps its memory for the derivative; the inputs just
 * receive gradients. */
typedef struct xg_node xg_node;
struct xg_node {
    /* Passes the value's gradient g on, with xg_contribute, to the inputs that are wanted. */
    void (*derivative)(xg_scope *s, const xg_node *node, xg_value *g);
    xg_value *inputs[XG_MAX_INPUTS];
    xg_value *saved[XG_MAX_SAVED];
    xg_line line;
    uint32_t flags;
    double p;
};

struct xg_value {
    xg_tensor tensor;
    xg_scope *scope;
    xg_value *previous, *next; /* in the order made, so inputs come before what uses them */

    /* The memory is the value's own block, or its base's, or borrowed. It is let go with the last hold. */
    xg_block *block;
    xg_value *base;
    int holds;
    bool released; /* its maker has given up the first hold */

    xg_node node;
    bool wanted; /* during a backward pass: a gradient that was asked for flows through it */
    bool asked_for;
    xg_value *gradient;
};

struct xg_scope {
    xg_frame *frame;
    bool recording;
    xg_value head; /* of the list of values, and the stand-in after a failure */
    xg_value *last;
};

/* The scope is not to be copied. */
void xg_scope_begin(xg_scope *s, xg_frame *frame);
void xg_scope_end(xg_scope *s);

static inline bool xg_scope_failed(const xg_scope *s)
{
    return xg_failed(s->frame);
}

/* Fails the scope, unless it has failed already, and returns the stand-in. */
XG_PRINTF(3, 4)
xg_value *xg_scope_fail(xg_scope *s, xg_status status, const char *format, ...);

/* A row-major value with unspecified contents. */
xg_value *xg_new(xg_scope *s, xg_dtype dtype, int rank, const int64_t *shape);

static inline xg_value *xg_new_like(xg_scope *s, const xg_value *model)
{
    return xg_new(s, model->tensor.dtype, model->tensor.rank, model->tensor.shape);
}

/* A value over a tensor: borrowed if kernels can reach it, else a copy. */
xg_value *xg_borrow(xg_scope *s, const xg_tensor *tensor);

/* A value over another's memory, with no gradient to it. */
xg_value *xg_view(xg_scope *s, xg_value *base, const xg_tensor *view);

static inline xg_value *xg_detach(xg_scope *s, xg_value *x)
{
    return xg_view(s, x, &x->tensor);
}

/* Notes how a new value came about, if the scope records, and returns the value. */
xg_value *xg_record(xg_scope *s, xg_value *value, xg_node node);

/* Runs a whole op, fused or not, as the public function would. */
void xg_scope_call(xg_scope *s, xg_request request);

/* The same for an op with one output, its last operand, which is made like a model. */
xg_value *xg_call_into_new(xg_scope *s, xg_request request, const xg_value *model);

void xg_hold(xg_value *value);
void xg_drop(xg_value *value);

/* Gives up the maker's hold, once. */
void xg_release(xg_value *value);

/* Releases the values made after mark, except keep. */
void xg_release_after(xg_value *mark, const xg_value *keep);

#endif
