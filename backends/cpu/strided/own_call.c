#include "backends/cpu/strided/own_call.h"

static void move_to_end(int64_t *values, int index, int count)
{
    int64_t moved = values[index];
    memmove(values + index, values + index + 1, (size_t)(count - 1 - index) * sizeof *values);
    values[count - 1] = moved;
}

void xg_cpu_make_innermost(own_call *own, int axis)
{
    xg_call *call = &own->call;
    move_to_end(call->extents, axis, call->rank);
    for (int i = 0; i < XG_MAX_OPERANDS; i++)
        move_to_end(own->operands[i].strides, axis, call->rank);
    uint32_t outer = call->along & ((1U << axis) - 1), inner = call->along >> (axis + 1);
    call->along = outer | inner << axis | (call->along >> axis & 1) << (call->rank - 1);
}

static xg_status forward_scratch(const xg_call *call, uint64_t size, void **data)
{
    const xg_call *original = ((const own_call *)call)->original;
    return original->scratch(original, size, data);
}

void xg_cpu_copy_call(own_call *own, const xg_call *call, int operands)
{
    *own = (own_call){.call = *call, .original = call};
    own->call.operands = own->operands;
    own->call.scratch = forward_scratch;
    memcpy(own->operands, call->operands, (size_t)operands * sizeof *own->operands);
}
