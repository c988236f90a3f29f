#include "backends/cpu/strided/boxes.h"

#include "backends/cpu/strided/cursor.h"
#include "backends/cpu/strided/matrix.h"
#include "backends/cpu/threads/share.h"

enum {
    /* A worker keeps this much for buffers on its stack. */
    STACK_BUFFER_BYTES = 64 << 10,
    /* No operand has more than this in a box, unless the box must be a range of the nest. A masked sum of
     * this size has one segment, and so needs no scratch memory. */
    BOX_BYTES = 128 << 10,
    /* Runs in the nest's order are up to this many times as long as those across it. They then fill blocks,
     * and can take non-temporal stores. */
    RUN_RATIO = 16,
    /* A range grows past the stack until its runs across the nest are this long, or it is that large. */
    MIN_RUN_BYTES = 2 * LINE_BYTES,
    MAX_RANGE_BYTES = 4 << 20,
    /* A smaller call would not pay for a box. */
    MIN_ELEMENTS = 256
};

/* Returns the bytes that `operand` has in a box with these `sides`. */
static int64_t bytes_in_box(const xg_call *call, const xg_operand *operand, const int64_t *sides)
{
    int64_t bytes = operand->width;
    for (int axis = 0; axis < call->rank; axis++)
        bytes *= operand->strides[axis] ? sides[axis] : 1;
    return bytes;
}

static int64_t buffer_bytes_of(const boxes *b)
{
    int64_t bytes = 0;
    for (int i = 0; i < XG_MAX_OPERANDS; i++)
        if (b->crossing >> i & 1)
            bytes += divide_up(bytes_in_box(&b->whole.call, &b->whole.operands[i], b->sides), LINE_BYTES) *
                     LINE_BYTES;
    return bytes;
}

/* A run is the elements of a box that follow each other in some order. */
typedef struct run {
    int64_t bytes;
    int axis; /* along which the box must grow to lengthen the run, or -1 if none would */
} run;

static run run_in_nest(const boxes *b)
{
    run r = {width_of(b->whole.call.dtype), b->whole.call.rank - 1};
    for (; r.axis >= 0; r.axis--) {
        r.bytes *= b->sides[r.axis];
        if (b->sides[r.axis] < b->whole.call.extents[r.axis])
            break;
    }
    return r;
}

static run run_in_memory(const boxes *b, const xg_operand *operand)
{
    int64_t elements = 1;
    for (int axis = 0; axis < b->whole.call.rank; axis++) {
        if (operand->strides[axis] != elements || b->whole.call.extents[axis] == 1)
            continue;
        elements *= b->sides[axis];
        if (b->sides[axis] < b->whole.call.extents[axis])
            return (run){elements * operand->width, axis};
        axis = -1;
    }
    return (run){elements * operand->width, -1};
}

/* Returns the shortest run that could be longer, among the operands that cross. */
static run shortest_crossing_run(const boxes *b)
{
    run shortest = {INT64_MAX, -1};
    for (int i = 0; i < XG_MAX_OPERANDS; i++) {
        run r = b->crossing >> i & 1 ? run_in_memory(b, &b->whole.operands[i]) : shortest;
        if (r.axis >= 0 && r.bytes < shortest.bytes)
            shortest = r;
    }
    return shortest;
}

static int64_t volume_of(const xg_call *call, const int64_t *sides)
{
    int64_t bytes = width_of(call->dtype);
    for (int axis = 0; axis < call->rank; axis++)
        bytes *= sides[axis];
    return bytes;
}

/* Doubles the box along `axis`, unless its buffers would then exceed `limit`. Returns whether it did. */
static bool grow(boxes *b, int axis, int64_t limit)
{
    if (axis < 0)
        return false;
    int64_t side = b->sides[axis];
    b->sides[axis] = min(2 * side, b->whole.call.extents[axis]);
    bool fits = buffer_bytes_of(b) <= limit && volume_of(&b->whole.call, b->sides) <= max(limit, BOX_BYTES);
    b->sides[axis] = fits ? b->sides[axis] : side;
    return fits;
}

static int64_t scratch_limit_of(const xg_call *call)
{
    return scratch_limit(volume_of(call, call->extents));
}

/* A range must hold whole inner axes to reach across them, and so may need more than the stack. */
static void shape_range(boxes *b)
{
    for (bool grows = true; grows;) {
        bool is_short = shortest_crossing_run(b).bytes < MIN_RUN_BYTES;
        grows = grow(
            b, run_in_nest(b).axis,
            max(STACK_BUFFER_BYTES, is_short ? min(scratch_limit_of(&b->whole.call), MAX_RANGE_BYTES) : 0));
    }
}

static void shape_box(boxes *b)
{
    for (bool grows = true; grows;) {
        run inner = run_in_nest(b), across = shortest_crossing_run(b);
        grows =
            grow(b, inner.bytes / RUN_RATIO < across.bytes ? inner.axis : across.axis, STACK_BUFFER_BYTES);
    }
}

static uint32_t crossing_operands(const xg_call *call, uint32_t in_nest)
{
    uint32_t crossing = 0;
    for (int i = 0; in_nest >> i; i++)
        if (in_nest >> i & 1 && crossing_axis(call, &call->operands[i], call->rank - 1) >= 0)
            crossing |= 1U << i;
    return crossing;
}

bool xg_cpu_plan_boxes(boxes *b, const xg_call *call, uint32_t in_nest, uint32_t outputs, bool in_order)
{
    uint32_t crossing = call->rank > 1 ? crossing_operands(call, in_nest) : 0;
    if (!crossing || volume_of(call, call->extents) < (int64_t)MIN_ELEMENTS * width_of(call->dtype))
        return false;
    *b = (boxes){.in_nest = in_nest, .outputs = outputs, .in_order = in_order};
    xg_cpu_copy_call(&b->whole, call, 32 - __builtin_clz(in_nest));
    /* Scattered writes cost more than scattered reads, so the output leads where the order is free. */
    if (crossing & outputs && !in_order)
        xg_cpu_make_innermost(&b->whole,
                              crossing_axis(call, &call->operands[__builtin_ctz(outputs)], call->rank - 1));
    b->crossing = crossing_operands(&b->whole.call, in_nest);

    for (int axis = 0; axis < call->rank; axis++)
        b->sides[axis] = 1;
    in_order ? shape_range(b) : shape_box(b);
    b->buffer_bytes = buffer_bytes_of(b);
    b->count = 1;
    for (int axis = 0; axis < call->rank; axis++)
        b->count *= boxes_along(b, axis);
    return true;
}

/* Copies `from` to `to` over the nest of `part`. One of them is dense along `axis`, and the other is in the
 * nest's order. */
static void transpose_box(const box *part, int axis, const xg_operand *to, const xg_operand *from)
{
    const xg_call *call = &part->call;
    uint32_t others = 0;
    for (int i = 0; i < call->rank; i++)
        others |= (uint32_t)(i != axis && from->strides[i] != 0) << i;
    axis_order order = {0};
    int64_t left = append_axes(&order, call, others);
    layout targets, sources;
    layout_of_operand(&targets, call, to, &order);
    layout_of_operand(&sources, call, from, &order);
    cursor target, source;
    cursor_start(&target, &targets, 0);
    cursor_start(&source, &sources, 0);
    for (int64_t columns; left > 0; left -= columns) {
        columns = min(target.left, source.left);
        xg_cpu_move_tile(
            part->cpu.kernels,
            (matrix){cursor_address(&target), to->strides[axis] * to->width, targets.steps[0]},
            (matrix){cursor_address(&source), from->strides[axis] * to->width, sources.steps[0]},
            call->extents[axis], columns, to->width);
        cursor_skip(&target, columns);
        cursor_skip(&source, columns);
    }
}

/* Returns a view of `buffer` that stands in for `operand` in the nest of `call`. */
static xg_operand stand_in(const xg_call *call, const xg_operand *operand, char *buffer)
{
    xg_operand view = *operand;
    view.data = buffer, view.offset = 0;
    int64_t stride = 1;
    for (int axis = call->rank - 1; axis >= 0; axis--) {
        view.strides[axis] = operand->strides[axis] ? stride : 0;
        stride *= operand->strides[axis] ? call->extents[axis] : 1;
    }
    return view;
}

/* Sets `part` to box `number`, in the operands' own memory. */
static void locate_box(box *part, const boxes *b, int64_t number)
{
    part->number = number;
    part->call = b->whole.call;
    part->call.operands = part->operands;
    part->call.scratch = NULL;
    memcpy(part->operands, b->whole.operands, sizeof b->whole.operands);
    for (int axis = b->whole.call.rank - 1; axis >= 0; axis--) {
        int64_t across = boxes_along(b, axis);
        int64_t origin = part->origin[axis] = number % across * b->sides[axis];
        number /= across;
        part->call.extents[axis] = min(b->sides[axis], b->whole.call.extents[axis] - origin);
        for (int i = 0; i < XG_MAX_OPERANDS; i++)
            if (b->in_nest >> i & 1)
                part->operands[i].offset +=
                    (uint64_t)(origin * part->operands[i].strides[axis] * part->operands[i].width);
    }
}

typedef struct boxes_job {
    const boxes *boxes;
    xg_cpu alone;
    xg_cpu_box_task *task;
    void *task_job;
    int64_t boxes_in_chunk;
} boxes_job;

static void run_box(const boxes_job *job, int64_t number, char *buffer)
{
    const boxes *b = job->boxes;
    box part;
    part.cpu = job->alone;
    locate_box(&part, b, number);
    xg_operand own[XG_MAX_OPERANDS];
    for (uint32_t left = b->crossing; left; left &= left - 1) {
        int i = __builtin_ctz(left);
        own[i] = part.operands[i];
        part.operands[i] = stand_in(&part.call, &own[i], buffer);
        buffer += divide_up(bytes_in_box(&b->whole.call, &own[i], b->sides), LINE_BYTES) * LINE_BYTES;
        if (!(b->outputs >> i & 1) || own[i].flags & XG_OPERAND_ACCUMULATE)
            transpose_box(&part, crossing_axis(&b->whole.call, &own[i], b->whole.call.rank - 1),
                          &part.operands[i], &own[i]);
    }
    job->task(job->task_job, &part);
    for (uint32_t left = b->crossing & b->outputs; left; left &= left - 1) {
        int i = __builtin_ctz(left);
        transpose_box(&part, crossing_axis(&b->whole.call, &own[i], b->whole.call.rank - 1), &own[i],
                      &part.operands[i]);
    }
}

static void boxes_chunk(void *argument, int64_t chunk, int worker)
{
    const boxes_job *job = argument;
    const boxes *b = job->boxes;
    _Alignas(LINE_BYTES) char stack_buffer[STACK_BUFFER_BYTES];
    char *buffer = b->scratch ? b->scratch + worker * b->buffer_bytes : stack_buffer;
    int64_t first = chunk * job->boxes_in_chunk, end = min(first + job->boxes_in_chunk, b->count);
    for (int64_t number = first; number < end; number++)
        run_box(job, number, buffer);
}

xg_status xg_cpu_run_boxes(const xg_cpu *cpu, boxes *b, xg_cpu_box_task *task, void *task_job)
{
    boxes_job job = {.boxes = b, .alone = *cpu, .task = task, .task_job = task_job};
    job.alone.threads = 1;
    /* A box of a large output counts as large, unless that output is in a buffer. */
    bool is_large = !b->in_order && volume_of(&b->whole.call, b->whole.call.extents) >= cpu->large_bytes;
    job.alone.large_bytes = is_large ? 0 : INT64_MAX;
    job.boxes_in_chunk = divide_up(CHUNK_BYTES, volume_of(&b->whole.call, b->sides));
    int64_t chunks = divide_up(b->count, job.boxes_in_chunk);
    xg_cpu limited = *cpu;
    if (b->buffer_bytes > STACK_BUFFER_BYTES) {
        limit_workers(&limited, scratch_limit_of(&b->whole.call), b->buffer_bytes);
        xg_status status =
            b->scratch ? XG_OK
                       : allocate_scratch(&b->whole.call, workers_for(&limited, chunks) * b->buffer_bytes,
                                          &b->scratch);
        if (status != XG_OK)
            return status;
    }
    run_chunks(&limited, chunks, boxes_chunk, &job);
    return XG_OK;
}

static void run_op(void *job, box *part)
{
    xg_cpu_op *const *op = job;
    (void)(*op)(&part->cpu, &part->call);
}

xg_status xg_cpu_run_elementwise(const xg_cpu *cpu, const xg_call *call, int output, xg_cpu_op *op)
{
    boxes b;
    return xg_cpu_plan_boxes(&b, call, (2U << output) - 1, 1U << output, false)
               ? xg_cpu_run_boxes(cpu, &b, run_op, (void *)&op)
               : op(cpu, call);
}
