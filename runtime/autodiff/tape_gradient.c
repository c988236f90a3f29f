/* The backward pass. */
#include "runtime/autodiff/tape.h"

#include <inttypes.h>

static bool is_differentiable(const xg_value *value)
{
    return xg_dtype_in(value->tensor.dtype, XG_FLOAT_DTYPES);
}

static void set_gradient(xg_value *value, xg_value *gradient)
{
    if (gradient)
        xg_retain(gradient);
    xg_release(value->gradient);
    value->gradient = gradient;
}

void xg_contribute(xg_scope *s, xg_value *input, xg_value *gradient)
{
    gradient = xg_sum_to(s, gradient, input->tensor.rank, input->tensor.shape);
    if (input->gradient)
        gradient = xg_add(s, input->gradient, gradient);
    gradient = xg_cast(s, gradient, input->tensor.dtype);
    if (!xg_scope_failed(s))
        set_gradient(input, gradient);
}

static bool has_wanted_input(const xg_value *value)
{
    for (int i = 0; i < XG_MAX_INPUTS; i++)
        if (xg_wanted(value->node.inputs[i]))
            return true;
    return false;
}

/* Returns the earliest value that the backward pass must visit. It goes back from `result` until it has
 * passed all the `requested` values, or all the computed ones that the result depends on. A loop that takes
 * a gradient at each step thus pays only for that step. Meanwhile `wanted` marks the values still ahead. */
static xg_value *earliest_needed(xg_value *result, size_t requested)
{
    xg_value *earliest = result;
    result->wanted = true;
    for (size_t ahead = 1;; earliest = earliest->previous) {
        for (int i = 0; i < XG_MAX_INPUTS && earliest->wanted; i++) {
            xg_value *input = earliest->node.inputs[i];
            if (input && input->node.derivative && !input->wanted) {
                input->wanted = true;
                ahead++;
            }
        }
        ahead -= earliest->wanted;
        requested -= earliest->requested;
        if (ahead == 0 || requested == 0)
            return earliest;
    }
}

/* Marks the values from `first` to `last` that depend on a requested one, and of their earlier inputs those
 * that are requested. */
static void mark_wanted(xg_value *first, xg_value *last)
{
    for (xg_value *value = first; value != last->next; value = value->next)
        for (int i = 0; i < XG_MAX_INPUTS; i++)
            if (value->node.inputs[i])
                value->node.inputs[i]->wanted = value->node.inputs[i]->requested;
    for (xg_value *value = first; value != last->next; value = value->next)
        value->wanted = value->requested || (is_differentiable(value) && has_wanted_input(value));
}

static void forget(xg_value *value)
{
    set_gradient(value, NULL);
    value->wanted = value->requested = false;
}

/* Runs the derivatives from `last` back to `first`. A node's temporaries and its gradient are released as
 * soon as its derivative has run. */
static void propagate(xg_scope *s, const xg_value *first, xg_value *last)
{
    for (xg_value *value = last; value != first->previous; value = value->previous) {
        xg_value *mark = s->last;
        if (value->gradient && has_wanted_input(value) && !xg_scope_failed(s))
            value->node.derivative(s, &value->node, value->gradient);
        xg_release_handles_after(mark, NULL);
        if (!value->requested)
            forget(value);
    }
}

static void refuse_derivative(xg_scope *s, const xg_node *node, xg_value *g)
{
    (void)node;
    xg_scope_fail(
        s, XG_ERROR_INVALID_ARGUMENT,
        "the result depends on a gradient %s that was taken without XG_GRADIENT_RECORD; record it, or "
        "detach it",
        XG_SHAPE_TEXT(&g->tensor));
}

/* Returns the input's gradient as a new row-major value, for the app. */
static xg_value *export_gradient(xg_scope *s, xg_value *input, xg_value *result, xg_value *seed)
{
    const xg_tensor *shape = &input->tensor;
    xg_value *gradient = input->gradient ? input->gradient : xg_like(s, input, 0);
    gradient = xg_contiguous(s, xg_broadcast(s, gradient, shape->rank, shape->shape));
    if (!s->recording && !xg_scope_failed(s))
        gradient->node = (xg_node){refuse_derivative, .inputs = {result, seed}};
    return gradient;
}

static bool check_arguments(xg_scope *s, xg_value *result, xg_value *seed, size_t count,
                            xg_value *const *inputs, uint32_t flags, xg_value **gradients)
{
    if (flags & ~(uint32_t)XG_GRADIENT_RECORD)
        xg_scope_fail(s, XG_ERROR_INVALID_ARGUMENT,
                      "flags is 0x%" PRIx32 ", and may hold only XG_GRADIENT_RECORD", flags);
    if (count && (!inputs || !gradients)) {
        xg_scope_fail(s, XG_ERROR_INVALID_ARGUMENT, "%s is NULL", inputs ? "gradients" : "inputs");
        return false;
    }
    if (!is_differentiable(result))
        xg_scope_fail(s, XG_ERROR_UNSUPPORTED, "result is %s, not a real float",
                      xg_dtype_name(result->tensor.dtype));
    const xg_tensor *model = &result->tensor;
    if (seed && xg_check_value(s, seed, true) &&
        (seed->tensor.dtype != model->dtype || !xg_has_shape(&seed->tensor, model->rank, model->shape)))
        xg_scope_fail(s, XG_ERROR_INVALID_ARGUMENT, "seed is %s %s, but result is %s %s",
                      xg_dtype_name(seed->tensor.dtype), XG_SHAPE_TEXT(&seed->tensor),
                      xg_dtype_name(model->dtype), XG_SHAPE_TEXT(model));
    for (size_t i = 0; i < count && !xg_scope_failed(s); i++)
        if (xg_check_value(s, inputs[i], false) && !is_differentiable(inputs[i]))
            xg_scope_fail(s, XG_ERROR_UNSUPPORTED, "input %zu is %s, not a real float", i,
                          xg_dtype_name(inputs[i]->tensor.dtype));
    return !xg_scope_failed(s);
}

static void differentiate(xg_tape *tape, xg_value *result, xg_value *seed, size_t count,
                          xg_value *const *inputs, xg_value **gradients)
{
    xg_scope *s = &tape->scope;
    xg_value *before = s->last;
    size_t requested = 0;
    for (size_t i = 0; i < count; i++) {
        requested += !inputs[i]->requested;
        inputs[i]->requested = true;
    }
    xg_value *earliest = earliest_needed(result, requested);
    mark_wanted(earliest, result);
    const xg_tensor *shape = &result->tensor;
    xg_contribute(s, result,
                  seed ? seed : xg_broadcast(s, xg_like(s, result, 1), shape->rank, shape->shape));
    propagate(s, earliest, result);
    xg_release_handles_after(before, NULL);
    for (size_t i = 0; i < count; i++) {
        xg_value *mark = s->last;
        xg_release_handles_after(mark, export_gradient(s, inputs[i], result, seed));
    }
    for (size_t i = 0; i < count; i++)
        forget(inputs[i]);
    /* Only the gradients are left unreleased. They are listed last, since their array may be `inputs`. */
    for (xg_value *value = before->next; value; value = value->next)
        if (!value->released)
            *gradients++ = value;
    /* The gradients are the caller's, so the end of the step must not release them. */
    tape->mark = s->last;
}

xg_status xg_tape_gradient(xg_tape *tape, xg_value *result, xg_value *seed, size_t count,
                           xg_value *const *inputs, uint32_t flags, xg_value **gradients)
{
    xg_scope *s = XG_STEP_BEGIN(tape, result);
    if (s) {
        if (tape->in_callback)
            xg_scope_fail(s, XG_ERROR_INVALID_ARGUMENT,
                          "a gradient callback can't take a gradient of its own tape; make another tape");
        s->recording = flags & XG_GRADIENT_RECORD;
        if (check_arguments(s, result, seed, count, inputs, flags, gradients))
            differentiate(tape, result, seed, count, inputs, gradients);
        xg_step_end(tape, NULL);
    }
    xg_status status = xg_tape_status(tape);
    for (size_t i = 0; status != XG_OK && gradients && i < count; i++)
        gradients[i] = NULL;
    return status;
}
