#include "runtime/dispatch/plan.h"

#include <string.h>

/* A kernel may look at this many operands whatever its op. */
enum { MIN_OPERANDS = 4 };

static xg_status give_scratch(const xg_call *call, uint64_t size, void **data)
{
    /* The call is the plan's first member. */
    xg_frame *frame = ((const xg_plan *)call)->frame;
    *data = xg_frame_scratch(frame, size ? size : 1);
    return frame->status;
}

void xg_plan_start(xg_plan *plan, xg_frame *frame, xg_op op, xg_dtype dtype, int rank, const int64_t *shape)
{
    /* The plan is cleared part by part, since the instruction that would clear it whole is slow to
     * start. */
    static const xg_call blank = {.struct_size = sizeof(xg_call), .scratch = give_scratch};
    static const xg_operand absent;
    plan->call = blank;
    plan->operand_count = MIN_OPERANDS;
    plan->wide = false;
    for (int i = 0; i < MIN_OPERANDS; i++)
        plan->operands[i] = absent;
    plan->call.op = op;
    plan->call.dtype = dtype;
    plan->call.rank = rank;
    plan->call.operands = plan->operands;
    plan->frame = frame;
    for (int axis = 0; axis < rank; axis++)
        plan->call.extents[axis] = shape[axis];
}

/* Returns a positive number if axis a belongs outside axis b, a negative one if it belongs inside, and 0
 * if no operand's strides decide. */
static int compare_axes(const xg_plan *plan, int leading, int a, int b)
{
    for (int i = 0; i < plan->operand_count; i++) {
        const int64_t *strides = plan->operands[(leading + i) % plan->operand_count].strides;
        uint64_t along_a = xg_magnitude(strides[a]), along_b = xg_magnitude(strides[b]);
        if (along_a && along_b && along_a != along_b)
            return along_a > along_b ? 1 : -1;
    }
    return 0;
}

/* This is an insertion sort, because the order is partial: an axis must be able to pass those that it
 * doesn't compare with. */
static void sort_axes(const xg_plan *plan, int leading, int *axes, int count)
{
    for (int i = 1; i < count; i++) {
        int axis = axes[i], position = i;
        for (int j = i - 1, order; j >= 0 && (order = compare_axes(plan, leading, axis, axes[j])) >= 0; j--)
            if (order > 0)
                position = j;
        memmove(axes + position + 1, axes + position, (size_t)(i - position) * sizeof *axes);
        axes[position] = axis;
    }
}

static bool is_along(uint32_t along, int axis)
{
    return along >> axis & 1;
}

static inline bool can_merge(const xg_plan *plan, int outer, int inner)
{
    for (int i = 0; i < plan->operand_count; i++) {
        const int64_t *strides = plan->operands[i].strides;
        if ((uint64_t)strides[outer] != (uint64_t)strides[inner] * (uint64_t)plan->call.extents[inner])
            return false;
    }
    return is_along(plan->call.along, outer) == is_along(plan->call.along, inner);
}

typedef struct loop {
    int64_t extent, strides[XG_MAX_OPERANDS];
    bool along;
} loop;

/* Replaces the plan's loops by the `count` listed in `axes`, outermost first, and merges neighbours
 * where it can. */
static void rebuild_nest(xg_plan *plan, const int *axes, int count)
{
    xg_call *call = &plan->call;
    loop loops[XG_MAX_RANK];
    int rank = 0;
    bool works_along = false;
    for (int i = 0; i < count; i++)
        works_along |= is_along(call->along, axes[i]);
    /* A nest needs one loop, and an op keeps its axis even at extent 1. */
    if (count == 0 || (call->along && !works_along))
        loops[rank++] = (loop){.extent = 1, .along = call->along != 0};
    for (int i = 0; i < count; i++) {
        int axis = axes[i];
        if (i == 0 || !can_merge(plan, axes[i - 1], axis))
            loops[rank++] = (loop){.extent = 1, .along = is_along(call->along, axis)};
        loops[rank - 1].extent *= call->extents[axis];
        for (int operand = 0; operand < plan->operand_count; operand++)
            loops[rank - 1].strides[operand] = plan->operands[operand].strides[axis];
    }
    call->rank = rank;
    call->along = 0;
    for (int axis = 0; axis < rank; axis++) {
        call->extents[axis] = loops[axis].extent;
        call->along |= loops[axis].along ? 1U << axis : 0;
        for (int operand = 0; operand < plan->operand_count; operand++)
            plan->operands[operand].strides[axis] = loops[axis].strides[operand];
    }
}

/* Lists the axes of extent above 1, and returns their number. For an empty nest it lists one axis of
 * extent 0. */
static int list_axes(const xg_call *call, int axes[XG_MAX_RANK])
{
    int count = 0;
    for (int axis = 0; axis < call->rank; axis++) {
        if (call->extents[axis] == 0) {
            axes[0] = axis;
            return 1;
        }
        if (call->extents[axis] > 1)
            axes[count++] = axis;
    }
    return count;
}

/* Merges the whole nest into one loop and returns true, if that needs no sorting. Most nests allow it,
 * and it saves small calls the general path. */
static bool merge_all(xg_plan *plan)
{
    xg_call *call = &plan->call;
    int last = call->rank - 1;
    if (last < 0 || call->extents[0] <= 1)
        return false;
    /* The count is unsigned, since the extents before a 0 may have any product. */
    uint64_t count = (uint64_t)call->extents[0];
    for (int axis = 1; axis <= last; axis++) {
        if (call->extents[axis] <= 1 || !can_merge(plan, axis - 1, axis))
            return false;
        count *= (uint64_t)call->extents[axis];
    }
    for (int operand = 0; operand < plan->operand_count; operand++)
        plan->operands[operand].strides[0] = plan->operands[operand].strides[last];
    call->extents[0] = (int64_t)count;
    call->rank = 1;
    call->along &= 1;
    return true;
}

void xg_plan_simplify(xg_plan *plan, int leading)
{
    if (merge_all(plan))
        return;
    int axes[XG_MAX_RANK], count = list_axes(&plan->call, axes);
    sort_axes(plan, leading, axes, count);
    rebuild_nest(plan, axes, count);
}

void xg_plan_simplify_in_order(xg_plan *plan)
{
    if (merge_all(plan))
        return;
    int axes[XG_MAX_RANK], count = list_axes(&plan->call, axes);
    rebuild_nest(plan, axes, count);
}

const char *xg_primitive_name(xg_op op)
{
    static const char *const names[] = {"scatter", "gather", "scan", "reduce", "map", NULL, "copy"};
    return names[op - XG_FIRST_OP];
}

void xg_plan_launch(xg_plan *plan)
{
    xg_frame *frame = plan->frame;
    const xg_call *call = &plan->call;
    if (xg_failed(frame) || call->extents[call->rank - 1] == 0)
        return;
    xg_context *context = frame->context;
    xg_kernel *kernel = plan->wide ? xg_find_wide_kernel(context->device, call->op, call->dtype)
                                   : xg_find_kernel(context->device, call->op, call->dtype);
    frame->status = kernel ? kernel(&context->queue, call) : XG_DECLINED;
    if (call->op > XG_OP_COPY && frame->status != XG_DECLINED)
        frame->kernel = "fused";
    /* A primitive has no rule to fall back on. */
    if (frame->status == XG_DECLINED && call->op <= XG_OP_COPY)
        frame->status =
            xg_fail(xg_frame_error(frame), XG_ERROR_UNSUPPORTED, "%s has no %s kernel for %s",
                    context->device->id, xg_primitive_name(call->op), xg_dtype_name(call->dtype));
    if (frame->traces_primitives && call->op < 0)
        xg_trace_primitive(frame, call);
}
