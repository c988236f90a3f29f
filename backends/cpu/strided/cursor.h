/* An operand as one sequence, in the order of a loop nest, and a place in that sequence. */
#ifndef XG_CPU_STRIDED_CURSOR_H
#define XG_CPU_STRIDED_CURSOR_H

#include "backends/cpu/common.h"

/* Which of a call's axes to walk, outermost first. */
typedef struct axis_order {
    int count;
    int8_t axes[XG_MAX_RANK];
} axis_order;

/* Each operand merges its own axes, so a dense one is a single row whatever the others do. */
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

/* Appends a set of axes in the call's own order, and returns how many elements they span. */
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

static inline char *address_of(const xg_operand *operand)
{
    return operand->data ? (char *)operand->data + operand->offset : NULL;
}

/* `count` elements, each `step` bytes after the last. */
static inline void layout_of_array(layout *l, const void *data, int width, int64_t count, int64_t step)
{
    l->data = (char *)data;
    l->width = width;
    l->rank = 1;
    l->extents[0] = count;
    l->steps[0] = step;
}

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

void xg_cpu_seek_far(cursor *c, int64_t position);

/* The position may be the end of the sequence. */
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

/* Whether the next elements are side by side in memory, and whether they are all the same one. */
static inline bool cursor_is_dense(const cursor *c, int64_t count)
{
    return c->layout->steps[0] == c->layout->width && count <= c->left;
}

static inline int64_t cursor_dense_count(const cursor *c)
{
    return c->layout->steps[0] == c->layout->width ? c->left : 0;
}

static inline bool cursor_repeats(const cursor *c, int64_t count)
{
    return c->layout->steps[0] == 0 && count <= c->left;
}

/* Whether each row is one element, repeated often enough to be worth treating as such. */
static inline bool has_repeating_rows(const layout *l)
{
    return l->steps[0] == 0 && (l->extents[0] >= 32 || l->rank == 1);
}

/* Shortens a block to the end of a row of at least half its usual size, to save collecting it. */
static inline int64_t cursor_trim_to_row(const cursor *c, int64_t count, int64_t block)
{
    return c->layout->extents[0] >= block / 2 ? min(count, c->left) : count;
}

/* For a mask with repeating rows. The first passes as many elements as have this value, and returns their
 * number. The second passes all, and returns how many were true. */
int64_t xg_cpu_skip_run(cursor *mask, bool value, int64_t limit);
int64_t xg_cpu_count_rows(cursor *mask, int64_t count);

/* Move the next elements to or from a dense buffer, and pass them. */
void xg_cpu_cursor_read(cursor *c, void *buffer, int64_t count);
void xg_cpu_cursor_write(cursor *c, const void *buffer, int64_t count);

#endif
