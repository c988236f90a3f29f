/* Streams, events, stream capture and graphs.
 *
 * All work that has yet to run is in one list, and runs only when something waits for it. No stream
 * synchronises with another unless told to. A graph replays its commands in the order of capture.
 */
#include "tests/drivers/cuda/driver.h"

#include <time.h>

/* The point in `stream` just after its items with numbers up to `number`. Numbers are never reused. */
typedef struct position {
    uint64_t stream, number;
} position;

typedef struct item {
    struct item *next;
    position place;
    CUcontext context;
    enum { RUN, WAIT, RECORD } kind;
    command work;
    position awaited;
    CUevent event;
} item;

typedef struct item_list {
    item *first, **end;
} item_list;

struct CUgraph_st {
    item_list items;
};

struct CUgraphExec_st {
    item_list items;
};

typedef struct capture {
    uint64_t id;
    CUstream origin;
    CUstreamCaptureMode mode;
    pthread_t thread;
    bool invalid;
    CUgraph graph;
} capture;

struct CUstream_st {
    CUstream next;
    CUcontext context;
    position end;
    capture *capture;
    bool unjoined; /* it has captured work that no other stream of the capture waits for */
};

struct CUevent_st {
    position place;
    uint64_t capture_id;
    CUstream captured_on;
    bool timed, pending, polled;
    double time;
};

static uint64_t last_number;
static item_list pending = {.end = &pending.first};
static CUstream streams;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static void append(item_list *list, item content)
{
    item *added = new_object(sizeof *added);
    *added = content;
    added->next = NULL;
    *list->end = added;
    list->end = &added->next;
}

static void clear(item_list *list)
{
    while (list->first) {
        item *first = list->first;
        list->first = first->next;
        delete_object(first);
    }
}

static void enqueue(CUstream stream, item content)
{
    stream->end.number = ++last_number;
    content.place = stream->end;
    content.context = stream->context;
    append(&pending, content);
}

static CUresult run(const command *work, CUdevice device)
{
    if (!work->kernel) {
        if (!is_allocated(device, work->device_side, work->size))
            return CUDA_ERROR_ILLEGAL_ADDRESS;
        memcpy(work->target, work->source, work->size);
        return CUDA_SUCCESS;
    }
    for (int i = 0; i < XG_GPU_BUFFERS; i++)
        if (work->buffers[i] && !is_allocated(device, work->buffers[i], 1))
            return CUDA_ERROR_ILLEGAL_ADDRESS;
    if (fault_is("lost"))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    const char *broken_rule = run_grid((grid){work->kernel, work->blocks, work->threads, work->shared_bytes,
                                              work->buffers, work->arguments});
    require(!broken_rule, broken_rule);
    return CUDA_SUCCESS;
}

/* Removes and returns the first pending item that comes before `goal` in its stream, or returns NULL. */
static item *take_next(position goal)
{
    item **link = &pending.first;
    while (*link && (*link)->place.stream != goal.stream)
        link = &(*link)->next;
    item *next = *link;
    if (!next || next->place.number > goal.number)
        return NULL;
    *link = next->next;
    if (!*link)
        pending.end = link;
    return next;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void run_until(position goal)
{
    for (item *next; (next = take_next(goal)); delete_object(next)) {
        if (next->kind == WAIT) {
            run_until(next->awaited);
        } else if (next->kind == RUN && !next->context->fault) {
            next->context->fault = run(&next->work, next->context->device);
        } else if (next->event) {
            next->event->pending = false;
            next->event->time = now();
        }
    }
}

void run_pending_work(void)
{
    while (pending.first)
        run_until(pending.first->place);
}

static CUresult wait_until(position goal)
{
    fake_controls.waits++;
    run_until(goal);
    return current_context()->fault;
}

static CUresult invalidate(capture *broken, CUresult result)
{
    broken->invalid = true;
    return result;
}

static capture *find_capture(uint64_t id)
{
    CUstream stream = streams;
    while (stream && !(stream->capture && stream->capture->id == id))
        stream = stream->next;
    return stream ? stream->capture : NULL;
}

CUresult check_captures(void)
{
    for (CUstream stream = streams; stream; stream = stream->next) {
        capture *active = stream->capture;
        if (!active || thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
            continue;
        if (pthread_equal(active->thread, pthread_self())
                ? active->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                : active->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == active->mode)
            return invalidate(active, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return CUDA_SUCCESS;
}

static CUstream resolve(CUstream stream)
{
    if (!stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD)
        return current_context()->default_stream;
    CUstream known = streams;
    while (known && known != stream)
        known = known->next;
    require(known, "a stream is used only while it exists");
    return stream;
}

CUstream new_stream(CUcontext context)
{
    CUstream stream = new_object(sizeof *stream);
    *stream = (struct CUstream_st){.next = streams, .context = context, .end.stream = ++last_number};
    streams = stream;
    return stream;
}

void delete_stream(CUstream stream)
{
    run_until(stream->end);
    CUstream *link = &streams;
    while (*link != stream)
        link = &(*link)->next;
    *link = stream->next;
    delete_object(stream);
}

CUresult submit(CUstream stream, const command *work)
{
    stream = resolve(stream);
    if (stream->context != current_context())
        return CUDA_ERROR_INVALID_HANDLE;
    if (stream->capture && stream->capture->invalid)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    stream->unjoined = stream->capture;
    if (stream->capture)
        append(&stream->capture->graph->items, (item){.work = *work});
    else
        enqueue(stream, (item){.work = *work});
    return CUDA_SUCCESS;
}

/* Unlinks `event`, which is being recorded again or destroyed, from its pending items. They stay in their
 * streams for the waits that name their positions. */
static void detach(CUevent event)
{
    for (item *each = pending.first; each; each = each->next)
        if (each->event == event)
            each->event = NULL;
}

static CUresult refuse_captured(CUevent event)
{
    capture *active = find_capture(event->capture_id);
    return active ? invalidate(active, CUDA_ERROR_CAPTURED_EVENT) : CUDA_ERROR_INVALID_VALUE;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the declarations are NVIDIA's */

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    ENTER(CONTEXT);
    (void)flags;
    *stream = new_stream(current_context());
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream)
{
    ENTER(STARTED | UNDOES);
    require(resolve(stream) == stream, "a default stream is never destroyed");
    delete_stream(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context)
{
    ENTER((uintptr_t)stream <= (uintptr_t)CU_STREAM_PER_THREAD ? CONTEXT : STARTED);
    if (fault_is("green") && (uintptr_t)stream > (uintptr_t)CU_STREAM_PER_THREAD)
        return CUDA_ERROR_NOT_SUPPORTED;
    *context = resolve(stream)->context;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    ENTER(CONTEXT);
    stream = resolve(stream);
    if (stream->capture)
        return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return wait_until(stream->end);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    ENTER(CONTEXT);
    (void)flags;
    stream = resolve(stream);
    if (!event->capture_id) {
        if (stream->capture)
            return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
        enqueue(stream, (item){.kind = WAIT, .awaited = event->place});
        return CUDA_SUCCESS;
    }
    capture *joined = find_capture(event->capture_id);
    if (!joined)
        return CUDA_ERROR_INVALID_VALUE;
    if (stream->capture && stream->capture != joined)
        return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    stream->capture = joined;
    resolve(event->captured_on)->unjoined = false;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    ENTER(CONTEXT);
    *event = new_object(sizeof **event);
    (*event)->timed = !(flags & CU_EVENT_DISABLE_TIMING);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event)
{
    ENTER(STARTED | UNDOES);
    detach(event);
    delete_object(event);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    ENTER(CONTEXT);
    stream = resolve(stream);
    detach(event);
    event->capture_id = stream->capture ? stream->capture->id : 0;
    event->captured_on = stream;
    event->pending = true;
    event->polled = false;
    if (!stream->capture)
        enqueue(stream, (item){.kind = RECORD, .event = event});
    event->place = stream->end;
    return CUDA_SUCCESS;
}

/* The first query says "not ready" and the second runs the work, so that tests see both answers and a
 * polling loop still ends. */
CUresult cuEventQuery(CUevent event)
{
    ENTER(CONTEXT | NO_CAPTURE);
    if (event->capture_id)
        return refuse_captured(event);
    if (event->polled)
        run_until(event->place);
    event->polled = true;
    return event->pending ? CUDA_ERROR_NOT_READY : current_context()->fault;
}

CUresult cuEventSynchronize(CUevent event)
{
    ENTER(CONTEXT | NO_CAPTURE);
    return event->capture_id ? refuse_captured(event) : wait_until(event->place);
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    ENTER(CONTEXT);
    if (!start->timed || !end->timed)
        return CUDA_ERROR_INVALID_HANDLE;
    if (start->pending || end->pending)
        return CUDA_ERROR_NOT_READY;
    *milliseconds = (float)(1e3 * (end->time - start->time));
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    ENTER(*mode == CU_STREAM_CAPTURE_MODE_RELAXED ? STARTED : STARTED | UNDOES);
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    ENTER(CONTEXT);
    if (resolve(stream) != stream || stream->capture)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    CUgraph graph = new_object(sizeof *graph);
    graph->items.end = &graph->items.first;
    stream->capture = new_object(sizeof *stream->capture);
    *stream->capture = (capture){
        .id = ++last_number, .origin = stream, .mode = mode, .thread = pthread_self(), .graph = graph};
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    ENTER(CONTEXT);
    capture *ended = resolve(stream)->capture;
    if (!ended || ended->origin != stream)
        return CUDA_ERROR_STREAM_CAPTURE_UNMATCHED;
    for (CUstream each = streams; each; each = each->next) {
        if (each->capture == ended) {
            ended->invalid |= each != stream && each->unjoined;
            each->capture = NULL;
            each->unjoined = false;
        }
    }
    *graph = ended->invalid ? NULL : ended->graph;
    if (ended->invalid) {
        clear(&ended->graph->items);
        delete_object(ended->graph);
    }
    delete_object(ended);
    return *graph ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                CUgraph *graph, const CUgraphNode **dependencies,
#if CUDA_VERSION >= 13000
                                const CUgraphEdgeData **edges,
#endif
                                size_t *dependency_count)
{
    ENTER(CONTEXT);
#if CUDA_VERSION >= 13000
    (void)edges;
#endif
    require(!graph && !dependencies && !dependency_count, "only a capture's status and id are asked for");
    const capture *active = resolve(stream)->capture;
    *status = !active           ? CU_STREAM_CAPTURE_STATUS_NONE
              : active->invalid ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (*status == CU_STREAM_CAPTURE_STATUS_ACTIVE)
        *id = active->id;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate(CUgraphExec *executable, CUgraph graph, unsigned long long flags)
{
    ENTER(CONTEXT);
    (void)flags;
    *executable = new_object(sizeof **executable);
    item_list *items = &(*executable)->items;
    items->end = &items->first;
    for (const item *each = graph->items.first; each; each = each->next)
        append(items, *each);
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    ENTER(CONTEXT);
    CUresult result = CUDA_SUCCESS;
    for (const item *each = executable->items.first; each && !result; each = each->next)
        result = submit(stream, &each->work);
    return result;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    ENTER(STARTED | UNDOES);
    clear(&graph->items);
    delete_object(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    ENTER(STARTED | UNDOES);
    clear(&executable->items);
    delete_object(executable);
    return CUDA_SUCCESS;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
