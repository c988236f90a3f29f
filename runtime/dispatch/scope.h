/* Composite rules compute with the values of a scope.
 *
 * A scope owns every value made in it, and its frame keeps the first failure. After a failure, functions
 * return a harmless placeholder and never NULL, so a rule reads like its formula. A scope that records
 * is a tape. */
#ifndef XG_RUNTIME_SCOPE_H
#define XG_RUNTIME_SCOPE_H

#include "runtime/dispatch/dispatch.h"

#include <crossgrad/tape.h>

enum { XG_MAX_INPUTS = 4, XG_MAX_SAVED = 4 };

/* An axis, and which way to go along it. */
typedef struct xg_direction {
    int axis;
    bool reverse;
} xg_direction;

/* A node records how a value was computed. Only the `saved` values keep their memory for the derivative;
 * the `inputs` just receive gradients. The union holds whatever else the derivative needs. */
typedef struct xg_node xg_node;
struct xg_node {
    /* Passes the value's gradient `g` on, with xg_contribute, to those inputs that are wanted. */
    void (*derivative)(xg_scope *s, const xg_node *node, xg_value *g);
    xg_value *inputs[XG_MAX_INPUTS];
    xg_value *saved[XG_MAX_SAVED];
    union {
        xg_attributes attributes;
        xg_direction direction;
        xg_function function;
        int inverse_axes[XG_MAX_RANK];
        struct {
            xg_tape *tape;
            xg_gradient_callback *callback;
            void *user;
        } custom;
    };
};

struct xg_value {
    xg_tensor tensor;
    xg_scope *scope;
    xg_value *previous, *next; /* in the order of creation, so inputs come before their uses */

    /* The memory is the value's own `block`, or that of `base`, or else the app's. It is freed with the
     * last reference. */
    xg_block *block;
    xg_value *base;
    int references;
    bool released; /* The first reference, which is its creator's handle, has been released. */

    xg_node node;
    bool wanted;    /* In a backward pass, a requested gradient flows through this value. */
    bool requested; /* The app asked for this value's gradient. */
    xg_value *gradient;
};

struct xg_scope {
    xg_frame *frame;
    bool recording;
    xg_value head; /* the head of the list of values, and the placeholder after a failure */
    xg_value *last;
};

/* A scope must not be copied. Ending it frees all its values. */
void xg_scope_begin(xg_scope *s, xg_frame *frame);
void xg_scope_end(xg_scope *s);

static inline bool xg_scope_failed(const xg_scope *s)
{
    return xg_failed(s->frame);
}

/* Fails the scope, unless it has failed already, and returns the placeholder. */
XG_PRINTF(3, 4)
xg_value *xg_scope_fail(xg_scope *s, xg_status status, const char *format, ...);

/* Returns a row-major value with unspecified contents. */
xg_value *xg_new(xg_scope *s, xg_dtype dtype, int rank, const int64_t *shape);

static inline xg_value *xg_new_like(xg_scope *s, const xg_value *model)
{
    return xg_new(s, model->tensor.dtype, model->tensor.rank, model->tensor.shape);
}

/* Returns a value over the tensor's own memory if kernels can reach that, and otherwise over a copy. */
xg_value *xg_borrow(xg_scope *s, const xg_tensor *tensor);

/* Returns a value for `view`, which lies in the memory of `base`. No gradient flows from it to `base`. */
xg_value *xg_view(xg_scope *s, xg_value *base, const xg_tensor *view);

static inline xg_value *xg_detach(xg_scope *s, xg_value *x)
{
    return xg_view(s, x, &x->tensor);
}

/* Returns the tensor of a value that may be NULL. */
static inline const xg_tensor *xg_tensor_of(const xg_value *value)
{
    return value ? &value->tensor : NULL;
}

/* Gives a new value its node, if the scope records, and returns the value. */
xg_value *xg_record(xg_scope *s, xg_value *value, xg_node node);

/* Runs a whole op, fused or not, as the public function would. Returns the attributes as the op's check
 * left them, with the options read and the axis resolved. */
xg_attributes xg_scope_call(xg_scope *s, xg_request request);

/* Runs an op into a new value with the dtype and shape of `model`, and returns that value. It stands for
 * the op's last output, apart from a count. */
xg_value *xg_call_into_new(xg_scope *s, xg_request request, const xg_value *model);

/* These count references to a value's memory. xg_release ignores NULL. */
void xg_retain(xg_value *value);
void xg_release(xg_value *value);

/* Releases the reference that the value was created with, unless that has been done. */
void xg_release_handle(xg_value *value);

/* Releases the handles of the values created after `mark`, except that of `keep`. */
void xg_release_handles_after(xg_value *mark, const xg_value *keep);

#endif
