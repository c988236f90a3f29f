/* A tile that a kernel can't take where it lies is collected into a block, which keeps the order of the
 * operand's memory. Short rows are then transposed. Results go out by the same steps in reverse. */
#include "backends/cpu/slices/tile_io.h"

#include "backends/cpu/strided/matrix.h"

/* Matrices of elements have a row for each slice. */
static matrix block_matrix(const tiling *t, char *block, const region *r)
{
    return t->geometry == COLUMNS ? (matrix){block, t->width, column_step(t, r->lanes)}
                                  : (matrix){block, r->length * t->width, t->width};
}

static matrix memory_matrix(const sliced *operand, const region *r, const cursor *start)
{
    return (matrix){cursor_address(start) + r->start * operand->step, operand->starts.steps[0],
                    operand->step};
}

/* The data is NULL if the slices are not evenly spaced, or leave lanes empty. */
INLINE matrix whole_region(const sliced *operand, const region *r)
{
    cursor start;
    cursor_start(&start, &operand->starts, r->first_slice);
    return r->slices <= start.left && r->slices == r->lanes ? memory_matrix(operand, r, &start)
                                                            : (matrix){0};
}

INLINE void set_sequences(matrix *tile, const tiling *t, matrix elements)
{
    tile->data = elements.data;
    tile->row_step = elements.row_step * (t->geometry == COLUMNS ? t->lanes : 1);
    tile->step = elements.step * (t->geometry == COLUMNS ? 1 : t->lanes);
}

static bool find_in_place(matrix *tile, const tiling *t, const sliced *operand, const region *r)
{
    bool suits = t->geometry == LONG_ROWS ? operand->step == t->width
                                          : t->geometry == COLUMNS && has_dense_columns(operand);
    if (suits)
        set_sequences(tile, t, whole_region(operand, r));
    return suits && tile->data;
}

static void find_in_buffer(matrix *tile, const tiling *t, char *buffer, const region *r)
{
    if (t->geometry == SHORT_ROWS)
        *tile = (matrix){buffer, t->kernels->vector_bytes, r->lanes * t->real_width};
    else
        set_sequences(tile, t, block_matrix(t, buffer, r));
}

static void distribute(tile_io *io, matrix block, matrix memory, int64_t slices, int64_t length)
{
    const tiling *t = io->tiling;
    bool columns = t->geometry == COLUMNS;
    if (columns)
        block = transposed(block), memory = transposed(memory);
    int64_t runs = columns ? length : slices, count = columns ? slices : length;
    if (memory.row_step == count * memory.step && block.row_step == count * block.step)
        count *= runs, runs = 1;
    int64_t bytes = count * t->width;
    if (!io->streams || memory.step != t->width || bytes < LINE_BYTES) {
        xg_cpu_move_matrix(memory, block, runs, count, t->width);
        return;
    }
    for (int64_t i = 0; i < runs; i++, block.data += block.row_step, memory.data += memory.row_step) {
        /* A line that two panels share is stored as usual, which would wait for it to be read. */
        if (runs > 1 && (uintptr_t)(memory.data + bytes) % LINE_BYTES != 0)
            prefetch(memory.data, 2 * bytes);
        xg_cpu_stream(t->kernels, &io->stream, memory.data, block.data, bytes);
    }
}

static void transfer(tile_io *io, const sliced *operand, const region *r, char *data, bool loads)
{
    cursor start;
    cursor_start(&start, &operand->starts, r->first_slice);
    matrix block = block_matrix(io->tiling, data, r);
    for (int64_t left = r->slices, slices; left > 0; left -= slices) {
        slices = smaller(left, start.left);
        if (loads)
            xg_cpu_move_matrix(block, memory_matrix(operand, r, &start), slices, r->length,
                               io->tiling->width);
        else
            distribute(io, block, memory_matrix(operand, r, &start), slices, r->length);
        block.data += slices * block.row_step;
        cursor_skip(&start, slices);
    }
}

/* Lanes without a slice get zeros, so that stale data can't send a kernel down a slow path. */
static void load_block(tile_io *io, char *block, const sliced *operand, const region *r)
{
    const tiling *t = io->tiling;
    if (r->lanes > r->slices)
        memset(block, 0,
               (size_t)(r->length *
                        (t->geometry == COLUMNS ? column_step(t, r->lanes) : r->lanes * t->width)));
    transfer(io, operand, r, block, true);
}

/* The operand's memory, if its rows are a block as they lie; else NULL. */
static char *gapless_rows(const tiling *t, const sliced *operand, const region *r)
{
    matrix memory = whole_region(operand, r);
    bool gapless = (memory.step == t->width || r->length == 1) &&
                   (r->slices == 1 || memory.row_step == r->length * t->width);
    return gapless ? memory.data : NULL;
}

bool xg_cpu_load_tile(tile_io *io, matrix *tile, char *buffer, const sliced *operand, const region *r)
{
    const tiling *t = io->tiling;
    if (find_in_place(tile, t, operand, r))
        return true;
    find_in_buffer(tile, t, buffer, r);
    if (t->geometry != SHORT_ROWS) {
        load_block(io, buffer, operand, r);
        return false;
    }
    const char *rows = gapless_rows(t, operand, r);
    if (!rows)
        load_block(io, io->rows, operand, r);
    t->kernels->tiles[t->dtype]->rows_to_lanes(buffer, rows ? rows : io->rows, r->length, r->sequences);
    return false;
}

/* A store to a line that two tiles share would hold up the streaming, if it had to wait for the line. */
static void stream_steps(tile_io *io, xg_cpu_tile *tile)
{
    tile->streamed = tile->out;
    tile->out = (matrix){io->rows, 0, 0};
    for (int64_t i = 0; i < tile->length; i++) {
        const char *start = tile->streamed.data + i * tile->streamed.step,
                   *end = start + tile->lanes * io->tiling->width;
        if ((uintptr_t)start % LINE_BYTES != 0)
            prefetch(start, 0);
        if ((uintptr_t)end % LINE_BYTES != 0)
            prefetch(end, 0);
    }
}

void xg_cpu_open_output(tile_io *io, xg_cpu_tile *tile, char *buffer, const sliced *operand,
                        const region *r)
{
    const tiling *t = io->tiling;
    io->in_place = (!io->streams || has_columns_in_place(t)) && find_in_place(&tile->out, t, operand, r);
    if (io->in_place && io->streams)
        stream_steps(io, tile);
    if (!io->in_place)
        find_in_buffer(&tile->out, t, buffer, r);
    io->memory = io->streams && t->geometry == LONG_ROWS ? gapless_rows(t, operand, r) : NULL;
    if (io->memory && r->slices * r->length * t->width > LINE_BYTES) {
        int64_t head = (int64_t)(-(uintptr_t)io->memory % LINE_BYTES);
        io->unsent = (backlog){buffer + head, io->memory + head};
        tile->unsent = &io->unsent;
    }
}

/* What a kernel has not sent: the end of the first line, and the last few. */
static void stream_ends(tile_io *io, const char *buffer, int64_t bytes)
{
    const xg_cpu_kernels *kernels = io->tiling->kernels;
    xg_cpu_stream(kernels, &io->stream, io->memory, buffer, (int64_t)(-(uintptr_t)io->memory % LINE_BYTES));
    xg_cpu_stream(kernels, &io->stream, io->unsent.to, io->unsent.from, buffer + bytes - io->unsent.from);
}

void xg_cpu_close_output(tile_io *io, const xg_cpu_tile *tile, const sliced *operand, const region *r)
{
    const tiling *t = io->tiling;
    if (tile->unsent) {
        stream_ends(io, tile->out.data, r->slices * r->length * t->width);
    } else if (t->geometry == SHORT_ROWS) {
        char *rows = io->streams ? NULL : gapless_rows(t, operand, r);
        t->kernels->tiles[t->dtype]->lanes_to_rows(rows ? rows : io->rows, tile->out.data, r->length,
                                                   r->sequences);
        if (!rows)
            transfer(io, operand, r, io->rows, false);
    } else if (!io->in_place) {
        transfer(io, operand, r, tile->out.data, false);
    }
}
