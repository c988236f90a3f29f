/* The primitives that move or convert elements. */
#include "runtime/autodiff/primitives.h"
#include "runtime/dispatch/staging.h"
#include "runtime/tensor/view.h"

static xg_value *scalar(xg_scope *s, xg_dtype dtype, const void *number, xg_dtype number_dtype)
{
    xg_value *result = xg_new(s, dtype, 0, NULL);
    xg_frame_copy(s->frame, &(xg_tensor){.data = (void *)number, .dtype = number_dtype}, &result->tensor);
    return result;
}

xg_value *xg_constant(xg_scope *s, xg_dtype dtype, double number)
{
    return scalar(s, dtype, &number, XG_FLOAT64);
}

xg_value *xg_integer(xg_scope *s, int64_t number)
{
    return scalar(s, XG_INT64, &number, XG_INT64);
}

/* This derivative serves copies, casts and broadcasts alike, since xg_contribute sums and casts. */
static void pass_through(xg_scope *s, const xg_node *node, xg_value *g)
{
    xg_contribute(s, node->inputs[0], g);
}

static xg_value *copy_as(xg_scope *s, xg_value *x, xg_dtype dtype)
{
    xg_value *result = xg_new(s, dtype, x->tensor.rank, x->tensor.shape);
    xg_frame_copy(s->frame, &x->tensor, &result->tensor);
    return xg_record(s, result, (xg_node){pass_through, .inputs = {x}});
}

xg_value *xg_cast(xg_scope *s, xg_value *x, xg_dtype dtype)
{
    return x->tensor.dtype == dtype ? x : copy_as(s, x, dtype);
}

xg_value *xg_widen(xg_scope *s, xg_value *x)
{
    return xg_cast(s, x, xg_dtypes[x->tensor.dtype].compute);
}

xg_value *xg_contiguous(xg_scope *s, xg_value *x)
{
    return xg_is_row_major(&x->tensor) ? x : copy_as(s, x, x->tensor.dtype);
}

static void reshape_derivative(xg_scope *s, const xg_node *node, xg_value *g)
{
    xg_contribute(s, node->inputs[0], xg_reshape_like(s, g, &node->inputs[0]->tensor));
}

xg_value *xg_reshape(xg_scope *s, xg_value *x, int rank, const int64_t *shape)
{
    if (xg_scope_failed(s) || xg_has_shape(&x->tensor, rank, shape))
        return x;
    xg_tensor view = x->tensor;
    if (!xg_restride(&view, rank, shape)) {
        x = xg_contiguous(s, x);
        view = x->tensor;
        if (!xg_scope_failed(s))
            xg_restride(&view, rank, shape);
    }
    return xg_record(s, xg_view(s, x, &view), (xg_node){reshape_derivative, .inputs = {x}});
}

xg_value *xg_broadcast(xg_scope *s, xg_value *x, int rank, const int64_t *shape)
{
    xg_tensor view = x->tensor;
    xg_expand(&view, rank, shape);
    return xg_record(s, xg_view(s, x, &view), (xg_node){pass_through, .inputs = {x}});
}

static void permute_derivative(xg_scope *s, const xg_node *node, xg_value *g)
{
    xg_contribute(s, node->inputs[0], xg_permute(s, g, node->inverse_axes));
}

xg_value *xg_permute(xg_scope *s, xg_value *x, const int *axes)
{
    xg_tensor view = x->tensor;
    if (xg_scope_failed(s) ||
        !xg_succeeds(s->frame, xg_permute_view(&x->tensor, axes, &view, xg_frame_error(s->frame))))
        return x;
    xg_node node = {permute_derivative, .inputs = {x}};
    for (int i = 0; i < view.rank; i++)
        node.inverse_axes[(axes[i] + view.rank) % view.rank] = i;
    return xg_record(s, xg_view(s, x, &view), node);
}

static void shift_derivative(xg_scope *s, const xg_node *node, xg_value *g)
{
    xg_contribute(s, node->inputs[0], xg_shift(s, g, xg_reversed(node->direction), 0));
}

xg_value *xg_shift(xg_scope *s, xg_value *x, xg_direction direction, double first)
{
    xg_value *result = xg_new(s, x->tensor.dtype, x->tensor.rank, x->tensor.shape);
    if (!xg_scope_failed(s) && xg_count(&x->tensor)) {
        int64_t kept = x->tensor.shape[direction.axis] - 1;
        xg_tensor from = x->tensor, to = result->tensor, vacated = result->tensor;
        xg_narrow(&from, direction.axis, direction.reverse, kept, 1);
        xg_narrow(&to, direction.axis, !direction.reverse, kept, 1);
        xg_narrow(&vacated, direction.axis, direction.reverse ? kept : 0, 1, 1);
        xg_frame_copy(s->frame, &from, &to);
        xg_frame_copy(s->frame, &(xg_tensor){.data = &first, .dtype = XG_FLOAT64}, &vacated);
    }
    return xg_record(s, result, (xg_node){shift_derivative, .inputs = {x}, .direction = direction});
}

/* Launches a gather, whose first operand is the table, or a scatter, whose last operand is. */
static void launch_indexed(xg_scope *s, xg_op op, const xg_tensor *table, const xg_tensor *index,
                           const xg_tensor *elements)
{
    if (xg_scope_failed(s))
        return;
    int table_index = op == XG_OP_GATHER ? 0 : 2;
    xg_plan plan;
    xg_plan_start(&plan, s->frame, op, table->dtype, index->rank, index->shape);
    xg_plan_bind(&plan, 1, index);
    xg_plan_bind(&plan, 2 - table_index, elements);
    xg_plan_simplify(&plan, 1);
    xg_plan_bind_flat(&plan, table_index, table, 0);
    plan.call.length = xg_count(table);
    xg_plan_launch(&plan);
}

static xg_value *zeros(xg_scope *s, xg_dtype dtype, int rank, const int64_t *shape)
{
    xg_value *result = xg_new(s, dtype, rank, shape);
    xg_frame_copy(s->frame, &(xg_tensor){.data = &(bool){false}, .dtype = XG_BOOL}, &result->tensor);
    return result;
}

static void gather_derivative(xg_scope *s, const xg_node *node, xg_value *g)
{
    const xg_tensor *table = &node->inputs[0]->tensor;
    xg_contribute(s, node->inputs[0],
                  xg_reshape_like(s, xg_scatter(s, g, node->saved[0], xg_count(table)), table));
}

xg_value *xg_gather(xg_scope *s, xg_value *table, xg_value *index)
{
    const xg_tensor *indices = &index->tensor;
    bool empty = xg_count(&table->tensor) == 0;
    xg_value *result = (empty ? zeros : xg_new)(s, table->tensor.dtype, indices->rank, indices->shape);
    if (!empty)
        launch_indexed(s, XG_OP_GATHER, &xg_contiguous(s, table)->tensor, indices, &result->tensor);
    return xg_record(s, result, (xg_node){gather_derivative, .inputs = {table}, .saved = {index}});
}

static void scatter_derivative(xg_scope *s, const xg_node *node, xg_value *g)
{
    xg_contribute(s, node->inputs[0], xg_gather(s, g, node->saved[0]));
}

xg_value *xg_scatter(xg_scope *s, xg_value *source, xg_value *index, int64_t length)
{
    xg_value *result = zeros(s, source->tensor.dtype, 1, &length);
    if (length)
        launch_indexed(s, XG_OP_SCATTER, &result->tensor, &index->tensor, &source->tensor);
    return xg_record(s, result, (xg_node){scatter_derivative, .inputs = {source}, .saved = {index}});
}

/* Returns a view of a complex view's real parts if `part` is 0, or of its imaginary parts if it is 1. */
static xg_tensor complex_part(const xg_tensor *view, int part)
{
    xg_tensor parts = *view;
    parts.dtype = xg_real_dtype(view->dtype);
    parts.offset += (uint64_t)part * (uint64_t)xg_dtypes[parts.dtype].width;
    for (int axis = 0; axis < view->rank; axis++)
        parts.strides[axis] = (int64_t)(2 * (uint64_t)view->strides[axis]);
    return parts;
}

static void store_real(xg_scope *s, xg_value *x, const xg_tensor *target)
{
    x = xg_sum_to(s, x, target->rank, target->shape);
    if (target->flags & XG_TENSOR_ACCUMULATE)
        x = xg_add(s, x, xg_borrow(s, target));
    xg_frame_copy(s->frame, &x->tensor, target);
}

void xg_store(xg_scope *s, xg_value *x, const xg_tensor *target)
{
    bool adds = target->flags & XG_TENSOR_ACCUMULATE || xg_count(&x->tensor) != xg_count(target);
    if (!adds || !xg_is_complex(target->dtype)) {
        store_real(s, x, target);
        return;
    }
    for (int part = 0; part < 2; part++) {
        xg_tensor from = complex_part(&x->tensor, part), to = complex_part(target, part);
        store_real(s, xg_view(s, x, &from), &to);
    }
}

void xg_require(xg_scope *s, const xg_operation *operation, xg_value *condition, xg_value *first,
                xg_value *second)
{
    xg_tensor record = xg_arm_record(s->frame, operation);
    xg_value *words[] = {xg_integer(s, operation->signature->op), first, second}, *blank = NULL;
    for (int i = 0; i < XG_RECORD_WORDS; i++) {
        xg_tensor word = record;
        xg_narrow(&word, 0, i, 1, 1);
        xg_value *old = xg_borrow(s, &word);
        blank = blank ? blank : xg_is(s, old, 0);
        xg_store(s, xg_where(s, condition, old, xg_where(s, blank, words[i], old)), &word);
    }
    xg_collect_on_host(s->frame);
}
