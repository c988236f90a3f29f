#include "runtime/context/deferred.h"

#include "runtime/context/context.h"

static const int64_t BLANK_RECORD[XG_RECORD_WORDS];

static xg_status clear(xg_context *context)
{
    return context->backend->write(&context->queue, context->deferred.record, 0, BLANK_RECORD,
                                   sizeof BLANK_RECORD);
}

xg_status xg_deferred_open(xg_context *context)
{
    void *record = NULL;
    if (xg_context_capture_id(context))
        return xg_fail(xg_context_error(context), XG_ERROR_INVALID_ARGUMENT,
                       "the queue is being captured; create the context before the capture begins");
    xg_status status = context->backend->allocate(&context->queue, sizeof BLANK_RECORD, &record);
    if (status != XG_OK)
        return status;
    context->deferred.record = record;
    return clear(context);
}

void xg_deferred_close(xg_context *context)
{
    if (context->deferred.record)
        context->backend->release(&context->queue, context->deferred.record);
}

xg_tensor xg_deferred_arm(xg_context *context, xg_op op, xg_explain *explain)
{
    xg_deferred *deferred = &context->deferred;
    deferred->explain[op] = explain;
    deferred->armed = true;
    deferred->captured = deferred->captured || xg_context_capture_id(context);
    return xg_device_tensor(context->device, deferred->record, XG_INT64, 1, (int64_t[]){XG_RECORD_WORDS});
}

xg_status xg_deferred_collect(xg_context *context)
{
    xg_deferred *deferred = &context->deferred;
    if (!deferred->armed)
        return XG_OK;
    /* The copy is not on the stack, because the read may still be in flight after a failed wait. */
    int64_t *words = deferred->host_copy;
    xg_status status = xg_check_may_wait(context);
    if (status == XG_OK)
        status = context->backend->read(&context->queue, deferred->record, 0, words, sizeof BLANK_RECORD);
    if (status == XG_OK)
        status = xg_context_wait(context);
    if (status == XG_OK && words[0])
        status = clear(context);
    if (status != XG_OK)
        return status;
    deferred->armed = deferred->captured;
    if (!words[0])
        return XG_OK;
    xg_explain *explain = words[0] > 0 && words[0] < XG_OP_END ? deferred->explain[words[0]] : NULL;
    return explain ? explain(words, xg_context_error(context))
                   : xg_fail(xg_context_error(context), XG_ERROR_DEVICE,
                             "a kernel of %s recorded an error for no call", context->device->id);
}
