#include "backends/cpu/strided/blocks.h"

_Alignas(LINE_BYTES) const char xg_cpu_zeros[BLOCK_BYTES] = {0};

/* A constant, or a row that is broadcast along the second axis, is laid end to end in the buffer just once.
 * Each block is then a view of the buffer, which begins `phase` elements into the row. */
const char *xg_cpu_read(reader *r, int64_t count)
{
    cursor *c = &r->cursor;
    const layout *l = c->layout;
    bool is_constant = l->rank == 1 && l->steps[0] == 0;
    int64_t phase = is_constant ? 0 : l->extents[0] - c->left;
    /* This counts the elements before the broadcast ends, and is 0 if there is none. */
    int64_t repeats = is_constant                       ? c->left
                      : l->rank > 1 && l->steps[1] == 0 ? c->left + c->rows_left * l->extents[0]
                                                        : 0;
    int64_t limit = min(phase + repeats, elements_in(BLOCK_BYTES, l->width));
    if (repeats == 0 || phase + count > limit) {
        r->repeated = 0;
        xg_cpu_cursor_read(c, r->buffer, count);
        return r->buffer;
    }
    int64_t row_offset = c->offset - phase * l->steps[0];
    if (phase + count > r->repeated || row_offset != r->repeated_offset) {
        cursor row = *c;
        row.position -= phase, row.offset = row_offset, row.left += phase;
        r->repeated = min(limit, count + (is_constant ? 0 : l->extents[0]));
        r->repeated_offset = row_offset;
        xg_cpu_cursor_read(&row, r->buffer, r->repeated);
    }
    cursor_skip(c, count);
    return r->buffer + phase * l->width;
}

static void flush_pending(nontemporal_writer *nt)
{
    if (nt->pending > 0)
        memcpy(nt->end - nt->pending, nt->line, (size_t)nt->pending);
    nt->pending = 0;
}

void xg_cpu_nontemporal_write(const xg_cpu_kernels *kernels, nontemporal_writer *nt, char *to,
                              const char *from, int64_t bytes)
{
    if (to != nt->end)
        flush_pending(nt);
    nt->end = to + bytes;

    /* The head finishes a cache line. Unless the line's start is pending here, it gets an ordinary
     * store. */
    int64_t head = min(bytes, bytes_to_line(to));
    if (nt->pending > 0) {
        memcpy(nt->line + nt->pending, from, (size_t)head);
        nt->pending += head;
        if (nt->pending < LINE_BYTES)
            return;
        kernels->copy_nontemporal(to + head - LINE_BYTES, nt->line, 1, 0);
    } else if (head > 0) {
        memcpy(to, from, (size_t)head);
    }

    kernels->copy_nontemporal(to + head, from + head, (bytes - head) / LINE_BYTES, nt->ahead);
    nt->pending = (bytes - head) % LINE_BYTES;
    if (nt->pending > 0)
        memcpy(nt->line, from + bytes - nt->pending, (size_t)nt->pending);
}

void xg_cpu_nontemporal_finish(const xg_cpu_kernels *kernels, nontemporal_writer *nt)
{
    flush_pending(nt);
    kernels->store_fence();
}

static void accumulate(writer *w, const char *block, int64_t count)
{
    const output *o = w->output;
    if (cursor_is_dense(&w->cursor, count)) {
        o->kernels->add(cursor_address(&w->cursor), block, count, o->dtype);
        cursor_skip(&w->cursor, count);
        return;
    }
    _Alignas(LINE_BYTES) char sums[BLOCK_BYTES];
    cursor present = w->cursor;
    xg_cpu_cursor_read(&present, sums, count);
    o->kernels->add(sums, block, count, o->dtype);
    xg_cpu_cursor_write(&w->cursor, sums, count);
}

static void store_dense(writer *w, const char *block, int64_t count)
{
    memcpy(cursor_address(&w->cursor), block, (size_t)(count * w->output->layout.width));
    cursor_skip(&w->cursor, count);
}

static void write_rows_nontemporal(writer *w, const char *block, int64_t count)
{
    const output *o = w->output;
    while (count > 0) {
        int64_t run = min(count, w->cursor.left), bytes = run * o->layout.width;
        xg_cpu_nontemporal_write(o->kernels, &w->nt, cursor_address(&w->cursor), block, bytes);
        cursor_skip(&w->cursor, run);
        block += bytes;
        count -= run;
    }
}

void xg_cpu_write(writer *w, const char *block, int64_t count)
{
    if (w->output->mode == NONTEMPORAL)
        write_rows_nontemporal(w, block, count);
    else if (w->output->mode == ACCUMULATE)
        accumulate(w, block, count);
    else if (cursor_is_dense(&w->cursor, count))
        store_dense(w, block, count);
    else
        xg_cpu_cursor_write(&w->cursor, block, count);
}

void xg_cpu_copy_through(writer *w, reader *r, int64_t count, int64_t ahead)
{
    /* Rows need no buffer on their way to a dense output, unless they are short repeats of one row. */
    const layout *from = r->cursor.layout;
    if (w->output->mode == STORE && cursor_is_dense(&w->cursor, count) && from->rank > 1 &&
        (from->steps[1] != 0 || from->extents[0] * from->width >= BLOCK_BYTES)) {
        xg_cpu_cursor_read(&r->cursor, cursor_address(&w->cursor), count);
        cursor_skip(&w->cursor, count);
        return;
    }
    int64_t block = elements_in(BLOCK_BYTES, w->output->layout.width);
    for (int64_t part; count > 0; count -= part) {
        bool is_dense = cursor_is_dense(&r->cursor, count) && w->output->mode != ACCUMULATE;
        part = is_dense ? count : min(count, block);
        w->nt.ahead = is_dense ? ahead : 0;
        writer_commit(w, reader_next(r, part), part);
    }
    w->nt.ahead = 0;
}

void xg_cpu_write_zeros(writer *w, int64_t count)
{
    int width = w->output->layout.width;
    if (w->output->mode == STORE && cursor_is_dense(&w->cursor, count)) {
        memset(cursor_address(&w->cursor), 0, (size_t)(count * width));
        cursor_skip(&w->cursor, count);
        return;
    }
    for (int64_t block = elements_in(BLOCK_BYTES, width); count > 0; count -= block)
        xg_cpu_write(w, xg_cpu_zeros, min(block, count));
}
