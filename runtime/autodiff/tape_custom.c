/* Custom nodes, whose result the app computes and whose gradient comes from its callback. */
#include "runtime/autodiff/tape.h"

/* Returns a new handle to the value, since the app may have released its own. */
static xg_value *new_handle(xg_scope *s, xg_value *value)
{
    return xg_broadcast(s, value, value->tensor.rank, value->tensor.shape);
}

/* The callback's steps nest within the step that takes the gradient, so that step's state is put back. */
static xg_value *call_back(xg_scope *s, const xg_node *node, size_t index, xg_value *g)
{
    xg_value *inputs[XG_MAX_INPUTS] = {NULL};
    for (int i = 0; i < XG_MAX_INPUTS && node->saved[i]; i++)
        inputs[i] = new_handle(s, node->saved[i]);
    g = new_handle(s, g);
    if (xg_scope_failed(s))
        return NULL;
    xg_tape *tape = node->custom.tape;
    xg_value *mark = tape->mark;
    const char *function = tape->function;
    tape->in_callback = true;
    xg_value *gradient = node->custom.callback(node->custom.user, tape, inputs, index, g);
    if (xg_scope_failed(s))
        xg_fail(xg_frame_error(s->frame), XG_OK, "in a gradient callback, %s: %s", tape->function,
                tape->error.message);
    tape->in_callback = false;
    tape->function = function;
    tape->mark = mark;
    return gradient;
}

static bool check_gradient(xg_scope *s, const xg_value *gradient, const xg_tensor *input, size_t index)
{
    if (!gradient)
        xg_scope_fail(s, XG_ERROR_INVALID_ARGUMENT, "a gradient callback returned NULL for input %zu",
                      index);
    else if (xg_check_value(s, gradient, true) &&
             (gradient->tensor.dtype != input->dtype ||
              !xg_has_shape(&gradient->tensor, input->rank, input->shape)))
        xg_scope_fail(s, XG_ERROR_INVALID_ARGUMENT,
                      "a gradient callback returned %s %s for input %zu, which is %s %s",
                      xg_dtype_name(gradient->tensor.dtype), XG_SHAPE_TEXT(&gradient->tensor), index,
                      xg_dtype_name(input->dtype), XG_SHAPE_TEXT(input));
    return gradient && !xg_scope_failed(s);
}

static void derivative(xg_scope *s, const xg_node *node, xg_value *g)
{
    g = xg_contiguous(s, g);
    for (size_t i = 0; i < XG_MAX_INPUTS; i++) {
        if (!xg_wanted(node->inputs[i]))
            continue;
        xg_value *gradient = call_back(s, node, i, g);
        if (check_gradient(s, gradient, &node->inputs[i]->tensor, i))
            xg_contribute(s, node->inputs[i], gradient);
    }
}

xg_value *xg_tape_custom(xg_tape *tape, xg_value *result, size_t count, xg_value *const *inputs,
                         xg_gradient_callback *gradient, void *user)
{
    xg_scope *s = XG_STEP_BEGIN(tape, result);
    if (!s)
        return NULL;
    if (count < 1 || count > XG_MAX_INPUTS)
        return xg_step_end(tape,
                           xg_scope_fail(s, XG_ERROR_INVALID_ARGUMENT,
                                         "count is %zu, and must be from 1 to %d", count, XG_MAX_INPUTS));
    if (!inputs || !gradient)
        return xg_step_end(tape, xg_scope_fail(s, XG_ERROR_INVALID_ARGUMENT, "%s is NULL",
                                               inputs ? "gradient" : "inputs"));
    xg_node node = {derivative, .custom = {tape, gradient, user}};
    for (size_t i = 0; i < count && xg_check_value(s, inputs[i], true); i++)
        node.inputs[i] = node.saved[i] = inputs[i];
    return xg_step_end(tape, xg_record(s, xg_detach(s, result), node));
}
