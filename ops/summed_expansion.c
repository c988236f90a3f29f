/* masked_select_grad into an x that was broadcast. Its kernel doesn't sum, so out_grad is expanded into a
 * temporary, and that is summed. The host can read each count at once, and so takes a large domain in
 * pieces, in row-major order. */
#include "ops/selection.h"

/* A piece has at least MIN_PIECE elements, and a share of the real data that is small but worth spreading
 * over threads. Each is summed to the size of x_grad, which is cheap if it is several times that. */
enum { MIN_PIECE = 32 << 10, PIECES_OF_REAL_DATA = 64, X_GRADS_IN_PIECE = 4 };

/* More parts at each level of the tree would cost accuracy, and fewer would cost stack. */
enum { MAX_PARTS = 8 };

typedef struct expansion {
    xg_frame *frame;
    xg_tensor out_grad; /* It has rank 1, and a stride of 1 or 0. */
    int64_t selected;   /* in the pieces so far */
    int64_t max_piece;  /* in elements */
} expansion;

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* Expands over the shape of `mask`, and stores the sums in `target`. */
static void expand_and_store(xg_frame *frame, const xg_tensor *mask, const xg_tensor *out_grad,
                             const xg_tensor *target, const xg_tensor *count)
{
    xg_scope s;
    xg_scope_begin(&s, frame);
    xg_value *expanded = xg_new(&s, out_grad->dtype, mask->rank, mask->shape);
    xg_request request = {&xg_masked_select_grad_operation, .dtype = out_grad->dtype,
                          .tensors = {mask, out_grad, &expanded->tensor, count}};
    xg_launch_expand(frame, &request, XG_EXPANDING);
    xg_store(&s, expanded, target);
    xg_scope_end(&s);
}

/* A piece has a frame of its own, so that its kernels' scratch memory serves the next. Inlining
 * this would add that frame to each level of the recursion. */
static __attribute__((noinline)) void sum_piece(expansion *e, const xg_tensor *mask,
                                                const xg_tensor *target)
{
    xg_tensor rest = e->out_grad;
    int64_t count = 0, used = smaller(e->selected, rest.shape[0]);
    xg_narrow(&rest, 0, used, rest.shape[0] - used, 1);
    xg_frame frame = {.context = e->frame->context};
    expand_and_store(&frame, mask, &rest, target, &(xg_tensor){.data = &count, .dtype = XG_INT64});
    e->selected += count;
    e->frame->kernel = frame.kernel;
    e->frame->status = xg_frame_end(&frame);
}

/* Cuts `mask` into parts until each is a piece, so that the pieces are added up as a tree. `target` has the
 * same rank. */
static void sum_parts(expansion *e, const xg_tensor *mask, const xg_tensor *target)
{
    int64_t pieces = (xg_count(mask) - 1) / e->max_piece + 1;
    if (pieces == 1) {
        sum_piece(e, mask, target);
        return;
    }
    int axis = 0;
    while (mask->shape[axis] == 1)
        axis++;
    int64_t extent = mask->shape[axis], step = (extent - 1) / smaller(pieces, MAX_PARTS) + 1;
    for (int64_t start = 0, length; start < extent && !xg_failed(e->frame); start += length) {
        xg_tensor part = *mask, sums = *target;
        length = smaller(step, extent - start);
        xg_narrow(&part, axis, start, length, 1);
        if (target->shape[axis] > 1)
            xg_narrow(&sums, axis, start, length, 1);
        if (target->shape[axis] > 1 || start == 0) {
            sum_parts(e, &part, &sums);
            continue;
        }
        xg_scope s;
        xg_scope_begin(&s, e->frame);
        xg_value *more = xg_new(&s, sums.dtype, sums.rank, sums.shape);
        if (!xg_failed(e->frame))
            sum_parts(e, &part, &more->tensor);
        sums.flags = XG_TENSOR_ACCUMULATE;
        xg_store(&s, more, &sums);
        xg_scope_end(&s);
    }
}

static void sum_in_pieces(expansion *e, const xg_request *request, const xg_tensor *mask)
{
    const xg_tensor *x_grad = request->tensors[XG_EXPANDING.expanded];
    xg_scope s;
    xg_scope_begin(&s, e->frame);
    xg_value *out_grad = xg_flatten(&s, xg_borrow(&s, request->tensors[XG_EXPANDING.compressed]));
    e->out_grad = (out_grad->tensor.strides[0] ? xg_contiguous(&s, out_grad) : out_grad)->tensor;
    int64_t shape[XG_MAX_RANK];
    for (int axis = 0; axis < mask->rank; axis++)
        shape[axis] = xg_aligned_extent(x_grad, mask->rank, axis);
    xg_dtype dtype = xg_is_complex(x_grad->dtype) ? x_grad->dtype : xg_dtypes[x_grad->dtype].compute;
    xg_value *sums = xg_new(&s, dtype, mask->rank, shape);
    if (!xg_failed(e->frame))
        sum_parts(e, mask, &sums->tensor);
    xg_report_count(&s, request, XG_EXPANDING, xg_integer(&s, e->selected));
    xg_store(&s, sums, x_grad);
    xg_scope_end(&s);
}

/* Returns the number of elements, without those that a zero stride repeats. */
static int64_t real_count(const xg_tensor *view)
{
    int64_t count = 1;
    for (int axis = 0; axis < view->rank; axis++)
        count *= view->strides[axis] ? view->shape[axis] : 1;
    return count;
}

void xg_launch_summed_expand(xg_frame *frame, const xg_request *request)
{
    const xg_tensor *x_grad = request->tensors[XG_EXPANDING.expanded];
    xg_tensor mask = *request->tensors[XG_EXPANDING.mask];
    xg_shape domain = xg_selection_domain(request, XG_EXPANDING);
    xg_expand(&mask, domain.rank, domain.extents);
    if (frame->context->device->host && xg_count(&mask) / X_GRADS_IN_PIECE > xg_count(x_grad)) {
        int64_t share = real_count(&mask) / PIECES_OF_REAL_DATA,
                least = X_GRADS_IN_PIECE * xg_count(x_grad);
        expansion e = {frame, .max_piece = MIN_PIECE + (share > least ? share : least)};
        if (xg_count(&mask) > e.max_piece) {
            sum_in_pieces(&e, request, &mask);
            return;
        }
    }
    expand_and_store(frame, &mask, request->tensors[XG_EXPANDING.compressed], x_grad,
                     request->tensors[XG_EXPANDING.count]);
}
