/* softmax, logcumsumexp, p_norm and their gradients: a call's operands as slices, and those as tiles. */
#include "backends/cpu/slices/slices.h"

#include "backends/cpu/slices/passes.h"

#include <math.h>

/* WHOLE if the op needs no summary. */
static tile_pass last_summary_of(const xg_call *call)
{
    if (call->op == XG_OP_P_NORM_GRAD && !isinf(call->p) &&
        (call->operands[1].data || call->p == 0 || call->p == 1))
        return WHOLE;
    return call->op == XG_OP_LOGCUMSUMEXP_GRAD ? SUMMARIZE_BACK : SUMMARIZE;
}

static void slice_operand(sliced *s, const xg_call *call, const xg_operand *operand,
                          const axis_order *others)
{
    int axis = __builtin_ctz(call->along);
    layout_of_operand(&s->starts, call, operand, others);
    s->step = operand->strides[axis] * operand->width;
    if (call->flags & XG_SCAN_REVERSE) {
        s->starts.data += (call->extents[axis] - 1) * s->step;
        s->step = -s->step;
    }
}

static void lay_out_operands(tiled_call *work, const xg_call *call, const axis_order *others)
{
    const xg_operand *operand = call->operands;
    work->inputs = call->op == XG_OP_SOFTMAX_GRAD || call->op == XG_OP_LOGCUMSUMEXP_GRAD ? 2 : 1;
    work->norms.data = work->weights.data = work->out.starts.data = NULL;
    for (int i = 0; i < work->inputs; i++)
        slice_operand(&work->in[i], call, operand++, others);
    if (call->op == XG_OP_P_NORM || call->op == XG_OP_P_NORM_GRAD)
        layout_of_operand(&work->norms, call, operand++, others);
    if (call->op == XG_OP_P_NORM_GRAD)
        layout_of_operand(&work->weights, call, operand++, others);
    if (call->op != XG_OP_P_NORM)
        slice_operand(&work->out, call, operand, others);
}

static bool has_dense_rows(const sliced *operand)
{
    return operand->step == operand->starts.width && operand->starts.rank == 1;
}

INLINE bool holds_for_all(const tiled_call *work, bool (*test)(const sliced *))
{
    return test(&work->in[0]) && test(&work->in[work->inputs - 1]) &&
           (!work->out.starts.data || test(&work->out));
}

xg_status xg_cpu_slices(const xg_cpu *cpu, const xg_call *call)
{
    tiled_call work;
    tiling *t = &work.tiling;
    axis_order others = {0};
    int64_t slices = append_axes(&others, call, all_axes(call) & ~call->along);
    lay_out_operands(&work, call, &others);
    work.call = call;
    work.op = &cpu->kernels->tiles[call->dtype]->ops[call->op - XG_OP_SOFTMAX];
    tile_pass last_summary = last_summary_of(call);
    int64_t length = call->extents[__builtin_ctz(call->along)];
    work.is_large = slices * length >= elements_in(cpu->large_bytes, width_of(call->dtype));
    work.streams = work.is_large && work.out.starts.data &&
                   work.out.starts.data != work.in[work.inputs - 1].starts.data;
    xg_cpu_plan_tiles(t, cpu, call, slices,
                      (tile_use){.inputs = work.inputs,
                                 .spare_bands = work.op->spare_bands,
                                 .summarizes = last_summary != WHOLE,
                                 .revisits = last_summary != WHOLE && call->op != XG_OP_P_NORM,
                                 .streams = work.streams,
                                 .dense_rows = holds_for_all(&work, has_dense_rows),
                                 .dense_columns = holds_for_all(&work, has_dense_columns)});
    if (t->geometry == SHORT_ROWS) /* which are widened as they are transposed */
        work.op = &cpu->kernels->tiles[t->real_dtype]->ops[call->op - XG_OP_SOFTMAX];
    return xg_cpu_run_passes(cpu, &work, last_summary);
}
