/* An imaginary accelerator, simulated on the host. This file shows how its kernels find their elements. */
#ifndef EXAMPLE_DEVICE_H
#define EXAMPLE_DEVICE_H

#include <crossgrad/backend.h>

/* Turns an address into a memory handle, or a handle back into an address. A handle is the address with its
 * bits flipped, so that host code which reads through one crashes, as it would with a real device. */
static inline void *flip(const void *pointer)
{
    return (void *)~(uintptr_t)pointer;
}

/* A set of a call's axes has bit i set for axis i, as xg_call.along does. */
#define EVERY_AXIS UINT32_MAX

static inline bool has_axis(uint32_t axes, int axis)
{
    return axis < XG_MAX_RANK && axes >> axis & 1;
}

/* Returns the product of the call's extents over the set `axes`. */
static inline int64_t count_positions(const xg_call *call, uint32_t axes)
{
    int64_t count = 1;
    for (int axis = 0; axis < call->rank; axis++)
        count *= has_axis(axes, axis) ? call->extents[axis] : 1;
    return count;
}

/* Returns the bytes from the first element of `operand` to `position`, which counts in row-major order over
 * the set `axes`. Axis 0 needs no test: if it is not in the set, nothing is left of `position` for it. */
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

/* A constant operand is in host memory, so its `data` is an address and not a handle. */
static inline char *first_element(const xg_operand *operand)
{
    return (char *)(operand->flags & XG_OPERAND_CONSTANT ? operand->data : flip(operand->data)) +
           operand->offset;
}

/* Returns the element of operand number `operand` at `position`, in row-major order over all axes. */
static inline void *element(const xg_call *call, int operand, int64_t position)
{
    return first_element(&call->operands[operand]) +
           distance(call, &call->operands[operand], EVERY_AXIS, position);
}

/* Returns element `step` of slice number `slice`, in operand number `operand`. The axes in call->along run
 * within a slice, and the other axes number the slices. */
static inline void *slice_element(const xg_call *call, int operand, int64_t slice, int64_t step)
{
    const xg_operand *view = &call->operands[operand];
    return first_element(view) + distance(call, view, ~call->along, slice) +
           distance(call, view, call->along, step);
}

xg_kernel example_copy, example_map, example_reduce, example_scan, example_gather, example_scatter;
xg_kernel example_softmax_grad;

#endif
