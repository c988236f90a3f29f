#include "runtime/dispatch/scope.h"

#include "runtime/core/error.h"
#include "runtime/dispatch/staging.h"
#include "runtime/tensor/view.h"

#include <stdlib.h>

void xg_scope_begin(xg_scope *s, xg_frame *frame)
{
    *s = (xg_scope){.frame = frame, .head = {.tensor.dtype = XG_FLOAT32, .scope = s}, .last = &s->head};
}

void xg_scope_end(xg_scope *s)
{
    while (s->last != &s->head) {
        xg_value *value = s->last;
        s->last = value->previous;
        if (value->block)
            xg_block_release(s->frame->context, value->block);
        free(value);
    }
}

void xg_run_rule(xg_frame *frame, const xg_request *request)
{
    frame->kernel = "composite";
    xg_scope s;
    xg_scope_begin(&s, frame);
    request->operation->rule(&s, request);
    xg_scope_end(&s);
}

xg_value *xg_scope_fail(xg_scope *s, xg_status status, const char *format, ...)
{
    if (!xg_scope_failed(s)) {
        xg_error *error = xg_frame_error(s->frame);
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(error->message, sizeof error->message, format, arguments);
        va_end(arguments);
        s->frame->status = status;
    }
    return &s->head;
}

/* Appends a value to the scope, or returns NULL once the scope has failed. */
static xg_value *add_value(xg_scope *s, const xg_tensor *tensor)
{
    if (xg_scope_failed(s))
        return NULL;
    xg_value *value = malloc(sizeof *value);
    if (!value) {
        s->frame->status = xg_no_host_memory(xg_frame_error(s->frame));
        return NULL;
    }
    *value = (xg_value){.tensor = *tensor, .scope = s, .previous = s->last, .references = 1};
    value->tensor.flags = 0;
    return s->last = s->last->next = value;
}

xg_value *xg_new(xg_scope *s, xg_dtype dtype, int rank, const int64_t *shape)
{
    xg_frame *frame = s->frame;
    xg_tensor tensor;
    if (xg_failed(frame) ||
        !xg_succeeds(frame, xg_row_major(dtype, rank, shape, &tensor, xg_frame_error(frame))))
        return &s->head;
    tensor.device = frame->context->device;
    xg_value *value = add_value(s, &tensor);
    if (value && tensor.size &&
        xg_succeeds(frame, xg_block_acquire(frame->context, tensor.size, &value->block)))
        value->tensor.data = value->block->data;
    return xg_failed(frame) ? &s->head : value;
}

xg_value *xg_borrow(xg_scope *s, const xg_tensor *tensor)
{
    if (tensor->flags & XG_TENSOR_CONSTANT || xg_needs_staging(s->frame, tensor)) {
        xg_value *copy = xg_new(s, tensor->dtype, tensor->rank, tensor->shape);
        xg_frame_copy(s->frame, tensor, &copy->tensor);
        return copy;
    }
    xg_value *value = add_value(s, tensor);
    return value ? value : &s->head;
}

xg_value *xg_view(xg_scope *s, xg_value *base, const xg_tensor *view)
{
    xg_value *value = add_value(s, view);
    if (!value)
        return &s->head;
    value->base = base;
    xg_retain(base);
    return value;
}

xg_value *xg_record(xg_scope *s, xg_value *value, xg_node node)
{
    if (!s->recording || xg_scope_failed(s))
        return value;
    value->node = node;
    for (int i = 0; i < XG_MAX_SAVED; i++)
        if (node.saved[i])
            xg_retain(node.saved[i]);
    return value;
}

xg_attributes xg_scope_call(xg_scope *s, xg_request request)
{
    if (!xg_scope_failed(s))
        s->frame->status = xg_dispatch_locked(s->frame->context, &request);
    return request.attributes;
}

xg_value *xg_call_into_new(xg_scope *s, xg_request request, const xg_value *model)
{
    const xg_signature *signature = request.operation->signature;
    int index = xg_operand_count(signature) - 1;
    while (signature->parameters[index].dtype)
        index--;
    xg_value *result = xg_new_like(s, model);
    request.tensors[index] = &result->tensor;
    xg_scope_call(s, request);
    return result;
}

void xg_retain(xg_value *value)
{
    value->references++;
}

void xg_release(xg_value *value)
{
    for (; value && --value->references == 0; value = value->base) {
        if (value->block)
            xg_block_release(value->scope->frame->context, value->block);
        value->block = NULL;
    }
}

void xg_release_handle(xg_value *value)
{
    if (!value->released)
        xg_release(value);
    value->released = true;
}

void xg_release_handles_after(xg_value *mark, const xg_value *keep)
{
    for (xg_value *value = mark->next; value; value = value->next)
        if (value != keep)
            xg_release_handle(value);
}
