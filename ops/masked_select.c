/* masked_select compresses the elements under a mask, in row-major order. Its gradient expands them
 * again. */
#include "ops/table.h"
#include "runtime/autodiff/tape.h"
#include "runtime/dispatch/staging.h"

#include <inttypes.h>

/* These are the indices of the operands, which the op and its gradient have in different orders. */
typedef struct roles {
    int mask, expanded, compressed;
} roles;

enum { COUNT = 3 };
static const roles FORWARD = {.expanded = 0, .mask = 1, .compressed = 2};
static const roles BACKWARD = {.mask = 0, .compressed = 1, .expanded = 2};

static roles roles_of(const xg_request *request)
{
    return request->operation->signature->op == XG_OP_MASKED_SELECT ? FORWARD : BACKWARD;
}

static xg_status find_shape(const xg_request *request, xg_shape *shape, xg_error *error)
{
    xg_request uncompressed = *request;
    uncompressed.tensors[roles_of(request).compressed] = NULL;
    return xg_common_shape(&uncompressed, 0, COUNT - 1, shape, error);
}

static xg_status check(xg_request *request, xg_error *error)
{
    const xg_tensor *count = request->tensors[COUNT];
    if (count && count->rank != 0)
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "count is %s, and must have rank 0",
                       XG_SHAPE_TEXT(count));
    xg_shape shape;
    return find_shape(request, &shape, error);
}

/* Returns the shape over which a checked request selects. */
static xg_shape domain_of(const xg_request *request)
{
    roles role = roles_of(request);
    xg_shape shape = xg_shape_of(request->tensors[role.mask]);
    xg_broadcast_with(&shape, request->tensors[role.expanded]);
    return shape;
}

static int64_t length_of(const xg_request *request)
{
    const xg_tensor *compressed = request->tensors[roles_of(request).compressed];
    return compressed ? xg_count(compressed) : 0;
}

static xg_status explain_length(const int64_t record[XG_RECORD_WORDS], xg_error *error)
{
    bool forward = record[0] == XG_OP_MASKED_SELECT;
    return xg_fail(error, XG_ERROR_INVALID_ARGUMENT,
                   "xg_masked_select%s: mask selects %" PRId64 " elements, but %s has %" PRId64,
                   forward ? "" : "_grad", record[1], forward ? "out" : "out_grad", record[2]);
}

/* The cpu's work is done by now, so it can report a wrong length at once, before any output is written. */
static void refuse_early(xg_frame *frame)
{
    if (!xg_failed(frame) && frame->context->device->host)
        frame->status = xg_deferred_collect(frame->context);
}

static void launch(xg_frame *frame, const xg_request *request, const xg_tensor *expanded,
                   const xg_tensor *compressed, int64_t packed_stride)
{
    if (xg_failed(frame))
        return;
    roles role = roles_of(request);
    xg_shape shape = domain_of(request);
    const xg_tensor *count = request->tensors[COUNT];
    xg_tensor record = count ? *count : xg_deferred_arm(frame->context, explain_length);
    xg_plan plan;
    xg_plan_start(&plan, frame, request->operation->signature->op, request->dtype, shape.rank,
                  shape.extents);
    plan.call.flags = count ? 0 : XG_CALL_CHECK_LENGTH;
    plan.call.length = length_of(request);
    xg_plan_bind(&plan, role.mask, request->tensors[role.mask]);
    xg_plan_bind(&plan, role.expanded, expanded);
    xg_plan_simplify_in_order(&plan);
    xg_plan_bind_flat(&plan, role.compressed, plan.call.length ? compressed : NULL, packed_stride);
    xg_plan_bind_flat(&plan, COUNT, &record, 0);
    xg_plan_launch(&plan);
    refuse_early(frame);
}

static bool is_empty(const xg_request *request)
{
    roles role = roles_of(request);
    return xg_count(request->tensors[role.mask]) == 0 || xg_count(request->tensors[role.expanded]) == 0;
}

static void fused(xg_frame *frame, xg_request *request)
{
    const xg_tensor *x = request->tensors[FORWARD.expanded], *out = request->tensors[FORWARD.compressed];
    if (is_empty(request)) {
        xg_run_rule(frame, request);
    } else if (!out || xg_is_row_major(out)) {
        launch(frame, request, x, out, 1);
    } else {
        xg_tensor compressed = xg_frame_temporary(frame, out->dtype, out->rank, out->shape);
        launch(frame, request, x, &compressed, 1);
        xg_frame_copy(frame, &compressed, out);
    }
}

static void fused_grad(xg_frame *frame, xg_request *request)
{
    const xg_tensor *g = request->tensors[BACKWARD.compressed],
                    *x_grad = request->tensors[BACKWARD.expanded];
    if (is_empty(request)) {
        xg_run_rule(frame, request);
        return;
    }
    int axes[XG_MAX_RANK];
    bool repeats_one = xg_count(g) > 1 && xg_axes_by_stride(g, axes) == 0;
    xg_tensor compressed = repeats_one ? *g : xg_frame_row_major(frame, g);
    xg_shape shape = domain_of(request);
    if (xg_count(x_grad) == xg_product(shape.rank, shape.extents)) {
        launch(frame, request, x_grad, &compressed, !repeats_one);
        return;
    }
    xg_scope s;
    xg_scope_begin(&s, frame);
    xg_value *expanded = xg_new(&s, request->dtype, shape.rank, shape.extents);
    launch(frame, request, &expanded->tensor, &compressed, !repeats_one);
    xg_store(&s, expanded, x_grad);
    xg_scope_end(&s);
}

/* `indices` has each element's index among those selected, or -1, and `count` is the number selected. */
typedef struct selection {
    xg_value *indices, *count;
} selection;

static selection number_selected(xg_scope *s, xg_value *mask, xg_shape shape)
{
    mask = xg_broadcast(s, mask, shape.rank, shape.extents);
    xg_value *flags = xg_flatten(s, xg_widen(s, mask));
    xg_value *indices = xg_subtract(s, xg_multiply(s, xg_cumsum(s, flags), flags), xg_integer(s, 1));
    return (selection){xg_reshape(s, indices, shape.rank, shape.extents),
                       xg_sum_to(s, flags, 0, shape.extents)};
}

/* Sets the deferred record, if it is blank and the length is wrong, without the host seeing the count. */
static void check_length(xg_scope *s, const xg_request *request, xg_value *count)
{
    xg_tensor record = xg_deferred_arm(s->frame->context, explain_length);
    xg_value *words[] = {xg_integer(s, request->operation->signature->op), count,
                         xg_integer(s, length_of(request))};
    xg_value *right = xg_equal(s, count, words[2]), *blank = NULL;
    for (int i = 0; i < XG_RECORD_WORDS; i++) {
        xg_tensor word = record;
        xg_narrow(&word, 0, i, 1, 1);
        xg_value *old = xg_borrow(s, &word);
        blank = blank ? blank : xg_is(s, old, 0);
        xg_store(s, xg_where(s, right, old, xg_where(s, blank, words[i], old)), &word);
    }
    refuse_early(s->frame);
}

static xg_value *select_and_report(xg_scope *s, const xg_request *request)
{
    xg_value *mask = xg_borrow(s, request->tensors[roles_of(request).mask]);
    selection selected = number_selected(s, mask, domain_of(request));
    if (request->tensors[COUNT])
        xg_store(s, selected.count, request->tensors[COUNT]);
    else
        check_length(s, request, selected.count);
    return selected.indices;
}

static void rule(xg_scope *s, const xg_request *request)
{
    const xg_tensor *out = request->tensors[FORWARD.compressed];
    xg_value *indices = select_and_report(s, request),
             *x = xg_borrow(s, request->tensors[FORWARD.expanded]);
    if (out)
        xg_store(s, xg_reshape_like(s, xg_scatter(s, x, indices, xg_count(out)), out), out);
}

static void grad_rule(xg_scope *s, const xg_request *request)
{
    xg_value *indices = select_and_report(s, request),
             *g = xg_borrow(s, request->tensors[BACKWARD.compressed]);
    xg_store(s, xg_gather(s, g, indices), request->tensors[BACKWARD.expanded]);
}

const xg_operation xg_masked_select_operation = {
    .signature = &xg_masked_select_signature,
    .check = check,
    .fused = fused,
    .rule = rule,
};

const xg_operation xg_masked_select_grad_operation = {
    .signature = &xg_masked_select_grad_signature,
    .check = check,
    .fused = fused_grad,
    .rule = grad_rule,
};

xg_status xg_masked_select(xg_context *context, const xg_tensor *x, const xg_tensor *mask,
                           const xg_tensor *out, const xg_tensor *count)
{
    return xg_dispatch(context,
                       &(xg_request){&xg_masked_select_operation, .tensors = {x, mask, out, count}});
}

xg_status xg_masked_select_grad(xg_context *context, const xg_tensor *mask, const xg_tensor *out_grad,
                                const xg_tensor *x_grad, const xg_tensor *count)
{
    /* Without x_grad there is no shape to count over. */
    return xg_dispatch(context, &(xg_request){&xg_masked_select_grad_operation,
                                              .tensors = {mask, out_grad, x_grad, x_grad ? count : NULL}});
}

static void derivative(xg_scope *s, const xg_node *node, xg_value *g)
{
    xg_value *x = node->inputs[0], *mask = node->saved[0];
    if (s->recording) {
        xg_shape shape = xg_shape_of(&x->tensor);
        xg_broadcast_with(&shape, &mask->tensor);
        xg_contribute(s, x, xg_gather(s, g, number_selected(s, mask, shape).indices));
        return;
    }
    xg_request request = {&xg_masked_select_grad_operation, .tensors = {&mask->tensor, &g->tensor}};
    xg_contribute(s, x, xg_call_into_new(s, request, x));
}

xg_value *xg_tape_masked_select(xg_tape *tape, xg_value *x, xg_value *mask)
{
    xg_scope *s = XG_STEP_BEGIN(tape, x, mask);
    if (!s)
        return NULL;
    int64_t length = 0;
    xg_tensor count = {.data = &length, .dtype = XG_INT64};
    xg_scope_call(
        s, (xg_request){&xg_masked_select_operation, .tensors = {&x->tensor, &mask->tensor, NULL, &count}});
    xg_value *out = xg_new(s, x->tensor.dtype, 1, &length);
    xg_scope_call(
        s, (xg_request){&xg_masked_select_operation, .tensors = {&x->tensor, &mask->tensor, &out->tensor}});
    return xg_step_end(tape, xg_record(s, out, (xg_node){derivative, .inputs = {x}, .saved = {mask}}));
}
