/* A layout presents a strided operand as one sequence of elements, in the order of a loop nest. A cursor is
 * a position in that sequence. blocks.h shows how kernels use them. */
#ifndef XG_CPU_STRIDED_CURSOR_H
#define XG_CPU_STRIDED_CURSOR_H

#include "backends/cpu/common.h"

/* This lists the axes of a call that are to be walked, outermost first. */
typedef struct axis_order {
    int count;
    int8_t axes[XG_MAX_RANK];
} axis_order;

/* A row is a run along the layout's innermost axis. Each operand merges its own axes, so a dense operand is
 * a single row whatever the strides of the others. */
typedef struct layout {
    char *data; /* the first element; NULL if the operand is absent */
    int width, rank;
    int64_t extents[XG_MAX_RANK], steps[XG_MAX_RANK]; /* innermost first; steps are in bytes */
} layout;

typedef struct cursor {
    const layout *layout;
    int64_t position;        /* elements before this one */
    int64_t offset;          /* bytes from the first element */
    int64_t left, rows_left; /* elements left in this row, and rows after it along the second axis */
} cursor;

static inline uint32_t all_axes(const xg_call *call)
{
    return (1U << call->rank) - 1;
}

/* Appends to `order` the axes whose bits are set in `axes`, in the call's own order. Returns the product of
 * their extents. */
static inline int64_t append_axes(axis_order *order, const xg_call *call, uint32_t axes)
{
    int64_t elements = 1;
    for (; axes; axes &= axes - 1) {
        int axis = __builtin_ctz(axes);
        order->axes[order->count++] = (int8_t)axis;
        elements *= call->extents[axis];
    }
    return elements;
}

/* Returns an axis longer than 1 along which `operand` is dense, or -1 if there is none. */
static inline int dense_axis(const xg_call *call, const xg_operand *operand)
{
    for (int axis = call->rank - 1; axis >= 0; axis--)
        if (operand->strides[axis] == 1 && call->extents[axis] > 1)
            return axis;
    return -1;
}

/* An operand crosses the axis `inner` if it has gaps along that, and is dense along another. Returns that
 * other axis, or -1 if the operand does not cross. */
static inline int crossing_axis(const xg_call *call, const xg_operand *operand, int inner)
{
    return operand->strides[inner] >= -1 && operand->strides[inner] <= 1 ? -1 : dense_axis(call, operand);
}

/* Returns the address of the operand's first element, or NULL if the operand is absent. */
static inline char *address_of(const xg_operand *operand)
{
    return operand->data ? (char *)operand->data + operand->offset : NULL;
}

/* Describes `count` elements at `data`, each `step` bytes after the last. */
static inline void layout_of_array(layout *l, const void *data, int width, int64_t count, int64_t step)
{
    l->data = (char *)data;
    l->width = width;
    l->rank = 1;
    l->extents[0] = count;
    l->steps[0] = step;
}

/* Describes `operand` along the axes of `order`. Axes of extent 1 are dropped, and an axis that continues
 * the one inside it is merged with it. */
static inline void layout_of_operand(layout *l, const xg_call *call, const xg_operand *operand,
                                     const axis_order *order)
{
    layout_of_array(l, address_of(operand), operand->width, 1, operand->width);
    int last = 0;
    for (int i = order->count - 1; i >= 0; i--) {
        int64_t extent = call->extents[order->axes[i]], span;
        if (extent == 1)
            continue;
        int64_t step = operand->strides[order->axes[i]] * operand->width;
        if (!__builtin_mul_overflow(l->extents[last], l->steps[last], &span) && step == span) {
            l->extents[last] *= extent;
            continue;
        }
        last += l->extents[last] > 1;
        l->extents[last] = extent;
        l->steps[last] = step;
    }
    l->rank = last + 1;
}

/* This is cursor_seek for a layout of several axes. */
void xg_cpu_seek_far(cursor *c, int64_t position);

/* Moves `c` to `position`, which may be the end of the sequence. */
static inline void cursor_seek(cursor *c, int64_t position)
{
    const layout *l = c->layout;
    if (l->rank > 1) {
        xg_cpu_seek_far(c, position);
        return;
    }
    c->position = position;
    c->left = l->extents[0] - position;
    c->offset = c->left ? position * l->steps[0] : 0;
}

static inline void cursor_start(cursor *c, const layout *l, int64_t position)
{
    c->layout = l;
    c->rows_left = 0;
    cursor_seek(c, position);
}

static inline void cursor_skip(cursor *c, int64_t count)
{
    const layout *l = c->layout;
    if (count < c->left) {
        c->position += count;
        c->offset += count * l->steps[0];
        c->left -= count;
    } else if (count == c->left && c->rows_left > 0) {
        c->position += count;
        c->offset += l->steps[1] - (l->extents[0] - count) * l->steps[0];
        c->left = l->extents[0];
        c->rows_left--;
    } else {
        cursor_seek(c, c->position + count);
    }
}

static inline char *cursor_address(const cursor *c)
{
    return c->layout->data + c->offset;
}

/* Returns whether the next `count` elements are side by side in memory. */
static inline bool cursor_is_dense(const cursor *c, int64_t count)
{
    return c->layout->steps[0] == c->layout->width && count <= c->left;
}

/* Returns how many of the next elements are side by side in memory. */
static inline int64_t cursor_dense_count(const cursor *c)
{
    return c->layout->steps[0] == c->layout->width ? c->left : 0;
}

/* Returns whether the next `count` elements all have the same address. */
static inline bool cursor_repeats(const cursor *c, int64_t count)
{
    return c->layout->steps[0] == 0 && count <= c->left;
}

/* Returns whether each row is one broadcast element, and is long enough to be handled as a run. A mask that
 * selects whole rows is the usual case. */
static inline bool has_repeating_rows(const layout *l)
{
    return l->steps[0] == 0 && (l->extents[0] >= 32 || l->rank == 1);
}

/* Returns `count`, cut at the end of the current row so that the elements need no buffer. Rows shorter than
 * half of `block`, the usual count, are not worth a kernel call each, and cut nothing. */
static inline int64_t cursor_trim_to_row(const cursor *c, int64_t count, int64_t block)
{
    return c->layout->extents[0] >= block / 2 ? min(count, c->left) : count;
}

/* Skips the run of elements that equal `value`, but no more than `limit`, and returns how many it skipped.
 * `mask` must have repeating rows. */
int64_t xg_cpu_skip_run(cursor *mask, bool value, int64_t limit);
/* Skips `count` elements, and returns how many of them are true. Each row must be one broadcast element. */
int64_t xg_cpu_count_rows(cursor *mask, int64_t count);

/* These copy the next `count` elements to or from the dense `buffer`, and advance `c` past them. */
void xg_cpu_cursor_read(cursor *c, void *buffer, int64_t count);
void xg_cpu_cursor_write(cursor *c, const void *buffer, int64_t count);

#endif
