/* The masked ops whose boxes depend on each other: sums and selections. strided/boxes.h says when a call
 * has boxes. */
#include "backends/cpu/masked/masked.h"
#include "backends/cpu/masked/selection.h"
#include "backends/cpu/strided/boxes.h"

enum { GRAD_MASK, OUT_GRAD, X_GRAD, VALUE_GRAD };

/* Each box is summed into `partials`, whose shape is the nest's, but with one element for each box along
 * the axes that are summed. */
typedef struct sums_job {
    boxes boxes;
    xg_operand partials;
} sums_job;

static xg_status sum_directly(const xg_cpu *cpu, const xg_call *call)
{
    const xg_operand *operands = call->operands;
    return xg_cpu_sum_masked(cpu, call, &operands[GRAD_MASK], &operands[OUT_GRAD], &operands[X_GRAD],
                             &operands[VALUE_GRAD]);
}

static void sum_box(void *argument, box *part)
{
    const sums_job *job = argument;
    xg_operand *sums = &part->operands[VALUE_GRAD];
    *sums = job->partials;
    for (int axis = 0; axis < part->call.rank; axis++) {
        bool is_summed = part->call.along >> axis & 1;
        int64_t index = part->origin[axis] / (is_summed ? job->boxes.sides[axis] : 1);
        sums->offset += (uint64_t)(index * sums->strides[axis] * sums->width);
        sums->strides[axis] *= !is_summed;
    }
    (void)sum_directly(&part->cpu, &part->call);
}

xg_status xg_cpu_sum_in_boxes(const xg_cpu *cpu, const xg_call *call)
{
    sums_job job;
    boxes *b = &job.boxes;
    if (!xg_cpu_plan_boxes(b, call, (2U << VALUE_GRAD) - 1, 1U << X_GRAD, false))
        return sum_directly(cpu, call);
    b->crossing &= ~(1U << VALUE_GRAD);

    xg_dtype dtype = sum_dtype_of(call->dtype);
    job.partials = (xg_operand){.dtype = dtype, .width = (uint16_t)width_of(dtype)};
    int64_t extents[XG_MAX_RANK], count = 1, bytes = width_of(call->dtype);
    for (int axis = call->rank - 1; axis >= 0; axis--) {
        extents[axis] =
            b->whole.call.along >> axis & 1 ? boxes_along(b, axis) : b->whole.call.extents[axis];
        job.partials.strides[axis] = count;
        count *= extents[axis];
        bytes *= call->extents[axis];
    }
    if (!b->crossing || count * job.partials.width > scratch_limit(bytes))
        return sum_directly(cpu, call);
    xg_status status = call->scratch(call, (uint64_t)count * job.partials.width, &job.partials.data);
    if (status == XG_OK)
        status = xg_cpu_run_boxes(cpu, b, sum_box, &job);
    if (status != XG_OK)
        return status;

    /* The partials are summed under a mask that is false everywhere, and inverted. */
    memcpy(b->whole.call.extents, extents, (size_t)call->rank * sizeof *extents);
    b->whole.call.dtype = dtype;
    b->whole.call.flags = XG_CALL_INVERT_MASK;
    b->whole.operands[GRAD_MASK] = (xg_operand){.data = (void *)xg_cpu_zeros, .dtype = XG_BOOL, .width = 1};
    b->whole.operands[OUT_GRAD] = job.partials;
    b->whole.operands[X_GRAD] = (xg_operand){0};
    return sum_directly(cpu, &b->whole.call);
}

/* These are the indices of a selection's operands. `expanded` is the output, unless the op compresses. */
typedef struct roles {
    xg_cpu_op *op;
    int mask, expanded, compressed, count;
} roles;

static roles roles_of(xg_op op)
{
    return op == XG_OP_MASKED_SELECT_GRAD ? (roles){xg_cpu_masked_select_grad, 0, 2, 1, 3}
           : op == XG_OP_MASKED_SCATTER   ? (roles){xg_cpu_masked_scatter, 1, 3, 2, 4}
                                          : (roles){xg_cpu_masked_select, 1, 0, 2, 3};
}

/* The boxes are ranges of the nest, and take the place of the chunks that selection.h draws. */
typedef struct selection_job {
    boxes boxes;
    roles roles;
    bool compresses;
    int64_t *starts;
} selection_job;

static xg_operand count_at(int64_t *count)
{
    return (xg_operand){.data = count, .dtype = XG_INT64, .width = sizeof *count};
}

/* A masked_select without an output only counts. */
static void count_box(void *argument, box *part)
{
    const selection_job *job = argument;
    const xg_operand *mask = &part->operands[job->roles.mask];
    const xg_operand operands[] = {*mask, *mask, {0}, count_at(&job->starts[part->number + 1])};
    xg_call call = part->call;
    call.operands = operands;
    call.flags = 0;
    call.length = 0;
    (void)xg_cpu_masked_select(&part->cpu, &call);
}

/* Each box gets the compressed operand from its own start on. Of those that write it, only the last gets
 * more than it fills, and clears the rest. */
static void move_box(void *argument, box *part)
{
    const selection_job *job = argument;
    int64_t length = part->call.length, start = min(job->starts[part->number], length), selected;
    if (job->compresses && part->number + 1 < job->boxes.count)
        length = min(job->starts[part->number + 1], length);
    xg_operand *compressed = &part->operands[job->roles.compressed];
    *compressed = job->boxes.whole.original->operands[job->roles.compressed];
    compressed->offset += (uint64_t)(start * compressed->strides[0] * compressed->width);
    part->operands[job->roles.count] = count_at(&selected);
    part->call.flags = 0;
    part->call.length = length - start;
    (void)job->roles.op(&part->cpu, &part->call);
}

xg_status xg_cpu_select_in_boxes(const xg_cpu *cpu, const xg_call *call)
{
    selection_job job;
    boxes *b = &job.boxes;
    const roles role = job.roles = roles_of(call->op);
    job.compresses = role.expanded == 0;
    uint32_t in_nest = ((1U << role.count) - 1) & ~(1U << role.compressed);
    if (!xg_cpu_plan_boxes(b, call, in_nest, job.compresses ? 0 : 1U << role.expanded, true))
        return role.op(cpu, call);
    /* A few elements are picked from where they lie. */
    if (job.compresses &&
        call->length < append_axes(&(axis_order){0}, call, all_axes(call)) / SPARSE_IF_STRIDED)
        b->crossing &= ~(1U << role.expanded);
    const uint32_t crossing = b->crossing;
    if (!crossing)
        return role.op(cpu, call);

    char *memory;
    xg_status status = allocate_scratch(call, (b->count + 1) * (int64_t)sizeof *job.starts, &memory);
    if (status != XG_OK)
        return status;
    job.starts = (int64_t *)memory;
    job.starts[0] = 0;
    b->crossing = crossing & 1U << role.mask;
    status = xg_cpu_run_boxes(cpu, b, count_box, &job);
    if (status != XG_OK)
        return status;
    const selection counted = {.starts = job.starts, .chunks = b->count, .wave = b->count};
    xg_cpu_sum_wave(&counted, 0);
    if (!xg_cpu_report_count(call, &counted, &call->operands[role.count]) ||
        (job.compresses && call->length == 0))
        return XG_OK;
    b->crossing = crossing;
    return xg_cpu_run_boxes(cpu, b, move_box, &job);
}
