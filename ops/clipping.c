/* total_norm and clip_by_norm, which together clip a list of gradients to a norm. A kernel takes all the
 * tensors of one dtype in one call, as flat arrays. */
#include "ops/norm_stages.h"
#include "runtime/core/error.h"
#include "runtime/dispatch/staging.h"

#include <math.h>
#include <stdlib.h>

enum { X, TOTAL };
enum { NORM = 1, OUT };

/* Returns the set of dtypes among the tensors of the list that have elements. */
static uint64_t dtypes_in(const xg_request *request)
{
    uint64_t dtypes = 0;
    for (size_t i = 0; i < request->attributes.count; i++)
        if (xg_count(&request->tensors[X][i]) > 0)
            dtypes |= XG_DTYPE_BIT(request->tensors[X][i].dtype);
    return dtypes;
}

static bool belongs(const xg_tensor *tensor, xg_dtype dtype)
{
    return tensor->dtype == dtype && xg_count(tensor) > 0;
}

/* Returns whether a kernel can take the view as a flat array: it reaches every element between the lowest
 * and the highest exactly once. */
static bool is_flat(const xg_frame *frame, const xg_tensor *view)
{
    int axes[XG_MAX_RANK], count = xg_axes_by_stride(view, axes);
    int64_t covered = 1;
    for (int i = 0; i < count && xg_magnitude(view->strides[axes[i]]) == (uint64_t)covered; i++)
        covered *= view->shape[axes[i]];
    return covered == xg_count(view) && !xg_needs_staging(frame, view);
}

static uint64_t lowest_offset(const xg_tensor *view)
{
    int64_t lowest = 0;
    for (int axis = 0; axis < view->rank; axis++)
        if (view->strides[axis] < 0)
            lowest += view->strides[axis] * (view->shape[axis] - 1);
    return view->offset + (uint64_t)(lowest * xg_dtypes[view->dtype].width);
}

/* Both views must be flat, with the same strides. */
static xg_list_entry entry_of(const xg_tensor *x, const xg_tensor *out)
{
    return (xg_list_entry){x->data, lowest_offset(x), xg_count(x), out->data, lowest_offset(out)};
}

/* Returns the entry for a row-major temporary that holds a copy of `x`, and is its own output. */
static xg_list_entry entry_of_copy(xg_frame *frame, const xg_tensor *x)
{
    xg_tensor copy = xg_frame_temporary(frame, x->dtype, x->rank, x->shape);
    xg_frame_copy(frame, x, &copy);
    return entry_of(&copy, &copy);
}

/* Returns room for `count` entries, which the caller frees, or NULL once the frame has failed. */
static xg_list_entry *new_entries(xg_frame *frame, size_t count)
{
    xg_list_entry *entries = calloc(count, sizeof *entries);
    if (!entries && !xg_failed(frame))
        frame->status = xg_no_host_memory(xg_frame_error(frame));
    return entries;
}

/* `norm` is the kernel's one operand. */
static void launch(xg_frame *frame, const xg_request *request, xg_dtype dtype, const xg_list_entry *entries,
                   int64_t length, const xg_tensor *norm)
{
    xg_plan plan;
    xg_plan_start(&plan, frame, request->operation->signature->op, dtype, 1, (int64_t[]){1});
    plan.call.list = entries;
    plan.call.length = length;
    plan.call.p = request->attributes.p;
    plan.call.limit = request->attributes.limit;
    xg_plan_bind_flat(&plan, 0, norm, 0);
    xg_plan_launch(&plan);
}

/* The dispatcher calls this and check_clip for each entry of the list. */
static xg_status check_total(xg_request *request, xg_error *error)
{
    return isnan(request->attributes.p) ? xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "p is NaN")
                                        : xg_check_scalar(request, TOTAL, error);
}

/* Returns whether p_norm's kernels take this tensor of the list, which would otherwise need a copy. */
static bool is_taken_apart(const xg_frame *frame, const xg_tensor *x)
{
    return xg_count(x) > 0 && !is_flat(frame, x) && !xg_needs_staging(frame, x) &&
           xg_has_norm_stages(frame, x->dtype);
}

static void launch_apart(xg_frame *frame, const xg_tensor *x, double p, xg_tensor norm)
{
    for (; norm.rank < x->rank; norm.rank++)
        norm.shape[norm.rank] = 1;
    xg_launch_norm(frame, (const xg_tensor *[XG_NORM_OPERANDS]){x, &norm}, p, UINT32_MAX);
}

static void launch_total(xg_frame *frame, const xg_request *request, xg_dtype dtype, const xg_tensor *total)
{
    xg_list_entry *entries = new_entries(frame, request->attributes.count);
    int64_t length = 0;
    for (size_t i = 0; entries && i < request->attributes.count; i++) {
        const xg_tensor *x = &request->tensors[X][i];
        if (belongs(x, dtype) && !is_taken_apart(frame, x))
            entries[length++] = is_flat(frame, x) ? entry_of(x, x) : entry_of_copy(frame, x);
    }
    launch(frame, request, dtype, entries, length, total);
    free(entries);
}

static void fused_total(xg_frame *frame, xg_request *request)
{
    const xg_tensor *x = request->tensors[X];
    uint64_t dtypes = 0;
    int64_t apart = 0;
    for (size_t i = 0; i < request->attributes.count; i++) {
        if (is_taken_apart(frame, &x[i]))
            apart++;
        else if (xg_count(&x[i]) > 0)
            dtypes |= XG_DTYPE_BIT(x[i].dtype);
    }
    int64_t parts = apart + __builtin_popcountll(dtypes);
    if (!apart && !dtypes) {
        xg_run_rule(frame, request);
        return;
    }
    const xg_tensor *out = request->tensors[TOTAL];
    xg_dtype compute = xg_dtypes[out->dtype].compute;
    bool direct = out->dtype == compute && !xg_needs_staging(frame, out);
    xg_tensor total = direct ? *out : xg_frame_temporary(frame, compute, 0, NULL);
    if (parts == 1 && !apart) {
        launch_total(frame, request, __builtin_ctzll(dtypes), &total);
    } else {
        xg_tensor norms = xg_frame_temporary(frame, compute, 1, &parts);
        int64_t part = 0;
        for (size_t i = 0; part < apart; i++)
            if (is_taken_apart(frame, &x[i]))
                launch_apart(frame, &x[i], request->attributes.p, xg_element_of(&norms, part++));
        for (; dtypes; dtypes &= dtypes - 1) {
            xg_tensor norm = xg_element_of(&norms, part++);
            launch_total(frame, request, __builtin_ctzll(dtypes), &norm);
        }
        xg_request of_parts = {request->operation, .tensors = {&norms},
                               .attributes = {.p = xg_order_of_parts(request->attributes.p), .count = 1}};
        launch_total(frame, &of_parts, compute, &total);
    }
    if (!direct)
        xg_frame_copy(frame, &total, out);
}

static void store_norm(xg_scope *s, const xg_tensor *x, double p, const xg_tensor *out)
{
    xg_run_rule(s->frame, &(xg_request){&xg_p_norm_operation, .tensors = {x, out},
                                        .attributes = {.axis = XG_ALL_AXES, .p = p}});
}

static void total_rule(xg_scope *s, const xg_request *request)
{
    const xg_tensor *out = request->tensors[TOTAL];
    int64_t count = (int64_t)request->attributes.count;
    xg_value *norms = xg_new(s, xg_dtypes[out->dtype].compute, 1, &count);
    for (int64_t i = 0; i < count; i++) {
        xg_tensor norm = xg_element_of(&norms->tensor, i);
        store_norm(s, &request->tensors[X][i], request->attributes.p, &norm);
    }
    store_norm(s, &norms->tensor, xg_order_of_parts(request->attributes.p), out);
}

const xg_operation xg_total_norm_operation = {
    .signature = &xg_total_norm_signature,
    .check = check_total,
    .fused = fused_total,
    .rule = total_rule,
    .stages_operands = true,
};

xg_status xg_total_norm(xg_context *context, size_t count, const xg_tensor x[], double p,
                        const xg_tensor *out)
{
    return xg_dispatch(context, &(xg_request){&xg_total_norm_operation, .tensors = {count ? x : NULL, out},
                                              .attributes = {.p = p, .count = count}});
}

static xg_status check_clip(xg_request *request, xg_error *error)
{
    double limit = request->attributes.limit;
    if (!(limit > 0))
        return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "limit is %g, and must be positive", limit);
    if (isfinite(limit))
        request->attributes.limit = xg_clamp_to_normal(limit, request->dtype);
    xg_status status = xg_check_scalar(request, NORM, error);
    return status == XG_OK ? xg_check_same_shape(request, OUT, X, error) : status;
}

static bool clips_directly(const xg_frame *frame, const xg_tensor *x, const xg_tensor *out)
{
    return is_flat(frame, x) && is_flat(frame, out) && xg_same_strides(x, out);
}

/* On the host, a tensor with gaps goes into the list row by row if its rows are long, so that all workers
 * share the whole list at once. Returns the axis of those rows, or -1. */
static int row_axis(const xg_frame *frame, const xg_tensor *x, const xg_tensor *out)
{
    /* A shorter row would need more than a sixteenth of its size to describe it. */
    enum { MIN_ROW_BYTES = 1280 };
    if (!frame->context->device->host || clips_directly(frame, x, out))
        return -1;
    for (int axis = 0; axis < x->rank; axis++)
        if (x->strides[axis] == 1 && out->strides[axis] == 1 &&
            x->shape[axis] >= MIN_ROW_BYTES / xg_dtypes[x->dtype].width)
            return axis;
    return -1;
}

/* Writes an entry for each row along `axis`, and returns their number. */
static int64_t list_rows(const xg_tensor *x, const xg_tensor *out, int axis, xg_list_entry *entries)
{
    int64_t rows = xg_count(x) / x->shape[axis], width = xg_dtypes[x->dtype].width;
    for (int64_t row = 0; row < rows; row++) {
        entries[row] = (xg_list_entry){x->data, x->offset, x->shape[axis], out->data, out->offset};
        int64_t rest = row;
        for (int other = x->rank - 1; other >= 0; other--) {
            int64_t extent = other == axis ? 1 : x->shape[other], index = rest % extent;
            entries[row].offset += (uint64_t)(index * x->strides[other] * width);
            entries[row].out_offset += (uint64_t)(index * out->strides[other] * width);
            rest /= extent;
        }
    }
    return rows;
}

static double number_in(xg_scope *s, const xg_value *scalar)
{
    double number = 0;
    xg_frame_copy(s->frame, &scalar->tensor, &(xg_tensor){.data = &number, .dtype = XG_FLOAT64});
    return number;
}

/* The host can read the norm, and so leaves the tensors that it can't clip directly to scale_add, which
 * takes any strides. Adding -0 changes no product. */
static void scale_on_host(xg_scope *s, const xg_request *request, xg_dtype dtype, xg_value *norm)
{
    const xg_tensor *x = request->tensors[X], *out = request->tensors[OUT];
    xg_value *limit = xg_like(s, norm, request->attributes.limit), *nothing = xg_constant(s, dtype, -0.0);
    bool within = islessequal(number_in(s, norm), number_in(s, limit));
    xg_attributes factors = {.a = number_in(s, xg_divide(s, limit, norm)), .b = 1};
    for (size_t i = 0; i < request->attributes.count && !xg_scope_failed(s); i++) {
        if (!belongs(&x[i], dtype) || clips_directly(s->frame, &x[i], &out[i]) ||
            row_axis(s->frame, &x[i], &out[i]) >= 0)
            continue;
        xg_request scaling = {&xg_scale_add_operation, .tensors = {&x[i], &nothing->tensor, &out[i]},
                              .attributes = factors, .dtype = dtype};
        if (within)
            xg_frame_copy(s->frame, &x[i], &out[i]);
        else
            scaling.operation->fused(s->frame, &scaling);
    }
}

/* Copies the entries that were clipped in a temporary to their outputs. */
static void deliver_copies(xg_frame *frame, const xg_request *request, xg_dtype dtype,
                           const xg_list_entry *entry)
{
    const xg_tensor *x = request->tensors[X], *out = request->tensors[OUT];
    for (size_t i = 0; i < request->attributes.count; i++) {
        if (!belongs(&x[i], dtype))
            continue;
        if (!clips_directly(frame, &x[i], &out[i])) {
            xg_tensor copy =
                xg_device_tensor(frame->context->device, entry->data, dtype, x[i].rank, x[i].shape);
            xg_frame_copy(frame, &copy, &out[i]);
        }
        entry++;
    }
}

static void launch_clip(xg_scope *s, const xg_request *request, xg_dtype dtype, xg_value *norm)
{
    xg_frame *frame = s->frame;
    const xg_tensor *x = request->tensors[X], *out = request->tensors[OUT];
    size_t room = request->attributes.count;
    for (size_t i = 0; i < request->attributes.count; i++) {
        int axis = belongs(&x[i], dtype) ? row_axis(frame, &x[i], &out[i]) : -1;
        room += axis < 0 ? 0 : (size_t)(xg_count(&x[i]) / x[i].shape[axis]);
    }
    xg_list_entry *entries = new_entries(frame, room);
    if (!entries)
        return;
    bool on_host = frame->context->device->host, all_direct = true;
    int64_t length = 0;
    for (size_t i = 0; i < request->attributes.count; i++) {
        if (!belongs(&x[i], dtype))
            continue;
        int axis = row_axis(frame, &x[i], &out[i]);
        if (axis >= 0) {
            length += list_rows(&x[i], &out[i], axis, entries + length);
            continue;
        }
        bool direct = clips_directly(frame, &x[i], &out[i]);
        if (direct || !on_host)
            entries[length++] = direct ? entry_of(&x[i], &out[i]) : entry_of_copy(frame, &x[i]);
        all_direct &= direct;
    }
    if (length)
        launch(frame, request, dtype, entries, length, &norm->tensor);
    if (!all_direct && on_host)
        scale_on_host(s, request, dtype, norm);
    else if (!all_direct)
        deliver_copies(frame, request, dtype, entries);
    free(entries);
}

static void fused_clip(xg_frame *frame, xg_request *request)
{
    xg_scope s;
    xg_scope_begin(&s, frame);
    xg_value *norm = xg_widen(&s, xg_borrow(&s, request->tensors[NORM]));
    for (uint64_t rest = dtypes_in(request); rest; rest &= rest - 1) {
        launch_clip(&s, request, __builtin_ctzll(rest), norm);
        if (!xg_failed(frame))
            request->finished_dtypes |= XG_DTYPE_BIT(__builtin_ctzll(rest));
    }
    xg_scope_end(&s);
}

static void clip_rule(xg_scope *s, const xg_request *request)
{
    xg_value *norm = xg_widen(s, xg_borrow(s, request->tensors[NORM]));
    xg_value *limit = xg_like(s, norm, request->attributes.limit), *factor = xg_divide(s, limit, norm);
    xg_value *within = xg_or(s, xg_less(s, norm, limit), xg_equal(s, norm, limit));
    for (size_t i = 0; i < request->attributes.count; i++) {
        const xg_tensor *out = &request->tensors[OUT][i];
        if (xg_dtype_in(out->dtype, request->finished_dtypes))
            continue;
        xg_value *mark = s->last, *x = xg_borrow(s, &request->tensors[X][i]);
        xg_store(s, xg_where(s, within, x, xg_cast(s, xg_multiply(s, x, factor), out->dtype)), out);
        xg_release_handles_after(mark, NULL);
    }
}

const xg_operation xg_clip_by_norm_operation = {
    .signature = &xg_clip_by_norm_signature,
    .check = check_clip,
    .fused = fused_clip,
    .rule = clip_rule,
    .stages_operands = true,
};

xg_status xg_clip_by_norm(xg_context *context, size_t count, const xg_tensor x[], const xg_tensor *norm,
                          double limit, const xg_tensor out[])
{
    return xg_dispatch(context, &(xg_request){&xg_clip_by_norm_operation,
                                              .tensors = {count ? x : NULL, norm, count ? out : NULL},
                                              .attributes = {.limit = limit, .count = count}});
}
