/* Axes that merge in memory become one. Where several are left, each is a stage, which takes the norms of
 * the norms that the last one gave. No stage overflows unless the whole norm does. Given the norm, the
 * gradient is elementwise, so any one axis will do for its kernel. */
#include "ops/norm_stages.h"

#include "runtime/dispatch/staging.h"

#include <float.h>
#include <math.h>

enum {
    /* A stage along an axis this long leaves few enough norms that their memory doesn't matter. */
    LONG_AXIS = 64,
    /* The gradient multiplies the norm's rounding error by about p. Above this order that would show. */
    MAX_ORDER_OF_ROUNDED_NORM = 32
};

/* An operand without a dtype is absent. */
typedef struct norm_call {
    xg_tensor x, out, out_grad, x_grad;
    double p;
    uint32_t axes;
} norm_call;

static const xg_tensor *if_present(const xg_tensor *view)
{
    return view->dtype ? view : NULL;
}

static bool continues(const xg_tensor *view, int outer, int inner)
{
    return (uint64_t)view->strides[outer] == (uint64_t)view->strides[inner] * (uint64_t)view->shape[inner];
}

/* Lets an axis take over the elements of each that continues it in both x and x_grad. Axes of extent 1
 * then leave the set, except that one stays if there is no other. */
static void merge_axes(norm_call *c)
{
    uint32_t left = 0;
    for (int axis = 0; axis < c->x.rank; axis++)
        left |= c->x.shape[axis] > 1 ? c->axes & 1U << axis : 0;
    for (uint32_t inners = left; inners; inners &= (inners - 1) & left) {
        int inner = __builtin_ctz(inners);
        for (uint32_t outers = left & ~(1U << inner); outers;) {
            int outer = __builtin_ctz(outers);
            outers &= outers - 1;
            if (!continues(&c->x, outer, inner) ||
                (c->x_grad.dtype && !continues(&c->x_grad, outer, inner)))
                continue;
            c->x_grad.shape[inner] = c->x.shape[inner] *= c->x.shape[outer];
            c->x_grad.shape[outer] = c->x.shape[outer] = 1;
            left &= ~(1U << outer);
            outers = left & ~(1U << inner);
        }
    }
    c->axes = left ? left : c->axes & -c->axes;
}

/* Returns the innermost of `axes` that is long, or else the longest. */
static int best_axis(const xg_tensor *view, uint32_t axes)
{
    int order[XG_MAX_RANK], count = xg_axes_by_stride(view, order), best = -1;
    for (int i = 0; i < count && (best < 0 || view->shape[best] < LONG_AXIS); i++)
        if (xg_has_axis(axes, order[i]) && (best < 0 || view->shape[order[i]] > view->shape[best]))
            best = order[i];
    return best < 0 ? __builtin_ctz(axes) : best;
}

static void launch_along(xg_frame *frame, const norm_call *c, int axis)
{
    bool gradient = c->x_grad.dtype;
    xg_request request = {
        gradient ? &xg_p_norm_grad_operation : &xg_p_norm_operation,
        .tensors = {&c->x, if_present(&c->out), if_present(&c->out_grad), if_present(&c->x_grad)},
        .attributes = {.axis = c->x.rank ? axis : XG_ALL_AXES, .p = c->p},
        .dtype = c->x.dtype,
        .outputs = 1U << (gradient ? XG_NORM_X_GRAD : XG_NORM_OUT),
        .wide = (gradient ? c->out_grad : c->out).dtype != c->x.dtype};
    if (!xg_failed(frame))
        xg_launch_along(frame, &request);
}

/* Returns the norms along one axis, in the compute dtype. Along the other axes they are broadcast wherever
 * x is, and so are computed only once. */
static xg_value *norms_along(xg_scope *s, const xg_tensor *x, double p, int axis)
{
    norm_call stage = {*x, .p = p};
    for (int i = 0; i < x->rank; i++)
        if (i != axis && x->strides[i] == 0)
            stage.x.shape[i] = 1;
    xg_shape real = xg_reduced_shape(&stage.x, axis, true), whole = xg_reduced_shape(x, axis, true);
    xg_value *norms = xg_new(s, xg_dtypes[x->dtype].compute, real.rank, real.extents);
    stage.out = norms->tensor;
    launch_along(s->frame, &stage, axis);
    return xg_broadcast(s, norms, whole.rank, whole.extents);
}

/* Returns the norms of slices that are each repeated `copies` times. */
static xg_value *of_copies(xg_scope *s, xg_value *norms, double copies, double p)
{
    if (copies == 1 || isinf(p))
        return norms;
    double exponent = 1 / xg_order_of_parts(p), twos = log2(copies) * exponent;
    double max_twos = norms->tensor.dtype == XG_FLOAT32 ? -FLT_MIN_EXP : -DBL_MIN_EXP;
    if (fabs(twos) <= max_twos)
        return xg_multiply(s, norms, xg_like(s, norms, pow(copies, exponent)));
    /* A factor that is out of range may still give a result that fits, and so is applied in thirds. */
    xg_value *third = xg_like(s, norms, exp2(copysign(fmin(fabs(twos) / 3, max_twos), twos)));
    return xg_multiply(s, xg_multiply(s, xg_multiply(s, norms, third), third), third);
}

/* Returns the norms over all of `axes`, in the compute dtype. */
static xg_value *norms_over(xg_scope *s, const xg_tensor *x, double p, uint32_t axes)
{
    norm_call c = {*x, .p = p, .axes = axes};
    double copies = 1;
    for (int axis = 0; axis < x->rank; axis++)
        if (xg_has_axis(axes, axis) && x->strides[axis] == 0) {
            copies *= (double)x->shape[axis];
            c.x.shape[axis] = 1;
        }
    xg_value *norms;
    do {
        merge_axes(&c);
        int axis = best_axis(&c.x, c.axes);
        norms = norms_along(s, &c.x, c.p, axis);
        c = (norm_call){norms->tensor, .p = xg_order_of_parts(p), .axes = c.axes & ~(1U << axis)};
    } while (c.axes && !xg_scope_failed(s));
    return of_copies(s, norms, copies, p);
}

/* Returns whether the host can see that no norm has overflowed or underflowed. */
static bool are_in_range(const xg_scope *s, const xg_tensor *norms, double p)
{
    if (xg_scope_failed(s))
        return false;
    int64_t count = (int64_t)(norms->size / xg_dtypes[norms->dtype].width);
    for (int64_t i = 0; i < count; i++) {
        int kind = norms->dtype == XG_FLOAT32 ? fpclassify(((const float *)norms->data)[i])
                                              : fpclassify(((const double *)norms->data)[i]);
        if (kind == FP_INFINITE || kind == FP_SUBNORMAL || (kind == FP_ZERO && p < 0))
            return false;
    }
    return true;
}

/* For infinite p, a kernel shares out_grad among the ties along its own axis. This returns what to give it,
 * so that all the ties of a slice get the same. Only they have a gradient, which is how they are counted.
 */
static xg_value *shares_along(xg_scope *s, const norm_call *c, int axis)
{
    /* Even in float16, a share of this among any number of ties that fits in memory is not 0. */
    const double marker = 32768;
    xg_value *own = norms_along(s, &c->x, c->p, axis);
    xg_value *norm = c->out.dtype ? xg_borrow(s, &c->out) : norms_over(s, &own->tensor, c->p, c->axes);
    norm_call marking = {c->x, .out_grad = xg_constant(s, c->x.dtype, marker)->tensor, c->x_grad, c->p};
    if (c->x_grad.flags & XG_TENSOR_ACCUMULATE)
        marking.x_grad = xg_new(s, c->x.dtype, c->x.rank, c->x.shape)->tensor;
    launch_along(s->frame, &marking, axis);
    xg_value *ties = norms_along(s, &marking.x_grad, 0, axis);
    ties = xg_where(s, xg_equal(s, own, norm), ties, xg_like(s, ties, 0));
    xg_value *share = xg_divide(s, ties, xg_sum_to(s, ties, c->out_grad.rank, c->out_grad.shape));
    return xg_replace(s, xg_multiply(s, xg_borrow(s, &c->out_grad), share), xg_is(s, ties, 0), 0);
}

/* Returns false, with nothing written, if the gradient needs a norm that can't be trusted as a number. */
static bool gradient_in_stages(xg_scope *s, norm_call c)
{
    int axis = best_axis(&c.x_grad, c.axes);
    if (isinf(c.p)) {
        c.out_grad = shares_along(s, &c, axis)->tensor;
        c.out = (xg_tensor){0};
    } else if (!c.out.dtype && c.p != 0 && c.p != 1) {
        if (!s->frame->context->device->host || fabs(c.p) > MAX_ORDER_OF_ROUNDED_NORM)
            return false;
        c.out = norms_over(s, &c.x, c.p, c.axes)->tensor;
        if (!are_in_range(s, &c.out, c.p))
            return false;
        c.out_grad = xg_widen(s, xg_borrow(s, &c.out_grad))->tensor;
    }
    launch_along(s->frame, &c, axis);
    return true;
}

/* Returns false if it has left the call undone. */
static bool run_in_stages(xg_frame *frame, const norm_call *c)
{
    if (!xg_has_norm_stages(frame, c->x.dtype))
        return false;
    xg_scope s;
    xg_scope_begin(&s, frame);
    bool done = true;
    if (c->x_grad.dtype)
        done = gradient_in_stages(&s, *c);
    else
        xg_store(&s, norms_over(&s, &c->x, c->p, c->axes), &c->out);
    xg_scope_end(&s);
    if (frame->status != XG_DECLINED)
        return done;
    frame->status = XG_OK;
    return false;
}

/* Returns a temporary like `view`, in which `axes` are innermost and so merge. */
static xg_tensor temporary_to_merge(xg_frame *frame, const xg_tensor *view, uint32_t axes)
{
    xg_tensor temporary = xg_frame_temporary(frame, view->dtype, view->rank, view->shape);
    int64_t stride = 1;
    for (int inside = 1; inside >= 0; inside--)
        for (int axis = view->rank - 1; axis >= 0; axis--)
            if (xg_has_axis(axes, axis) == inside) {
                temporary.strides[axis] = stride;
                stride *= view->shape[axis];
            }
    return temporary;
}

static void run_on_copies(xg_frame *frame, const norm_call *c)
{
    norm_call copied = *c;
    copied.x = temporary_to_merge(frame, &c->x, c->axes);
    xg_frame_copy(frame, &c->x, &copied.x);
    xg_tensor x_grad = {0};
    if (c->x_grad.dtype) {
        copied.x_grad = x_grad = temporary_to_merge(frame, &c->x_grad, c->axes);
        copied.x_grad.flags = c->x_grad.flags;
        if (c->x_grad.flags & XG_TENSOR_ACCUMULATE)
            xg_frame_copy(frame, &c->x_grad, &x_grad);
    }
    merge_axes(&copied);
    launch_along(frame, &copied, __builtin_ctz(copied.axes));
    if (x_grad.dtype)
        xg_frame_copy(frame, &x_grad, &c->x_grad);
}

void xg_launch_norm(xg_frame *frame, const xg_tensor *const operands[XG_NORM_OPERANDS], double p,
                    uint32_t axes)
{
    norm_call c = {.p = p, .axes = axes};
    xg_tensor *views[] = {&c.x, &c.out, &c.out_grad, &c.x_grad};
    for (int i = 0; i < XG_NORM_OPERANDS; i++)
        if (operands[i])
            *views[i] = *operands[i];
    merge_axes(&c);
    int first = __builtin_ctz(c.axes);
    bool repeats = !c.x_grad.dtype && first < c.x.rank && c.x.shape[first] > 1 && c.x.strides[first] == 0;
    bool several = c.axes != 1U << first;
    if ((several || repeats) && run_in_stages(frame, &c))
        return;
    if (several)
        run_on_copies(frame, &c);
    else
        launch_along(frame, &c, first);
}
