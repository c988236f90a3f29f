#include "backends/cpu/cursor.h"

#include "backends/cpu/matrix.h"

void xg_cpu_seek_far(cursor *c, int64_t position)
{
    const layout *l = c->layout;
    c->position = position;
    c->offset = 0;
    for (int axis = 0; axis < l->rank; axis++) {
        int64_t index = position % l->extents[axis];
        position /= l->extents[axis];
        c->offset += index * l->steps[axis];
        if (axis == 0)
            c->left = l->extents[0] - index;
        else if (axis == 1)
            c->rows_left = l->extents[1] - index - 1;
    }
}

static void transfer(cursor *c, char *buffer, int64_t count, bool to_buffer)
{
    const layout *l = c->layout;
    while (count > 0 && c->left > 0) {
        int64_t columns = smaller(count, c->left), rows = 1;
        if (columns == l->extents[0] && count >= 2 * columns)
            rows = smaller(count / columns, c->rows_left + 1);
        matrix memory = {cursor_address(c), rows > 1 ? l->steps[1] : 0, l->steps[0]};
        matrix dense = {buffer, columns * l->width, l->width};
        xg_cpu_move_matrix(to_buffer ? dense : memory, to_buffer ? memory : dense, rows, columns, l->width);
        cursor_skip(c, rows * columns);
        buffer += rows * columns * l->width;
        count -= rows * columns;
    }
}

void xg_cpu_collect(cursor *c, void *buffer, int64_t count)
{
    transfer(c, buffer, count, true);
}

void xg_cpu_distribute(cursor *c, const void *buffer, int64_t count)
{
    transfer(c, (char *)buffer, count, false);
}
