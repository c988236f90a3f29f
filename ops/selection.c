#include "ops/selection.h"

#include "runtime/dispatch/staging.h"

#include <inttypes.h>

xg_status xg_explain_length(const int64_t record[XG_RECORD_WORDS], xg_error *error)
{
    static const char *const compressed[XG_OP_END] = {[XG_OP_MASKED_SELECT] = "out",
                                                      [XG_OP_MASKED_SELECT_GRAD] = "out_grad",
                                                      [XG_OP_MASKED_SCATTER] = "source",
                                                      [XG_OP_MASKED_SCATTER_GRAD] = "source_grad"};
    return xg_fail(error, XG_ERROR_INVALID_ARGUMENT,
                   "xg_%s: mask selects %" PRId64 " elements, but %s has %" PRId64,
                   xg_op_name((xg_op)record[0]), record[1], compressed[record[0]], record[2]);
}

xg_shape xg_selection_domain(const xg_request *request, xg_selection_roles role)
{
    xg_shape shape = xg_shape_of(request->tensors[role.mask]);
    xg_broadcast_with(&shape, request->tensors[role.expanded]);
    return shape;
}

bool xg_selects_from_nothing(const xg_request *request, xg_selection_roles role)
{
    return xg_count(request->tensors[role.mask]) == 0 || xg_count(request->tensors[role.expanded]) == 0;
}

static int64_t length_of(const xg_tensor *compressed)
{
    return compressed ? xg_count(compressed) : 0;
}

/* Launches the kernel with `compressed`, whose elements are `stride` apart, in place of the request's. */
static void launch(xg_frame *frame, const xg_request *request, xg_selection_roles role,
                   const xg_tensor *compressed, int64_t stride)
{
    if (xg_failed(frame))
        return;
    xg_shape shape = xg_selection_domain(request, role);
    const xg_tensor *count = request->tensors[role.count];
    xg_tensor record = count ? *count : xg_arm_record(frame, request->operation);
    xg_plan plan;
    xg_plan_start(&plan, frame, request->operation->signature->op, request->dtype, shape.rank,
                  shape.extents);
    plan.call.flags = count ? 0 : XG_CALL_CHECK_LENGTH;
    plan.call.length = length_of(compressed);
    for (int i = 0; i < role.count; i++)
        if (i != role.compressed)
            xg_plan_bind(&plan, i, request->tensors[i]);
    xg_plan_simplify_in_order(&plan);
    xg_plan_bind_flat(&plan, role.compressed, plan.call.length ? compressed : NULL, stride);
    xg_plan_bind_flat(&plan, role.count, &record, 0);
    xg_plan_launch(&plan);
    xg_collect_on_host(frame);
}

void xg_launch_compress(xg_frame *frame, const xg_request *request)
{
    const xg_tensor *target = request->tensors[XG_COMPRESSING.compressed];
    if (!target || (xg_is_row_major(target) && !(target->flags & XG_TENSOR_ACCUMULATE))) {
        launch(frame, request, XG_COMPRESSING, target, 1);
        return;
    }
    xg_scope s;
    xg_scope_begin(&s, frame);
    xg_value *compressed = xg_new(&s, target->dtype, target->rank, target->shape);
    launch(frame, request, XG_COMPRESSING, &compressed->tensor, 1);
    xg_store(&s, compressed, target);
    xg_scope_end(&s);
}

void xg_launch_expand(xg_frame *frame, const xg_request *request, xg_selection_roles role)
{
    const xg_tensor *source = request->tensors[role.compressed];
    int axes[XG_MAX_RANK];
    bool repeats_one = xg_count(source) > 1 && xg_axes_by_stride(source, axes) == 0;
    xg_tensor compressed = repeats_one ? *source : xg_frame_row_major(frame, source);
    launch(frame, request, role, &compressed, !repeats_one);
}

/* Returns the mask, broadcast to `domain`, as int64 ones and zeros of rank 1. */
static xg_value *flat_flags(xg_scope *s, xg_value *mask, xg_shape domain)
{
    return xg_flatten(s, xg_widen(s, xg_broadcast(s, mask, domain.rank, domain.extents)));
}

static xg_value *indices_of(xg_scope *s, xg_value *flags, xg_shape domain)
{
    xg_value *indices = xg_subtract(s, xg_multiply(s, xg_cumsum(s, flags), flags), xg_integer(s, 1));
    return xg_reshape(s, indices, domain.rank, domain.extents);
}

xg_value *xg_selected_indices(xg_scope *s, xg_value *mask, xg_shape domain)
{
    return indices_of(s, flat_flags(s, mask, domain), domain);
}

void xg_report_count(xg_scope *s, const xg_request *request, xg_selection_roles role, xg_value *count)
{
    if (request->tensors[role.count]) {
        xg_store(s, count, request->tensors[role.count]);
    } else {
        xg_value *length = xg_integer(s, length_of(request->tensors[role.compressed]));
        xg_require(s, request->operation, xg_equal(s, count, length), count, length);
    }
}

/* Returns the selected indices, after reporting their count. */
static xg_value *select_and_report(xg_scope *s, const xg_request *request, xg_selection_roles role)
{
    xg_shape domain = xg_selection_domain(request, role);
    xg_value *flags = flat_flags(s, xg_borrow(s, request->tensors[role.mask]), domain);
    xg_report_count(s, request, role, xg_sum_to(s, flags, 0, domain.extents));
    return indices_of(s, flags, domain);
}

void xg_compress(xg_scope *s, const xg_request *request)
{
    const xg_tensor *target = request->tensors[XG_COMPRESSING.compressed];
    xg_value *indices = select_and_report(s, request, XG_COMPRESSING),
             *x = xg_borrow(s, request->tensors[XG_COMPRESSING.expanded]);
    if (target)
        xg_store(s, xg_reshape_like(s, xg_scatter(s, x, indices, xg_count(target)), target), target);
}

xg_value *xg_expand_selected(xg_scope *s, const xg_request *request, xg_selection_roles role)
{
    xg_value *indices = select_and_report(s, request, role);
    return xg_gather(s, xg_borrow(s, request->tensors[role.compressed]), indices);
}
