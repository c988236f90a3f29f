#include "backends/cpu/strided/cursor.h"

#include "backends/cpu/strided/matrix.h"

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

/* Whole rows along the second axis are moved together, as one matrix. */
static void transfer(cursor *c, char *buffer, int64_t count, bool to_buffer)
{
    const layout *l = c->layout;
    while (count > 0 && c->left > 0) {
        int64_t columns = min(count, c->left), rows = 1;
        if (columns == l->extents[0] && count >= 2 * columns)
            rows = min(count / columns, c->rows_left + 1);
        matrix memory = {cursor_address(c), l->rank > 1 ? l->steps[1] : 0, l->steps[0]};
        matrix dense = {buffer, columns * l->width, l->width};
        xg_cpu_move_matrix(to_buffer ? dense : memory, to_buffer ? memory : dense, rows, columns, l->width);
        cursor_skip(c, rows * columns);
        buffer += rows * columns * l->width;
        count -= rows * columns;
    }
}

void xg_cpu_cursor_read(cursor *c, void *buffer, int64_t count)
{
    transfer(c, buffer, count, true);
}

void xg_cpu_cursor_write(cursor *c, const void *buffer, int64_t count)
{
    transfer(c, (char *)buffer, count, false);
}

/* Returns how many of the rows that follow this one along the second axis lie wholly within the next
 * `count` elements. */
static int64_t rows_within(const cursor *c, int64_t count)
{
    return c->rows_left > 0 && count > c->left
               ? min(c->rows_left, (count - c->left) / c->layout->extents[0])
               : 0;
}

/* Skips the rest of the current row and `rows` more, but no more than `count` elements. Returns how many
 * elements it skipped. `rows` must not exceed rows_within(c, count). */
static int64_t skip_rows(cursor *c, int64_t rows, int64_t count)
{
    int64_t whole = rows * c->layout->extents[0], rest = min(c->left, count);
    c->position += whole;
    c->offset += rows > 0 ? rows * c->layout->steps[1] : 0;
    c->rows_left -= rows;
    cursor_skip(c, rest);
    return whole + rest;
}

int64_t xg_cpu_skip_run(cursor *mask, bool value, int64_t limit)
{
    int64_t left = limit;
    while (left > 0 && (*cursor_address(mask) != 0) == value) {
        const char *first = cursor_address(mask);
        int64_t rows = 0, within = rows_within(mask, left);
        while (rows < within && (first[(rows + 1) * mask->layout->steps[1]] != 0) == value)
            rows++;
        left -= skip_rows(mask, rows, left);
    }
    return limit - left;
}

/* Dense flags are counted in batches whose total fits in a byte, which the compiler can vectorise. */
static int64_t count_true(const char *flags, int64_t count, int64_t step)
{
    enum { BATCH = 128 };
    int64_t total = 0, done = 0;
    for (; step == 1 && done + BATCH <= count; done += BATCH) {
        uint8_t batch = 0;
        for (int i = 0; i < BATCH; i++)
            batch += flags[done + i] != 0;
        total += batch;
    }
    for (; done < count; done++)
        total += flags[done * step] != 0;
    return total;
}

int64_t xg_cpu_count_rows(cursor *mask, int64_t count)
{
    int64_t total = 0;
    while (count > 0) {
        const char *first = cursor_address(mask);
        int64_t rows = rows_within(mask, count), step = rows > 0 ? mask->layout->steps[1] : 0;
        int64_t true_rows = count_true(first + step, rows, step);
        total += true_rows * mask->layout->extents[0] + (*first ? min(mask->left, count) : 0);
        count -= skip_rows(mask, rows, count);
    }
    return total;
}
