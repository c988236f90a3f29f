/* The lines of CROSSGRAD_TRACE. */
#include "runtime/core/error.h"
#include "runtime/dispatch/dispatch.h"

#include <inttypes.h>

/* Completes the line and writes it. `kernel` is NULL for a call that was refused. */
static void finish_line(const xg_frame *frame, xg_error *line, const char *kernel, uint64_t staged_bytes)
{
    const xg_context *context = frame->context;
    const char *variant = xg_context_variant(context);
    if (kernel)
        xg_append(line, " kernel=%s%s%s staged=%" PRIu64, kernel, *variant ? " variant=" : "", variant,
                  staged_bytes);
    if (xg_failed(frame))
        xg_append(line, " status=%s", xg_status_name(frame->status));
    if (context->options.log)
        context->options.log(context->options.log_user, XG_LOG_TRACE, line->message);
    else
        fprintf(stderr, "%s\n", line->message);
}

void xg_trace(const xg_frame *frame, const xg_request *request)
{
    const xg_signature *signature = request->operation->signature;
    xg_error line = {""};
    xg_append(&line, "crossgrad: %s %s", frame->context->device->id, xg_signature_name(signature));
    if (frame->kernel) {
        xg_append(&line, " %s", xg_dtype_name(request->dtype));
        for (int i = 0; i < XG_MAX_OPERANDS; i++) {
            const xg_parameter *parameter = &signature->parameters[i];
            if (xg_has_trait(parameter, XG_LIST))
                xg_append(&line, " %s{%zu}", parameter->name, request->attributes.count);
            else if (request->tensors[i])
                xg_append(&line, " %s%s", parameter->name, XG_SHAPE_TEXT(request->tensors[i]));
        }
    }
    finish_line(frame, &line, frame->kernel, frame->staged_bytes);
}

void xg_trace_primitive(const xg_frame *frame, const xg_call *call)
{
    static const char *const functions[] = {"",      ".add",   ".subtract", ".multiply", ".divide",
                                            ".pow",  ".exp",   ".log",      ".abs",      ".sign",
                                            ".less", ".equal", ".select",   ".maximum",  ".minimum"};
    _Static_assert(sizeof functions / sizeof *functions == XG_FUNCTION_MINIMUM + 1,
                   "a function has no name");
    xg_error line = {""};
    xg_append(&line, "crossgrad: %s %s%s %s loops%s", frame->context->device->id,
              xg_primitive_name(call->op), functions[call->function], xg_dtype_name(call->dtype),
              xg_format_shape(call->rank, call->extents).text);
    finish_line(frame, &line, "primitive", 0);
}
