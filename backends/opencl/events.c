/* Events, which are markers in the queue. */
#include "backends/opencl/queue.h"

xg_status xg_opencl_record_event(xg_queue *queue, void **event)
{
    cl_event marker;
    xg_status status =
        XG_OPENCL(queue->error, clEnqueueMarkerWithWaitList, queue->native_queue, 0, NULL, &marker);
    if (status)
        return status;
    /* Neither a query nor another queue's wait starts the work, so without a flush the marker might never
     * be reached. */
    status = XG_OPENCL(queue->error, clFlush, queue->native_queue);
    if (status)
        xg_opencl_release_event(queue, marker);
    else
        *event = marker;
    return status;
}

void xg_opencl_release_event(xg_queue *queue, void *event)
{
    (void)queue;
    (void)xg_opencl.clReleaseEvent(event);
}

xg_status xg_opencl_poll_event(xg_queue *queue, void *event, bool wait, bool *reached)
{
    cl_event marker = event;
    cl_int progress = CL_COMPLETE;
    xg_status status = wait ? XG_OPENCL(queue->error, clWaitForEvents, 1, &marker)
                            : XG_OPENCL_GET(queue->error, clGetEventInfo, marker,
                                            CL_EVENT_COMMAND_EXECUTION_STATUS, progress);
    if (progress < 0)
        status = xg_opencl_check(queue->error, "the work before the event", progress);
    /* A marker may complete although a command before it has failed. */
    if (!status && progress == CL_COMPLETE)
        status = xg_opencl_check_commands(queue);
    *reached = !status && progress == CL_COMPLETE;
    return status;
}

xg_status xg_opencl_await_event(xg_queue *queue, void *event)
{
    cl_event marker = event;
    cl_context context = NULL;
    xg_status status = XG_OPENCL_GET(queue->error, clGetEventInfo, marker, CL_EVENT_CONTEXT, context);
    if (status)
        return status;
    if (context != queue->native_context)
        return XG_DECLINED;
    return XG_OPENCL(queue->error, clEnqueueBarrierWithWaitList, queue->native_queue, 1, &marker, NULL);
}

static xg_status get_time(cl_event event, cl_ulong *nanoseconds, xg_error *error)
{
    cl_int result = xg_opencl.clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof *nanoseconds,
                                                      nanoseconds, NULL);
    if (result == CL_PROFILING_INFO_NOT_AVAILABLE)
        return xg_fail(error, XG_ERROR_UNSUPPORTED, "the queue was made without CL_QUEUE_PROFILING_ENABLE");
    return xg_opencl_check(error, "clGetEventProfilingInfo", result);
}

xg_status xg_opencl_time_events(xg_queue *queue, void *start, void *end, double *seconds)
{
    cl_ulong from = 0, to = 0;
    xg_status status = get_time(start, &from, queue->error);
    if (!status)
        status = get_time(end, &to, queue->error);
    *seconds = 1e-9 * (double)(int64_t)(to - from);
    return status;
}
