/* Creates and destroys tapes, brackets their steps, and takes values in and out. */
#include "runtime/autodiff/tape.h"

#include "runtime/core/error.h"
#include "runtime/tensor/view.h"

#include <stdlib.h>

static xg_status create(xg_context *context, xg_tape **created)
{
    if (!created)
        return xg_fail(xg_context_error(context), XG_ERROR_INVALID_ARGUMENT, "tape is NULL");
    xg_tape *tape = malloc(sizeof *tape);
    if (!tape)
        return xg_no_host_memory(xg_context_error(context));
    tape->frame = (xg_frame){.context = context, .traces_primitives = context->options.trace > 0};
    tape->in_callback = false;
    xg_scope_begin(&tape->scope, &tape->frame);
    *created = tape;
    return XG_OK;
}

xg_status xg_tape_create(xg_context *context, xg_tape **tape)
{
    if (tape)
        *tape = NULL;
    xg_status status = xg_context_enter(context, __func__);
    return status != XG_OK ? status : xg_context_leave(context, __func__, create(context, tape));
}

void xg_tape_destroy(xg_tape *tape)
{
    if (!tape || xg_context_enter(tape->frame.context, __func__) != XG_OK)
        return;
    xg_scope_end(&tape->scope);
    xg_context_leave(tape->frame.context, __func__, XG_OK);
    free(tape);
}

xg_status xg_tape_status(xg_tape *tape)
{
    if (!tape)
        return xg_refuse(__func__, "tape is NULL");
    xg_status status = xg_context_enter(tape->frame.context, __func__);
    if (status != XG_OK)
        return status;
    if (xg_failed(&tape->frame))
        status = xg_publish(tape->function, tape->frame.status, &tape->error);
    xg_context_leave(tape->frame.context, __func__, XG_OK);
    return status;
}

bool xg_check_value(xg_scope *s, const xg_value *value, bool needs_memory)
{
    if (!value)
        xg_scope_fail(s, XG_ERROR_INVALID_ARGUMENT, "a value is NULL");
    else if (value->scope != s)
        xg_scope_fail(s, XG_ERROR_INVALID_ARGUMENT, "the value %s is of another tape",
                      XG_SHAPE_TEXT(&value->tensor));
    else if (needs_memory && value->released)
        xg_scope_fail(s, XG_ERROR_INVALID_ARGUMENT, "the value %s was released",
                      XG_SHAPE_TEXT(&value->tensor));
    return !xg_scope_failed(s);
}

xg_scope *xg_step_begin(xg_tape *tape, const char *function, size_t count, xg_value *const *values)
{
    if (!tape || xg_context_enter(tape->frame.context, function) != XG_OK)
        return NULL;
    xg_scope *s = &tape->scope;
    if (xg_scope_failed(s)) {
        xg_context_leave(tape->frame.context, function, XG_OK);
        return NULL;
    }
    tape->function = function;
    tape->mark = s->last;
    /* A callback's steps are recorded only if the backward pass that runs it is. */
    s->recording |= !tape->in_callback;
    for (size_t i = 0; i < count; i++) {
        if (!xg_check_value(s, values[i], true)) {
            xg_step_end(tape, NULL);
            return NULL;
        }
    }
    return s;
}

xg_value *xg_step_end(xg_tape *tape, xg_value *result)
{
    xg_scope *s = &tape->scope;
    /* A step with nothing to change returns its operand, and the app needs a separate handle to that. */
    if (result && (result != s->last || result == tape->mark))
        result = xg_broadcast(s, result, result->tensor.rank, result->tensor.shape);
    xg_release_handles_after(tape->mark, result);
    xg_status status = xg_frame_end(&tape->frame);
    if (status != XG_OK)
        tape->error = *xg_frame_error(&tape->frame);
    xg_context_leave(tape->frame.context, tape->function, status);
    return status == XG_OK ? result : NULL;
}

static xg_status check_dtype(const xg_context *context, xg_dtype dtype)
{
    if (!xg_is_dtype(dtype))
        return xg_fail(xg_context_error(context), XG_ERROR_INVALID_ARGUMENT, "%d is no dtype", dtype);
    if (!xg_dtype_in(dtype, context->device->info.dtypes))
        return xg_fail(xg_context_error(context), XG_ERROR_UNSUPPORTED, "%s does not have %s",
                       context->device->id, xg_dtype_name(dtype));
    return XG_OK;
}

xg_value *xg_tape_input(xg_tape *tape, const xg_tensor *tensor)
{
    xg_scope *s = xg_step_begin(tape, __func__, 0, NULL);
    if (!s)
        return NULL;
    xg_frame *frame = s->frame;
    bool valid = xg_succeeds(frame, xg_check_view(tensor, "tensor", xg_frame_error(frame))) &&
                 xg_succeeds(frame, xg_check_place(frame->context, tensor, "tensor")) &&
                 xg_succeeds(frame, check_dtype(frame->context, tensor->dtype));
    return xg_step_end(tape, valid ? xg_borrow(s, tensor) : NULL);
}

xg_value *xg_tape_scalar(xg_tape *tape, xg_dtype dtype, double number)
{
    xg_scope *s = xg_step_begin(tape, __func__, 0, NULL);
    if (!s)
        return NULL;
    bool valid = xg_succeeds(s->frame, check_dtype(s->frame->context, dtype));
    return xg_step_end(tape, valid ? xg_constant(s, dtype, number) : NULL);
}

xg_value *xg_tape_alloc(xg_tape *tape, xg_dtype dtype, int rank, const int64_t *shape)
{
    xg_scope *s = xg_step_begin(tape, __func__, 0, NULL);
    if (!s)
        return NULL;
    bool valid = xg_succeeds(s->frame, check_dtype(s->frame->context, dtype));
    return xg_step_end(tape, valid ? xg_new(s, dtype, rank, shape) : NULL);
}

xg_value *xg_tape_cast(xg_tape *tape, xg_value *x, xg_dtype dtype)
{
    xg_scope *s = XG_STEP_BEGIN(tape, x);
    if (!s)
        return NULL;
    bool valid =
        xg_succeeds(s->frame, check_dtype(s->frame->context, dtype)) &&
        xg_succeeds(s->frame, xg_check_conversion(x->tensor.dtype, dtype, "x", xg_frame_error(s->frame)));
    return xg_step_end(tape, valid ? xg_cast(s, x, dtype) : NULL);
}

xg_tensor xg_tape_tensor(xg_tape *tape, xg_value *value)
{
    if (!XG_STEP_BEGIN(tape, value))
        return (xg_tensor){0};
    xg_step_end(tape, NULL);
    return value->tensor;
}

void xg_tape_release(xg_tape *tape, xg_value *value)
{
    if (!value || !XG_STEP_BEGIN(tape, value))
        return;
    xg_release_handle(value);
    xg_step_end(tape, NULL);
}
