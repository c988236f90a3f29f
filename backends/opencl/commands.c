/* Finds the commands that fail after they were queued. Only a command's own event tells: clFinish, and the
 * commands that follow, may well succeed. */
#include "backends/opencl/queue.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 16 };

/* Forgets the commands that have ended, and keeps the first failure among them. */
static xg_status collect(xg_queue *queue)
{
    xg_opencl_commands *commands = &xg_opencl_state(queue)->commands;
    xg_status status = XG_OK;
    size_t ended = 0;
    for (; ended < commands->count; ended++) {
        xg_opencl_command command = commands->pending[ended];
        if (!command.event)
            continue;
        cl_int progress = CL_QUEUED;
        status = XG_OPENCL_GET(queue->error, clGetEventInfo, command.event,
                               CL_EVENT_COMMAND_EXECUTION_STATUS, progress);
        if (status || progress > CL_COMPLETE)
            break;
        if (progress < 0 && !commands->failed) {
            commands->failed = command.name;
            commands->failure = progress;
        }
        (void)xg_opencl.clReleaseEvent(command.event);
    }
    commands->count -= ended;
    if (ended)
        memmove(commands->pending, commands->pending + ended, commands->count * sizeof *commands->pending);
    return status;
}

static xg_status make_room(xg_queue *queue)
{
    xg_opencl_commands *commands = &xg_opencl_state(queue)->commands;
    xg_status status = collect(queue);
    if (status || commands->count < commands->capacity / 2)
        return status;
    size_t capacity = commands->capacity ? 2 * commands->capacity : FIRST_CAPACITY;
    xg_opencl_command *longer = realloc(commands->pending, capacity * sizeof *longer);
    if (!longer)
        return xg_gpu_no_host_memory(queue->error);
    commands->pending = longer;
    commands->capacity = capacity;
    return XG_OK;
}

xg_status xg_opencl_track(xg_queue *queue, const char *name, cl_event **event)
{
    xg_opencl_commands *commands = &xg_opencl_state(queue)->commands;
    xg_status status = commands->count < commands->capacity ? XG_OK : make_room(queue);
    if (status)
        return status;
    commands->pending[commands->count] = (xg_opencl_command){NULL, name};
    *event = &commands->pending[commands->count++].event;
    return XG_OK;
}

xg_status xg_opencl_check_commands(xg_queue *queue)
{
    const xg_opencl_commands *commands = &xg_opencl_state(queue)->commands;
    xg_status status = collect(queue);
    if (!commands->failed)
        return status;
    char subject[64];
    (void)snprintf(subject, sizeof subject, "a queued command, %s,", commands->failed);
    return xg_opencl_check(queue->error, subject, commands->failure);
}

xg_status xg_opencl_wait(xg_queue *queue)
{
    xg_opencl_queue *state = xg_opencl_state(queue);
    xg_status status = XG_OPENCL(queue->error, clFinish, queue->native_queue);
    if (!status)
        status = xg_opencl_check_commands(queue);
    state->commands.failed = NULL;
    state->failed = status != XG_OK;
    return status;
}

void xg_opencl_release_commands(xg_queue *queue)
{
    xg_opencl_commands *commands = &xg_opencl_state(queue)->commands;
    for (size_t i = 0; i < commands->count; i++)
        if (commands->pending[i].event)
            (void)xg_opencl.clReleaseEvent(commands->pending[i].event);
    free(commands->pending);
}
