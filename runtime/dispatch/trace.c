#include "runtime/core/error.h"
#include "runtime/dispatch/dispatch.h"

#include <inttypes.h>

void xg_trace(const xg_frame *frame, const xg_request *request)
{
    const xg_context *context = frame->context;
    const xg_operation *operation = request->operation;
    xg_error line = {""};
    xg_append(&line, "crossgrad: %s %s", context->device->id, xg_signature_name(operation->signature));
    if (frame->kernel) {
        xg_append(&line, " %s", xg_dtype_name(request->dtype));
        for (int i = 0; i < XG_MAX_OPERANDS; i++)
            if (request->tensors[i])
                xg_append(&line, " %s%s", operation->signature->parameters[i].name,
                          XG_SHAPE_TEXT(request->tensors[i]));
        const char *variant = xg_context_variant(context);
        xg_append(&line, " kernel=%s%s%s staged=%" PRIu64, frame->kernel, *variant ? " variant=" : "",
                  variant, frame->staged_bytes);
    }
    if (xg_failed(frame))
        xg_append(&line, " status=%s", xg_status_name(frame->status));
    if (context->options.log)
        context->options.log(context->options.log_user, XG_LOG_TRACE, line.message);
    else
        fprintf(stderr, "%s\n", line.message);
}
