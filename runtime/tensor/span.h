/* Finds the bytes that a view reaches, in one pass that also validates it. Every operand of every call
 * comes through here, so the code is inline, and view.c words the faults. */
#ifndef XG_RUNTIME_SPAN_H
#define XG_RUNTIME_SPAN_H

#include "runtime/core/shape.h"
#include "runtime/device/registry.h"

/* The bytes that a view reaches, as addresses or, on a device with opaque handles, as offsets into its
 * data. */
typedef struct xg_span {
    uint64_t first, low, high; /* Element [0, ..., 0] is at `first`, and all lie in [low, high). */
    bool repeats;              /* An axis of more than one element has stride 0. */
} xg_span;

typedef enum xg_view_fault {
    XG_VIEW_VALID,
    XG_VIEW_MALFORMED, /* It is NULL, or wrong in its dtype, shape or flags. */
    XG_VIEW_WITHOUT_DATA,
    XG_VIEW_OVERFLOWS,
    XG_VIEW_LEAVES_MEMORY,
    XG_VIEW_MISALIGNED
} xg_view_fault;

static inline bool xg_has_addresses(const xg_tensor *view)
{
    return !view->device || view->device->info.addresses;
}

/* The host aligns a complex number only to its real part, as C does. */
static inline int xg_alignment_of(const xg_tensor *view)
{
    return xg_dtypes[xg_is_host(view->device) ? xg_real_dtype(view->dtype) : view->dtype].width;
}

/* Tells an empty view, which is valid, from one with a negative extent or one too large to measure. */
static inline xg_view_fault xg_classify_unmeasured_view(const xg_tensor *view, xg_span *span)
{
    *span = (xg_span){0};
    for (int axis = 0; axis < view->rank; axis++)
        if (view->shape[axis] < 0)
            return XG_VIEW_MALFORMED;
    return xg_count(view) == 0 ? XG_VIEW_VALID : XG_VIEW_OVERFLOWS;
}

static inline xg_view_fault xg_measure_view(const xg_tensor *view, xg_span *span)
{
    if (!view || !xg_is_dtype(view->dtype) || (uint32_t)view->rank > XG_MAX_RANK ||
        view->flags & ~(uint64_t)XG_TENSOR_ACCUMULATE)
        return XG_VIEW_MALFORMED;

    /* `length` is the size of the range that the view reaches, and `below` the part of it before element
     * [0, ..., 0]. Both count elements here, and bytes further down. */
    int64_t count = 1, length = 1, below = 0, width = xg_dtypes[view->dtype].width;
    span->repeats = false;
    for (int axis = 0; axis < view->rank; axis++) {
        int64_t extent = view->shape[axis], reach;
        if (extent <= 0 || __builtin_mul_overflow(count, extent, &count) ||
            __builtin_mul_overflow(view->strides[axis], extent - 1, &reach) ||
            (reach < 0 ? __builtin_sub_overflow(length, reach, &length)
                       : __builtin_add_overflow(length, reach, &length)))
            return xg_classify_unmeasured_view(view, span);
        if (reach < 0)
            below -= reach;
        else if (reach == 0 && extent > 1)
            span->repeats = true;
    }
    if (!view->data)
        return XG_VIEW_WITHOUT_DATA;
    uint64_t base = xg_has_addresses(view) ? (uintptr_t)view->data : 0;
    if (__builtin_mul_overflow(length, width, &length) || view->offset > (uint64_t)(INT64_MAX - length) ||
        __builtin_add_overflow(base, view->offset, &span->first))
        return XG_VIEW_OVERFLOWS;
    if (__builtin_sub_overflow(span->first, (uint64_t)(below * width), &span->low) ||
        __builtin_add_overflow(span->low, (uint64_t)length, &span->high) ||
        (view->size && (span->low < base || span->high - base > view->size)))
        return XG_VIEW_LEAVES_MEMORY;
    return span->first & (uint64_t)(width - 1) && span->first & (uint64_t)(xg_alignment_of(view) - 1)
               ? XG_VIEW_MISALIGNED
               : XG_VIEW_VALID;
}

#endif
