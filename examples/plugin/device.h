/* An imaginary accelerator, simulated on the host: its memory, and how a kernel finds its elements. */
#ifndef EXAMPLE_DEVICE_H
#define EXAMPLE_DEVICE_H

#include <crossgrad/backend.h>

/* A handle is an address with its bits flipped, so that host code can no more read through it than through
 * a real device's. The same flip turns it back. */
static inline void *flip(const void *pointer)
{
    return (void *)~(uintptr_t)pointer;
}

/* Sets of a call's axes, like xg_call.along. */
#define EVERY_AXIS UINT32_MAX

static inline bool has_axis(uint32_t axes, int axis)
{
    return axis < XG_MAX_RANK && axes >> axis & 1;
}

static inline int64_t count_positions(const xg_call *call, uint32_t axes)
{
    int64_t count = 1;
    for (int axis = 0; axis < call->rank; axis++)
        count *= has_axis(axes, axis) ? call->extents[axis] : 1;
    return count;
}

/* Bytes from an operand's first element to a position, numbered in row-major order of some axes. */
static inline int64_t distance(const xg_call *call, const xg_operand *operand, uint32_t axes,
                               int64_t position)
{
    int64_t elements = 0;
    for (int axis = call->rank - 1; axis > 0; axis--) {
        if (has_axis(axes, axis)) {
            elements += position % call->extents[axis] * operand->strides[axis];
            position /= call->extents[axis];
        }
    }
    return (elements + position * operand->strides[0]) * operand->width;
}

static inline char *first_element(const xg_operand *operand)
{
    return (char *)(operand->flags & XG_OPERAND_CONSTANT ? operand->data : flip(operand->data)) +
           operand->offset;
}

/* An element of an elementwise kernel's operand. */
static inline void *element(const xg_call *call, int operand, int64_t position)
{
    return first_element(&call->operands[operand]) +
           distance(call, &call->operands[operand], EVERY_AXIS, position);
}

/* An element of a kernel that works along some axes: which slice, and how far along it. */
static inline void *slice_element(const xg_call *call, int operand, int64_t slice, int64_t step)
{
    const xg_operand *view = &call->operands[operand];
    return first_element(view) + distance(call, view, ~call->along, slice) +
           distance(call, view, call->along, step);
}

xg_kernel example_copy, example_map, example_reduce, example_scan, example_gather, example_scatter;
xg_kernel example_softmax_grad;

#endif
