/* Launches cross_entropy's fused kernels, which take one loss and one loss_grad for each slice. */
#include "ops/cross_entropy.h"

/* Temporaries may take a sixteenth of the data, and 64 KiB in any case. They hold a slice's loss and
 * loss_grad and, where the call is cut into pieces, their quotients by the divisor and their copies. */
enum {
    DATA_PER_SCRATCH = 16,
    MIN_SCRATCH = 64 << 10,
    NUMBERS_PER_SLICE = 2,
    NUMBERS_PER_SLICE_IN_PIECES = 8
};

/* A loss that is to be summed or rounded goes through a temporary, of one number for each slice. */
static bool stages_loss(const xg_request *request)
{
    const xg_tensor *loss = request->tensors[loss_index(request)];
    return loss &&
           (xg_is_narrow_float(loss->dtype) || xg_count(loss) != xg_count(request->tensors[LABELS]));
}

/* Launches the kernel. A `divisor` that is not NULL stands in for XG_LOSS_MEAN. */
static void launch(xg_frame *frame, const xg_request *request, xg_value *divisor)
{
    const xg_tensor *x = request->tensors[X], *labels = request->tensors[LABELS],
                    *loss = request->tensors[loss_index(request)];
    int axis = request->attributes.axis;
    xg_scope s;
    xg_scope_begin(&s, frame);
    xg_request aligned = *request;
    xg_tensor kept_labels = xg_with_kept_axes(labels, x, axis), kept_losses;
    aligned.tensors[LABELS] = &kept_labels;
    if (divisor)
        aligned.attributes.flags &= ~(uint32_t)XG_LOSS_MEAN;
    if (is_gradient(request) && (request->tensors[LOSS_GRAD] || divisor)) {
        const xg_tensor *given = request->tensors[LOSS_GRAD];
        xg_value *g = given ? xg_widen(&s, xg_borrow(&s, given)) : xg_like(&s, divisor, 1);
        aligned.tensors[LOSS_GRAD] =
            &per_slice(&s, divisor ? xg_divide(&s, g, divisor) : g, labels, x, axis)->tensor;
    }
    xg_value *losses = NULL;
    if (stages_loss(request) || (loss && divisor))
        losses = xg_new(&s, xg_dtypes[request->dtype].compute, labels->rank, labels->shape);
    if (!xg_failed(frame)) {
        if (loss) {
            kept_losses = xg_with_kept_axes(losses ? &losses->tensor : loss, x, axis);
            aligned.tensors[loss_index(request)] = &kept_losses;
        }
        xg_launch_along(frame, &aligned);
    }
    if (losses)
        xg_store(&s, divisor ? xg_divide(&s, losses, divisor) : losses, loss);
    xg_scope_end(&s);
}

/* With few classes, a number for each slice is much of the data. So the host takes such a call in pieces,
 * along the longest axis of the labels. */
typedef struct pieces {
    int axis;
    int64_t count;
    xg_request request; /* that of the present piece, which refers to `views` */
    xg_tensor views[X_GRAD + 1];
} pieces;

/* Returns the number of elements without the repeats of a broadcast. */
static int64_t stored_elements(const xg_tensor *x)
{
    int64_t count = 1;
    for (int axis = 0; axis < x->rank; axis++)
        count *= x->strides[axis] ? x->shape[axis] : 1;
    return count;
}

static void plan_pieces(const xg_frame *frame, const xg_request *request, pieces *p)
{
    const xg_tensor *labels = request->tensors[LABELS],
                    *g = is_gradient(request) ? request->tensors[LOSS_GRAD] : NULL;
    const xg_dtype_traits *data = &xg_dtypes[request->dtype];
    bool stages = stages_loss(request) || (g && xg_is_narrow_float(g->dtype) && xg_count(g) > 1);
    int64_t allowed = stored_elements(request->tensors[X]) / DATA_PER_SCRATCH * data->width;
    int64_t numbers = (allowed > MIN_SCRATCH ? allowed : MIN_SCRATCH) / xg_dtypes[data->compute].width;
    p->axis = 0;
    p->count = 1;
    if (!frame->context->device->host || !stages || xg_count(labels) <= numbers / NUMBERS_PER_SLICE)
        return;
    for (int axis = 1; axis < labels->rank; axis++)
        p->axis = labels->shape[axis] > labels->shape[p->axis] ? axis : p->axis;
    int64_t count = xg_count(labels) / (numbers / NUMBERS_PER_SLICE_IN_PIECES) + 1;
    p->count = count < labels->shape[p->axis] ? count : labels->shape[p->axis];
}

static void select_piece(pieces *p, const xg_request *whole, int64_t index)
{
    const xg_tensor *labels = whole->tensors[LABELS];
    int64_t length = labels->shape[p->axis] / p->count, longer = labels->shape[p->axis] % p->count;
    int64_t start = index * length + (index < longer ? index : longer);
    bool skips_classes = labels->rank < whole->tensors[X]->rank && p->axis >= whole->attributes.axis;
    p->request = *whole;
    for (int i = 0; i <= X_GRAD; i++) {
        if (!whole->tensors[i])
            continue;
        xg_tensor *view = &p->views[i];
        *view = *whole->tensors[i];
        int axis = i == X || i == X_GRAD ? p->axis + skips_classes : p->axis - labels->rank + view->rank;
        if (axis >= 0 && view->shape[axis] > 1)
            xg_narrow(view, axis, start, length + (index < longer), 1);
        p->request.tensors[i] = view;
    }
}

static xg_value *divisor_in_pieces(xg_scope *s, pieces *p, const xg_request *whole)
{
    xg_value *ignored = xg_integer(s, 0);
    bool ignores = whole->attributes.flags & XG_LOSS_IGNORE;
    for (int64_t i = 0; ignores && i < p->count && !xg_scope_failed(s); i++) {
        select_piece(p, whole, i);
        xg_value *mark = s->last;
        xg_value *flags = ignored_among(s, xg_borrow(s, &p->views[LABELS]), &whole->attributes);
        ignored = xg_add(s, ignored, xg_sum_to(s, xg_widen(s, flags), 0, flags->tensor.shape));
        xg_release_handles_after(mark, ignored);
    }
    return xg_cast(s, mean_divisor(s, xg_count(whole->tensors[LABELS]), ignored),
                   xg_dtypes[whole->dtype].compute);
}

static void launch_in_pieces(xg_frame *frame, pieces *p, const xg_request *whole)
{
    xg_scope s;
    xg_scope_begin(&s, frame);
    int index = loss_index(whole);
    const xg_tensor *loss = whole->tensors[index];
    xg_value *divisor = whole->attributes.flags & XG_LOSS_MEAN ? divisor_in_pieces(&s, p, whole) : NULL;
    xg_value *sums = loss && !loss->rank ? xg_new(&s, xg_dtypes[whole->dtype].compute, 1, &p->count) : NULL;
    for (int64_t i = 0; i < p->count && !xg_failed(frame); i++) {
        select_piece(p, whole, i);
        if (sums)
            p->views[index] = xg_element_of(&sums->tensor, i);
        launch(frame, &p->request, divisor);
    }
    if (sums)
        xg_store(&s, sums, loss);
    xg_scope_end(&s);
}

void xg_fused_cross_entropy(xg_frame *frame, xg_request *request)
{
    pieces p;
    if (xg_count(request->tensors[X]) == 0) {
        xg_run_rule(frame, request);
        return;
    }
    plan_pieces(frame, request, &p);
    if (p.count == 1)
        launch(frame, request, NULL);
    else
        launch_in_pieces(frame, &p, request);
}
