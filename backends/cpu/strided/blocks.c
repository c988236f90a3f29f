#include "backends/cpu/strided/blocks.h"

_Alignas(LINE_BYTES) const char xg_cpu_zeros[BLOCK_BYTES] = {0};

/* A row that repeats is laid out end to end just once, and each block is a view of that. */
const char *xg_cpu_read(reader *r, int64_t count)
{
    cursor *c = &r->cursor;
    const layout *l = c->layout;
    bool is_constant = l->rank == 1 && l->steps[0] == 0;
    int64_t phase = is_constant ? 0 : l->extents[0] - c->left;
    int64_t repeats = is_constant                       ? c->left
                      : l->rank > 1 && l->steps[1] == 0 ? c->left + c->rows_left * l->extents[0]
                                                        : 0;
    int64_t most = smaller(phase + repeats, elements_in(BLOCK_BYTES, l->width));
    if (repeats == 0 || phase + count > most) {
        r->repeated = 0;
        xg_cpu_collect(c, r->buffer, count);
        return r->buffer;
    }
    int64_t row_offset = c->offset - phase * l->steps[0];
    if (phase + count > r->repeated || row_offset != r->repeated_offset) {
        cursor row = *c;
        row.position -= phase, row.offset = row_offset, row.left += phase;
        r->repeated = smaller(most, count + (is_constant ? 0 : l->extents[0]));
        r->repeated_offset = row_offset;
        xg_cpu_collect(&row, r->buffer, r->repeated);
    }
    cursor_skip(c, count);
    return r->buffer + phase * l->width;
}

static void release_held(line_stream *stream)
{
    if (stream->held > 0)
        memcpy(stream->end - stream->held, stream->line, (size_t)stream->held);
    stream->held = 0;
}

void xg_cpu_stream(const xg_cpu_kernels *kernels, line_stream *stream, char *to, const char *from,
                   int64_t bytes)
{
    if (to != stream->end)
        release_held(stream);
    stream->end = to + bytes;

    int64_t head = smaller(bytes, (int64_t)(-(uintptr_t)to % LINE_BYTES));
    if (stream->held > 0) {
        memcpy(stream->line + stream->held, from, (size_t)head);
        stream->held += head;
        if (stream->held < LINE_BYTES)
            return;
        kernels->stream(to + head - LINE_BYTES, stream->line, 1, 0);
    } else if (head > 0) {
        memcpy(to, from, (size_t)head);
    }

    kernels->stream(to + head, from + head, (bytes - head) / LINE_BYTES, stream->ahead);
    stream->held = (bytes - head) % LINE_BYTES;
    if (stream->held > 0)
        memcpy(stream->line, from + bytes - stream->held, (size_t)stream->held);
}

void xg_cpu_finish_stream(const xg_cpu_kernels *kernels, line_stream *stream)
{
    release_held(stream);
    kernels->stream_fence();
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
    xg_cpu_collect(&present, sums, count);
    o->kernels->add(sums, block, count, o->dtype);
    xg_cpu_distribute(&w->cursor, sums, count);
}

static void store_dense(writer *w, const char *block, int64_t count)
{
    memcpy(cursor_address(&w->cursor), block, (size_t)(count * w->output->layout.width));
    cursor_skip(&w->cursor, count);
}

static void stream_rows(writer *w, const char *block, int64_t count)
{
    const output *o = w->output;
    while (count > 0) {
        int64_t run = smaller(count, w->cursor.left), bytes = run * o->layout.width;
        xg_cpu_stream(o->kernels, &w->stream, cursor_address(&w->cursor), block, bytes);
        cursor_skip(&w->cursor, run);
        block += bytes;
        count -= run;
    }
}

void xg_cpu_write(writer *w, const char *block, int64_t count)
{
    if (w->output->mode == STREAM)
        stream_rows(w, block, count);
    else if (w->output->mode == ACCUMULATE)
        accumulate(w, block, count);
    else if (cursor_is_dense(&w->cursor, count))
        store_dense(w, block, count);
    else
        xg_cpu_distribute(&w->cursor, block, count);
}

void xg_cpu_pass_on(writer *w, reader *r, int64_t count, int64_t ahead)
{
    int64_t block = elements_in(BLOCK_BYTES, w->output->layout.width);
    for (int64_t part; count > 0; count -= part) {
        bool is_dense = cursor_is_dense(&r->cursor, count) && w->output->mode != ACCUMULATE;
        part = is_dense ? count : smaller(count, block);
        w->stream.ahead = is_dense ? ahead : 0;
        writer_put(w, reader_take(r, part), part);
    }
    w->stream.ahead = 0;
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
        xg_cpu_write(w, xg_cpu_zeros, smaller(block, count));
}
