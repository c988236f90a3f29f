/* Checks and counts a loss's labels, before anything is written. */
#include "backends/cpu/slices/slices.h"
#include "backends/cpu/strided/blocks.h"

xg_status xg_cpu_labelled_slices(const xg_cpu *cpu, const xg_call *call)
{
    const xg_operand *operand = &call->operands[1];
    axis_order others = {0};
    int64_t slices = append_axes(&others, call, all_axes(call) & ~call->along), counted = 0;
    int64_t classes = call->extents[__builtin_ctz(call->along)];
    layout labels;
    reader r;
    layout_of_operand(&labels, call, operand, &others);
    reader_start(&r, &labels, 0);
    bool ignores = call->flags & XG_LOSS_IGNORE;
    for (int64_t left = slices, part; left > 0; left -= part) {
        part = min(left, elements_in(BLOCK_BYTES, labels.width));
        const void *block = reader_next(&r, part);
        for (int64_t i = 0; i < part; i++) {
            int64_t label =
                operand->dtype == XG_INT64 ? ((const int64_t *)block)[i] : ((const int32_t *)block)[i];
            bool counts = !ignores | (label != call->ignore);
            counted += counts;
            if (counts & ((uint64_t)label >= (uint64_t)classes)) {
                int last = xg_operand_count(xg_signature_of(call->op));
                record_error(&call->operands[last], call->op, label, classes);
                return XG_OK;
            }
        }
    }
    return xg_cpu_run_slices(cpu, call, call->flags & XG_LOSS_MEAN ? (double)max(counted, 1) : 1);
}
