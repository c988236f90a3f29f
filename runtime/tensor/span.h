/* Measuring a view, in one pass that also finds what is wrong with it. Every operand of every call comes
 * through here, so this is inline, and the wording of faults is left to view.c. */
#ifndef XG_RUNTIME_SPAN_H
#define XG_RUNTIME_SPAN_H

#include "runtime/core/shape.h"
#include "runtime/device/registry.h"

/* The bytes that a view reaches: addresses, or on a device with opaque handles, offsets into its data. */
typedef struct xg_span {
    uint64_t first, low, high; /* element [0, ..., 0], and the range [low, high): empty if the view is */
    bool repeats;              /* it has a zero stride over more than one element */
} xg_span;

typedef enum xg_view_fault {
    XG_VIEW_SOUND,
    XG_VIEW_MALFORMED, /* NULL, or wrong in its dtype, shape or flags */
    XG_VIEW_WITHOUT_DATA,
    XG_VIEW_OVERFLOWS,
    XG_VIEW_LEAVES_MEMORY,
    XG_VIEW_MISALIGNED
} xg_view_fault;

static inline bool xg_has_addresses(const xg_tensor *view)
{
    return !view->device || view->device->info.addresses;
}

static inline int xg_alignment_of(const xg_tensor *view)
{
    return xg_dtypes[xg_is_host(view->device) ? xg_real_dtype(view->dtype) : view->dtype].width;
}

/* For a view whose count or reach is 0, negative or too large. */
static inline xg_view_fault xg_measure_odd_view(const xg_tensor *view, xg_span *span)
{
    *span = (xg_span){0};
    for (int axis = 0; axis < view->rank; axis++)
        if (view->shape[axis] < 0)
            return XG_VIEW_MALFORMED;
    return xg_count(view) == 0 ? XG_VIEW_SOUND : XG_VIEW_OVERFLOWS;
}

static inline xg_view_fault xg_measure_view(const xg_tensor *view, xg_span *span)
{
    if (!view || !xg_is_dtype(view->dtype) || (uint32_t)view->rank > XG_MAX_RANK ||
        view->flags & ~(uint64_t)XG_TENSOR_ACCUMULATE)
        return XG_VIEW_MALFORMED;

    /* In elements and then in bytes: how far apart the ends are, and how much of that is below the first.
     */
    int64_t count = 1, length = 1, below = 0, width = xg_dtypes[view->dtype].width;
    span->repeats = false;
    for (int axis = 0; axis < view->rank; axis++) {
        int64_t extent = view->shape[axis], reach;
        if (extent <= 0 || __builtin_mul_overflow(count, extent, &count) ||
            __builtin_mul_overflow(view->strides[axis], extent - 1, &reach) ||
            (reach < 0 ? __builtin_sub_overflow(length, reach, &length)
                       : __builtin_add_overflow(length, reach, &length)))
            return xg_measure_odd_view(view, span);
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
               : XG_VIEW_SOUND;
}

#endif
