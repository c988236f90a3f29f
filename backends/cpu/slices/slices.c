/* Views a call's operands as slices, by their roles, and has the slices tiled and run. */
#include "backends/cpu/slices/slices.h"

#include "backends/cpu/primitives/primitives.h"
#include "backends/cpu/slices/passes.h"
#include "backends/cpu/strided/own_call.h"

/* A tile of columns can hold this many of them whole. */
enum { FEW_COLUMNS = 128 };

/* Returns the place in `work` for the next operand that has `role`. */
static sliced *next_operand(slice_call *work, operand_role role)
{
    return role == ELEMENT_IN    ? &work->in[work->inputs++]
           : role == ELEMENT_OUT ? &work->out
           : role == SLICE_IN    ? &work->slice_in[work->slice_inputs++]
           : role == MASK_IN     ? &work->mask
           : role == INDEX_IN    ? &work->indices
                                 : &work->slice_out;
}

/* Returns the axis along which an operand with a value for each element is dense, if that operand crosses
 * the rows. Returns -1 if none does, or if the call has columns. */
static int crossing_axis_of_rows(const xg_call *call, const operand_role *roles)
{
    int own = __builtin_ctz(call->along);
    for (int i = 0; i < XG_MAX_OPERANDS && roles[i]; i++) {
        bool has_elements = roles[i] == ELEMENT_IN || roles[i] == ELEMENT_OUT || roles[i] == MASK_IN;
        int axis = has_elements ? crossing_axis(call, &call->operands[i], own) : -1;
        if (axis >= 0)
            return xg_cpu_has_columns(call) ? -1 : axis;
    }
    return -1;
}

/* `others` holds every axis but the op's own. */
static void slice_operands(slice_call *work, const xg_call *call, const axis_order *others)
{
    int axis = __builtin_ctz(call->along);
    work->inputs = work->slice_inputs = 0;
    work->out.starts.data = work->slice_out.starts.data = work->mask.starts.data = NULL;
    work->indices.dtype = 0;
    work->accumulates = false;
    for (int i = 0; i < XG_MAX_OPERANDS && work->op->roles[i]; i++) {
        const xg_operand *operand = &call->operands[i];
        sliced *s = next_operand(work, work->op->roles[i]);
        layout_of_operand(&s->starts, call, operand, others);
        s->step = operand->strides[axis] * operand->width;
        s->dtype = operand->dtype;
        work->accumulates |= operand->flags & XG_OPERAND_ACCUMULATE;
        if (call->flags & work->op->reverse_flag) {
            s->starts.data += (call->extents[axis] - 1) * s->step;
            s->step = -s->step;
        }
    }
}

static bool has_dense_rows(const sliced *operand)
{
    return operand->step == operand->starts.width && operand->starts.rank == 1;
}

/* Returns whether `test` holds for every operand that has a value for each element. */
INLINE bool holds_for_all(const slice_call *work, bool (*test)(const sliced *))
{
    for (int i = 0; i < work->inputs; i++)
        if (!test(&work->in[i]))
            return false;
    return !has_element_output(work) || test(&work->out);
}

static bool is_not_float32(const sliced *operand)
{
    return operand->dtype != XG_FLOAT32;
}

static xg_status run_as_laid_out(const xg_cpu *cpu, const xg_call *call, double constant)
{
    slice_call work;
    work.call = call;
    work.constant = constant;
    work.op = cpu->kernels->slices[call->dtype]->ops[call->op];
    tile_pass last_reduce = work.op->last_reduce(call);
    axis_order others = {0};
    /* The order of the slices is free, so those that lie side by side in some operand become neighbours. */
    int crossing = crossing_axis_of_rows(call, work.op->roles);
    uint32_t innermost = crossing >= 0 ? 1U << crossing : 0;
    int64_t slices = append_axes(&others, call, all_axes(call) & ~(call->along | innermost));
    int64_t crossing_slices = append_axes(&others, call, innermost);
    slices *= crossing_slices;
    slice_operands(&work, call, &others);

    bool converts = is_half(call->dtype) && !holds_for_all(&work, is_not_float32);
    xg_dtype dtype = converts ? XG_FLOAT32 : call->dtype;
    int64_t length = call->extents[__builtin_ctz(call->along)];
    work.is_large = slices * length >= elements_in(cpu->large_bytes, width_of(dtype));
    /* In place, non-temporal stores would only evict lines that have just been read. */
    work.nontemporal = work.is_large && has_element_output(&work) && work.out.dtype == dtype &&
                       !work.accumulates && work.out.starts.data != work.in[work.inputs - 1].starts.data;
    xg_cpu_plan_tiles(
        &work.tiling, cpu, call, slices,
        (tile_use){.dtype = dtype,
                   .inputs = work.inputs + work.accumulates,
                   .has_mask = work.mask.starts.data,
                   .spares_transposes = work.op->spares_transposes,
                   .scratch_vectors = work.op->scratch_vectors,
                   .partials = work.op->has_second_partials && work.op->has_second_partials(call) ? 2 : 1,
                   .reduces = last_reduce != WHOLE,
                   .revisits = last_reduce != WHOLE && has_element_output(&work),
                   .nontemporal = work.nontemporal,
                   .crossing_slices = crossing_slices,
                   .dense_rows = !converts && holds_for_all(&work, has_dense_rows),
                   .dense_columns = !converts && holds_for_all(&work, has_dense_columns)});
    /* Short rows are widened as they are transposed, so they go to the kernel of the compute dtype. */
    if (converts || work.tiling.geometry == SHORT_ROWS)
        work.op = cpu->kernels->slices[work.tiling.compute_dtype]->ops[call->op];
    return xg_cpu_run_passes(cpu, &work, last_reduce);
}

/* Returns the index of the last operand that has `role`, or -1. */
static int last_with_role(const operand_role *roles, operand_role role)
{
    int last = -1;
    for (int i = 0; i < XG_MAX_OPERANDS; i++)
        last = roles[i] == role ? i : last;
    return last;
}

/* Returns whether operand `source` alone crosses operand `target`, and tiles would serve it badly. They
 * serve long rows well, and a few columns that are to become rows, since they hold whole cache lines of
 * both. */
static bool is_better_copied(const xg_call *call, const operand_role *roles, int source, int target)
{
    const xg_operand *in = &call->operands[source], *out = &call->operands[target];
    int inner = dense_axis(call, out), own = __builtin_ctz(call->along);
    if (inner < 0 || in->dtype != out->dtype || out->flags & XG_OPERAND_ACCUMULATE)
        return false;
    for (int i = 0; i < source; i++)
        if (roles[i] == ELEMENT_IN && crossing_axis(call, &call->operands[i], inner) >= 0)
            return false;
    int axis = crossing_axis(call, in, inner);
    return axis == own ? call->extents[own] <= MAX_SHORT_ROW
                       : axis >= 0 && (inner != own || call->extents[axis] > FEW_COLUMNS);
}

/* A kernel can work in place on its last input. So that input may be transposed into the output first,
 * which takes no scratch memory. */
xg_status xg_cpu_run_slices(const xg_cpu *cpu, const xg_call *call, double constant)
{
    const operand_role *roles = cpu->kernels->slices[call->dtype]->ops[call->op]->roles;
    int source = last_with_role(roles, ELEMENT_IN), target = last_with_role(roles, ELEMENT_OUT);
    if (call->rank == 1 || target < 0 || !is_better_copied(call, roles, source, target))
        return run_as_laid_out(cpu, call, constant);
    own_call own;
    xg_cpu_copy_call(&own, call, (int)max(target, last_with_role(roles, INDEX_IN)) + 1);
    xg_cpu_make_innermost(&own, dense_axis(call, &call->operands[target]));
    xg_call copy = own.call;
    copy.scratch = NULL; /* A copy needs none. */
    copy.operands = (xg_operand[]){own.operands[source], own.operands[target]};
    xg_status status = xg_cpu_copy(cpu, &copy);
    own.operands[source] = own.operands[target];
    return status == XG_OK ? run_as_laid_out(cpu, &own.call, constant) : status;
}

xg_status xg_cpu_slices(const xg_cpu *cpu, const xg_call *call)
{
    return xg_cpu_run_slices(cpu, call, 0);
}
